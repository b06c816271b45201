"""Synthetic subjects for the smaller classes."""

from collections import Counter

import torch

NEIGHBOURS = 5


def synthetic_subjects(
    subjects: torch.Tensor, labels: torch.Tensor, seed: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """SMOTE up to the largest class. `subjects` has a row for each, with all its views: a blend is
    then of different people, and has every view too. With the plain one alone, being unaugmented
    would predict the small classes, and every test scan is unaugmented."""
    from imblearn.over_sampling import SMOTE

    sizes = Counter(labels.tolist())
    most = max(sizes.values())
    wanted = {label: most for label, size in sizes.items() if 1 < size < most}
    if not wanted:
        return subjects[:0], labels[:0]
    neighbours = min(NEIGHBOURS, *(sizes[label] - 1 for label in wanted))
    sampler = SMOTE(sampling_strategy=wanted, k_neighbors=neighbours, random_state=seed)
    rows, all_labels = sampler.fit_resample(subjects.flatten(1).numpy(), labels.numpy())
    extra = torch.from_numpy(rows[len(labels) :]).reshape(-1, *subjects.shape[1:])
    return extra, torch.from_numpy(all_labels[len(labels) :])
