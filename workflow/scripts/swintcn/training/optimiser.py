"""The optimisers of the paper's Table 10."""

from importlib import import_module
from typing import Any

import numpy as np
import torch
from torch.optim.adamw import adamw

Options = dict[str, Any]  # as torch's optimisers take them
BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8

# Library, class, options, and the usual rate as a multiple of AdamW's: one search space then
# suits them all.
OTHERS: dict[str, tuple[str, str, Options, float]] = {
    "adam": ("torch.optim", "Adam", {}, 1),
    "sgd": ("torch.optim", "SGD", {"momentum": 0.9}, 10),
    "rmsprop": ("torch.optim", "RMSprop", {}, 1),
    "adagrad": ("torch.optim", "Adagrad", {}, 10),
    "adadelta": ("torch.optim", "Adadelta", {}, 1000),
    "nadam": ("torch.optim", "NAdam", {}, 2),
    "ftrl": ("pytorch_optimizer", "FTRL", {}, 10),
    "lion": ("timm.optim", "Lion", {}, 0.1),
}


def build_optimiser(name: str, groups: list[Options], weight_decay: float) -> Any:
    """Each group holds `params` and `rate`, its multiple of the learning rate."""
    if name == "adamw":
        return AdamW(groups, weight_decay)
    library, kind, options, rate = OTHERS[name]
    decay = {"lambda_2" if name == "ftrl" else "weight_decay": weight_decay}
    groups = [group | {"rate": group["rate"] * rate} for group in groups]
    optimiser = getattr(import_module(library), kind)(groups, **options, **decay)
    if name == "ftrl":
        optimiser.register_step_pre_hook(_skip_idle)
    return optimiser


def _skip_idle(optimiser: Any, *_: object) -> None:
    """FTRL zeroes a weight whose gradients so far are zero, as a body's are at the linear start."""
    for value in (value for group in optimiser.param_groups for value in group["params"]):
        if value.grad is not None and not value.grad.any():
            value.grad = None


class AdamW:
    """Through torch's functional interface: `torch.optim.AdamW` imports the compiler when it is
    built, which takes longer than fitting a head."""

    def __init__(self, groups: list[Options], weight_decay: float) -> None:
        self.param_groups, self.weight_decay = groups, weight_decay
        self.state = [
            {
                "exp_avgs": [torch.zeros_like(value) for value in group["params"]],
                "exp_avg_sqs": [torch.zeros_like(value) for value in group["params"]],
                "state_steps": [value.new_zeros(()) for value in group["params"]],
            }
            for group in groups
        ]

    def zero_grad(self) -> None:
        for group in self.param_groups:
            for value in group["params"]:
                value.grad = None

    @torch.no_grad()
    def step(self) -> None:
        for group, state in zip(self.param_groups, self.state, strict=True):
            used = [at for at, value in enumerate(group["params"]) if value.grad is not None]
            moments: Options = {name: [own[at] for at in used] for name, own in state.items()}
            adamw(
                [group["params"][at] for at in used],
                [group["params"][at].grad for at in used],
                max_exp_avg_sqs=[],
                **moments,
                fused=True,
                lr=group["lr"],
                weight_decay=self.weight_decay,
                beta1=BETA_1,
                beta2=BETA_2,
                eps=EPSILON,
                amsgrad=False,
                maximize=False,
            )

    def state_dict(self) -> list[dict[str, list[torch.Tensor]]]:
        return self.state

    def load_state_dict(self, saved: list[dict[str, list[torch.Tensor]]]) -> None:
        for state, stored in zip(self.state, saved, strict=True):
            for name, tensors in state.items():
                for tensor, value in zip(tensors, stored[name], strict=True):
                    tensor.copy_(value)


def get_adamw_coefficients(
    step_number: np.ndarray,
    learning_rate: np.ndarray,
    weight_decay: np.ndarray,
    is_active: np.ndarray,
) -> np.ndarray:
    """Return (..., 5) coefficients for `step_batched_adamw`. The arguments broadcast to (...).

    `step_number` counts from 1. Where `is_active` is false, the step changes nothing.
    """
    rate, correction = learning_rate * is_active, np.sqrt(1 - BETA_2**step_number)
    columns = (
        1 - rate * weight_decay,
        (1 - BETA_1) * is_active,
        (1 - BETA_2) * is_active,
        EPSILON * correction,
        -rate * correction / (1 - BETA_1**step_number),
    )
    with np.errstate(over="ignore"):  # such a rate is found to diverge
        return np.stack(columns, axis=-1).astype(np.float32)


def step_batched_adamw(
    rows: torch.Tensor, gradients: torch.Tensor, moments: torch.Tensor, coefficients: torch.Tensor
) -> None:
    """Step each of `rows`, (networks, parameters), with its own row of `coefficients`.

    `moments` is (2, networks, parameters). `gradients` is overwritten.
    """
    decay, first_weight, second_weight, epsilon, step_size = coefficients.T[..., None]
    first, second = moments
    first.lerp_(gradients, first_weight)
    second.lerp_(gradients.square_(), second_weight)
    # Not `sqrt`, which on a CPU is several times slower.
    denominator = torch.rsqrt(second, out=gradients).reciprocal_().add_(epsilon)
    rows.mul_(decay).addcmul_(torch.div(first, denominator, out=gradients), step_size)
