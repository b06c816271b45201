"""Training many heads as one tensor program. Alone, a head spends its time in Python.

The parameters of each head are one row of a matrix, and the data stay on the device. A step reads
only tensors at fixed addresses and never synchronises with the host, so a CUDA graph replays it.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import nn
from torch.func import functional_call, vmap

from swintcn.models.head import Head
from swintcn.models.tensor_files import Tensors
from swintcn.settings import FitSettings
from swintcn.training.course import Course, Fit, Loop, row_losses
from swintcn.training.examples import Examples
from swintcn.training.optimiser import get_adamw_coefficients, step_batched_adamw
from swintcn.training.resume import SavedState

# More heads would overflow a CPU's cache. On a GPU, width is nearly free.
MAX_HEAD_COUNT = {"cpu": 16, "cuda": 512}
ROW_ALIGNMENT = 16  # in floats; rounding can depend on where a row starts
UNUSED_LAG = 2**20  # of a tap that only other heads of the batch have


@dataclass(frozen=True)
class HeadJob:
    head: Head
    settings: FitSettings
    train: Examples
    validation: Examples


def get_group_key(settings: FitSettings, device: torch.device) -> FitSettings | None:
    """Return a key that is equal for heads that can train together; None if it trains alone."""
    if (settings.head, settings.optimiser) != ("attention_tcn", "adamw"):
        return None
    key = replace(settings, learning_rate=0, weight_decay=0, dropout=0, kernel=0, dilation=0)
    # Padding small batches to the largest costs a GPU nothing, and a CPU its whole time.
    return replace(key, batch_size=0) if device.type == "cuda" else key


def group_candidates(
    candidates: Sequence[FitSettings], split_count: int, device: torch.device
) -> list[list[FitSettings]]:
    """Return the groups of `candidates` that train together, each on `split_count` splits."""
    groups = defaultdict(list)
    # Those that need the most taps stay together.
    for candidate in sorted(candidates, key=lambda settings: (settings.dilation, settings.kernel)):
        groups[get_group_key(candidate, device) or candidate].append(candidate)
    return [
        group[len(group) * part // parts : len(group) * (part + 1) // parts]
        for group in groups.values()
        for parts in [min(len(group), -(-len(group) * split_count // MAX_HEAD_COUNT[device.type]))]
        for part in range(parts)
    ]


class BatchedHeadTrainer(Loop):
    """Trains `jobs`, whose sequences have `step_count` steps, on `device`.

    Each head has its own optimiser state, data and early stopping, and all draw the same dropout
    noise. A head that has stopped is masked on a GPU, and removed from the matrix on a CPU.
    """

    def __init__(self, jobs: Sequence[HeadJob], step_count: int, device: torch.device) -> None:
        self._device, settings, first = device, [job.settings for job in jobs], jobs[0]
        attended = first.head.attend(first.train.inputs[torch.arange(1)])
        assert attended
        # The template runs every head's weights, and has each tap that can reach a key slice.
        kernel = min(max(each.kernel for each in settings), attended[1].slices.shape[1])
        widest = replace(first.settings, kernel=kernel, dilation=min(s.dilation for s in settings))
        self._template = Head(step_count, first.head.classifier.out_features, widest)
        self._shapes = {name: value.shape for name, value in self._template.named_parameters()}
        self._parameter_count = sum(shape.numel() for shape in self._shapes.values())
        self._batch_size = max(each.batch_size for each in settings)
        self._upload_examples(jobs)
        self._jobs = {self._create_course(job): job for job in jobs}
        self._moments = {
            course: torch.zeros(2, len(_get_row(course)), device=device) for course in self._jobs
        }
        self._load_slots(list(self._jobs))

    def fit(self, seed: int, saved: SavedState | None = None) -> list[Fit | None]:
        """Leave each head at its best epoch. The result is None for a head that diverged."""
        fits = self._run(list(self._jobs), seed, saved, self)
        for index, (course, job) in enumerate(self._jobs.items()):
            if fit := fits[index]:
                weights = job.head.state_dict()
                initial = {name: value.clone() for name, value in weights.items()}
                _copy_overlap(self._split_rows(_get_row(course).detach().cpu()), weights)
                fits[index] = replace(fit, undo=partial(job.head.load_state_dict, initial))
        return fits

    def state_dict(self) -> list[torch.Tensor]:
        return list(self._moments.values())

    def load_state_dict(self, saved: list[torch.Tensor]) -> None:
        for moments, values in zip(self._moments.values(), saved, strict=True):
            moments.copy_(values)

    def _upload_examples(self, jobs: Sequence[HeadJob]) -> None:
        """Concatenate the distinct data sets on the device, however many heads use each."""
        datasets = list(dict.fromkeys(data for job in jobs for data in (job.train, job.validation)))
        sizes = [len(data.labels) for data in datasets]
        self._first_row = dict(zip(datasets, np.cumsum([0, *sizes]).tolist(), strict=False))
        columns = [data[torch.arange(size)] for data, size in zip(datasets, sizes, strict=True)]
        self._labels, _, self._inputs = (
            torch.cat(parts).to(self._device) for parts in zip(*columns, strict=True)
        )
        self._validation_size = max(len(job.validation.labels) for job in jobs)

    def _create_course(self, job: HeadJob) -> Course:
        row = torch.zeros(self._parameter_count + -self._parameter_count % ROW_ALIGNMENT)
        _copy_overlap(job.head.state_dict(), self._split_rows(row))
        network = nn.ParameterList([row.to(self._device)])
        return Course(network, job.settings, job.train, job.validation)

    def _split_rows(self, rows: torch.Tensor) -> Tensors:
        """Return a view of `rows`, (..., parameters), for each named parameter."""
        sizes = [shape.numel() for shape in self._shapes.values()]
        pieces = rows[..., : self._parameter_count].split(sizes, dim=-1)
        return {
            name: piece.view(rows.shape[:-1] + shape)
            for (name, shape), piece in zip(self._shapes.items(), pieces, strict=True)
        }

    def _load_slots(self, courses: list[Course]) -> None:
        """Build the tensors that a step reads and writes, with one slot for each of `courses`."""
        # For a batch of one, torch would choose other kernels, which round differently.
        self._slots = slots = courses if len(courses) > 1 else courses * 2
        self._rows = torch.stack([_get_row(course).detach() for course in slots])
        self._slot_moments = torch.stack([self._moments[course] for course in slots], dim=1)
        self._gradients = torch.zeros_like(self._rows)
        self._gradient_views = list(self._split_rows(self._gradients).values())
        views = self._split_rows(self._rows)
        self._weights = {name: view.detach().requires_grad_() for name, view in views.items()}
        buffers = {
            name: buffer.new_full((len(slots), *buffer.shape), UNUSED_LAG)
            for name, buffer in self._template.named_buffers()
        }
        for index, course in enumerate(slots):
            _get_row(course).data = self._rows[index]
            self._moments[course] = self._slot_moments[:, index]
            head_buffers = dict(self._jobs[course].head.named_buffers())
            _copy_overlap(head_buffers, {name: value[index] for name, value in buffers.items()})
        self._buffers = {name: value.to(self._device) for name, value in buffers.items()}
        positions = torch.arange(self._validation_size)
        self._validation_rows = torch.stack(
            [self._first_row[c.validation] + positions % len(c.validation.labels) for c in slots]
        ).to(self._device)
        self._step_inputs = [tensor[0].clone() for tensor in self._plan_epoch([], 0, 0)]
        self._loss_sums = self._rows.new_zeros(len(slots))
        self.run_step = _capture_graph(self._step, self._device)
        self._run_validation = _capture_graph(self._validate, self._device)

    def _plan_epoch(self, courses: list[Course], epoch: int, seed: int) -> list[torch.Tensor]:
        """Return each step's rows, loss weights, batch sizes and AdamW coefficients; shape (steps,
        slots, ...). A slot that is not among `courses`, or has no batch left, does not move."""
        active = [(index, c) for index, c in enumerate(self._slots) if c in courses]
        step_counts = np.zeros(len(self._slots), int)
        for index, course in active:
            step_counts[index] = -(-len(course.train.counts) // course.settings.batch_size)
        shape = max(step_counts.max(), 1), len(self._slots), self._batch_size
        rows, weights, orders = np.zeros(shape, int), np.zeros(shape, np.float32), {}
        for index, course in active:
            if (data := course.train) not in orders:
                orders[data] = data.draw_epoch(torch.Generator().manual_seed(seed)).numpy()
            step, position = np.divmod(np.arange(len(orders[data])), course.settings.batch_size)
            rows[step, index, position] = self._first_row[data] + orders[data]
            weights[step, index, position] = data.weights.numpy()[orders[data]]
        steps = np.arange(shape[0])[:, None]
        coefficients = get_adamw_coefficients(
            step_number=epoch * step_counts + steps + 1,
            learning_rate=np.array([course.get_learning_rate(epoch) for course in self._slots]),
            weight_decay=np.array([course.settings.weight_decay for course in self._slots]),
            is_active=steps < step_counts,
        )
        sizes = np.maximum((weights > 0).sum(axis=2), 1).astype(np.float32)
        arrays = rows, weights, sizes, coefficients
        return [torch.from_numpy(array).to(self._device) for array in arrays]

    def _compute_logits(self, rows: torch.Tensor) -> torch.Tensor:
        def apply_head(tensors: Tensors, sequences: torch.Tensor) -> torch.Tensor:
            return functional_call(self._template, tensors, (sequences,), tie_weights=False)

        inputs = self._inputs.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        return vmap(apply_head, randomness="same")(self._weights | self._buffers, inputs)

    @torch.enable_grad()
    def _step(self) -> torch.Tensor:
        rows, weights, sizes, coefficients = self._step_inputs
        if not self._template.training:
            self._template.train()
        losses = row_losses(self._compute_logits(rows).flatten(0, 1), self._labels[rows.flatten()])
        sums = (losses.view_as(weights) * weights).sum(dim=1)
        gradients = torch.autograd.grad((sums / sizes).sum(), list(self._weights.values()))
        with torch.no_grad():
            for view, gradient in zip(self._gradient_views, gradients, strict=True):
                view.copy_(gradient)
            step_batched_adamw(self._rows, self._gradients, self._slot_moments, coefficients)
            return self._loss_sums.add_(sums)

    @torch.no_grad()
    def _validate(self) -> torch.Tensor:
        self._template.eval()
        return self._compute_logits(self._validation_rows)

    def _select_slots(self, courses: list[Course]) -> list[int]:
        if self._device.type == "cpu" and {*courses} != {*self._slots}:
            self._load_slots(courses)
        return list(map(self._slots.index, courses))

    def _train_epoch(self, courses: list[Course], epoch: int) -> list[float]:
        indices, seed = self._select_slots(courses), torch.initial_seed()
        torch.manual_seed(seed + 1)  # the dropout noise must not repeat the shuffle's numbers
        self._loss_sums.zero_()
        for step_inputs in zip(*self._plan_epoch(courses, epoch, seed), strict=True):
            for buffer, values in zip(self._step_inputs, step_inputs, strict=True):
                buffer.copy_(values)
            self.run_step()
        sums = self._loss_sums.tolist()
        return [sums[i] / len(c.train.counts) for i, c in zip(indices, courses, strict=True)]

    def _predict(self, courses: list[Course]) -> list[torch.Tensor]:
        indices = self._select_slots(courses)
        logits = self._run_validation().cpu()
        pairs = zip(indices, courses, strict=True)
        return [logits[index, : len(course.validation.labels)].clone() for index, course in pairs]


def _capture_graph(
    function: Callable[[], torch.Tensor], device: torch.device
) -> Callable[[], torch.Tensor]:
    """On a GPU, run `function` once to warm up, and return a replay of its CUDA graph."""
    if device.type != "cuda":
        return function
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
    stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(stream):
        function()
    with torch.cuda.graph(graph, stream=stream):
        output = function()

    def replay_graph() -> torch.Tensor:
        graph.replay()
        return output

    return replay_graph


def _get_row(course: Course) -> nn.Parameter:
    return next(course.network.parameters())


def _copy_overlap(source: Tensors, target: Tensors) -> None:
    """Copy the indices that both tensors of each name have: kernels differ in length."""
    for name, value in source.items():
        overlap = tuple(map(slice, map(min, value.shape, target[name].shape)))
        target[name][overlap] = value[overlap]
