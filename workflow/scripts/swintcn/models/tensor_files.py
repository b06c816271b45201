"""Tensors with a few facts beside them, as safetensors: loading one runs no code."""

import json
from collections.abc import Mapping
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file

from swintcn.atomic import PathLike, atomic

Tensors = dict[str, torch.Tensor]


def save_tensors(path: PathLike, tensors: Mapping[str, torch.Tensor], facts: Any = None) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode  # only the owner could read what save_file creates
        save_file(plain, partial, {"facts": json.dumps(facts, sort_keys=True)})
        partial.chmod(mode)


def load_tensors(path: PathLike) -> tuple[Tensors, Any]:
    with safe_open(path, "pt") as file:
        return {name: file.get_tensor(name) for name in file.keys()}, json.loads(  # noqa: SIM118
            file.metadata()["facts"]
        )


def load_tensor(path: PathLike, name: str) -> torch.Tensor:
    with safe_open(path, "pt") as file:
        return file.get_tensor(name).float()


def prefixed(prefix: str, tensors: Mapping[str, torch.Tensor]) -> Tensors:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def below(prefix: str, tensors: Mapping[str, torch.Tensor]) -> Tensors:
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in tensors.items() if name.startswith(start)}
