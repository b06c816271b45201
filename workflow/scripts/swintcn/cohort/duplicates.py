"""Finding one person filed under two subject IDs: by a copy, a repeat scan or a later visit."""

from collections.abc import Sequence

import numpy as np

# Of 1 - r between fingerprints. One person's scans lie within 0.11, and strangers beyond 0.4.
MAX_DISTANCE = 0.25
IDENTICAL = 1e-3
ROWS_AT_ONCE = 512


def same_person(
    subjects: Sequence[str], fingerprints: np.ndarray, registered: bool = False
) -> dict[str, str]:
    """Map each subject who shares a brain with others to the first ID of that group."""
    names, owner = np.unique(subjects, return_inverse=True)
    if len(names) < 2:
        return {}
    fingerprints = fingerprints.astype(np.float32)
    fingerprints -= fingerprints.mean(axis=(1, 2, 3), keepdims=True)
    plain = fingerprints.reshape(len(subjects), -1)
    plain /= np.maximum(np.linalg.norm(plain, axis=1, keepdims=True), 1e-12)
    # The two sides of a brain fold about as differently as two people do. Where they are alike, as
    # in a phantom or a template, little in the image is its own, and it must match more closely.
    asymmetry = 1 - np.einsum("nxyz,nxyz->n", fingerprints, fingerprints[:, ::-1])
    limits = np.clip(asymmetry**2, IDENTICAL, MAX_DISTANCE)

    close, far = [], []
    for start in range(0, len(plain), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        mirrored = fingerprints[rows, ::-1].reshape(-1, plain.shape[1])
        distance = 1 - np.maximum(plain[rows] @ plain.T, mirrored @ plain.T)
        far += list(distance.max(axis=1))
        near = np.argwhere(distance < np.minimum(limits[rows, None], limits))
        close.append((near[:, 0] + start, near[:, 1], distance[tuple(near.T)]))
    first, second, distance = map(np.concatenate, zip(*close, strict=True))
    if not registered and np.median(far) < MAX_DISTANCE:
        # Scans that came aligned and are all alike were warped to one shape, or drawn from one.
        first, second = first[distance < IDENTICAL], second[distance < IDENTICAL]
    return _groups(names, owner[first], owner[second])


def _groups(names: np.ndarray, first: np.ndarray, second: np.ndarray) -> dict[str, str]:
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    links = coo_array((np.ones(len(first)), (first, second)), shape=(len(names),) * 2)
    group = connected_components(links, directed=False)[1]
    leaders = names[np.unique(group, return_index=True)[1]][group]
    pairs = zip(names.tolist(), leaders.tolist(), strict=True)
    return {name: leader for name, leader in pairs if name != leader}
