"""Building the encoder that a row of `models.table.ENCODERS` describes, and running it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from swintcn.errors import StudyError
from swintcn.formats import SIDE
from swintcn.models.slice_encoders import HybridEncoder, PlainCnn, Shape, TimmEncoder
from swintcn.models.tensor_files import Tensors
from swintcn.models.volume_encoders import DenseNet3d, PlainCnn3d, Swin3d, UnetrEncoder
from swintcn.settings import EncoderSpec

KINDS: dict[str, Callable[..., nn.Module]] = {
    "timm": TimmEncoder,
    "cnn": PlainCnn,
    "hybrid": HybridEncoder,
    "cnn3d": PlainCnn3d,
    "swin3d": Swin3d,
    "unetr": UnetrEncoder,
    "densenet3d": DenseNet3d,
}
CPU_CHUNK_SIZE, GPU_CHUNK_SIZES = 4, (64, 256)
GPU_BYTES_PER_SLICE = 2**28  # of the device's memory, so that fp32 gradients fit with room to spare


class SideBySide(nn.Module):
    """An ensemble's encoders, trained apart. Their tokens are joined channel by channel."""

    def __init__(self, copies: list[nn.Module]) -> None:
        super().__init__()
        self.copies = nn.ModuleList(copies)
        self.per_slice = copies[0].per_slice

    def forward(self, slices: torch.Tensor) -> torch.Tensor:
        return torch.cat([copy(slices) for copy in self.copies], dim=-1)


def untrained_encoder(spec: EncoderSpec, shape: Shape, **loading: Any) -> nn.Module:
    copies = [KINDS[spec.kind](shape, **spec.options, **loading) for _ in range(spec.copies)]
    return SideBySide(copies) if len(copies) > 1 else copies[0]


def build_encoder(spec: EncoderSpec, shape: Shape, weights: Tensors) -> nn.Module:
    """Frozen. Weights are required, so that no encoder is ever frozen at random."""
    encoder = untrained_encoder(spec, shape)
    encoder.load_state_dict(weights)
    return encoder.eval().requires_grad_(False)


def get_chunk_size(device: torch.device) -> int:
    """Return how many slices to encode at once: few stay in a CPU's cache, and many hide a GPU's
    kernel launches."""
    if device.type == "cpu":
        return CPU_CHUNK_SIZE
    fitting = torch.cuda.get_device_properties(device).total_memory // GPU_BYTES_PER_SLICE
    return int(min(max(fitting, GPU_CHUNK_SIZES[0]), GPU_CHUNK_SIZES[1]))


def chunks_of(slices: torch.Tensor, encoder: nn.Module, device: torch.device) -> list[torch.Tensor]:
    """The parts of a volume to encode one at a time."""
    return list(slices.split(get_chunk_size(device))) if encoder.per_slice else [slices]


def pretrained_weights(spec: EncoderSpec, folder: Path | None) -> Tensors:
    """ImageNet weights from Hugging Face, or from the user's `folder`."""
    name, source = spec.options["timm_name"], {}
    if folder:
        places = [Path(folder, name, "model.safetensors"), Path(folder, "model.safetensors")]
        source = {"file": str(next(filter(Path.exists, places), places[-1]))}
    loading = {"pretrained": True, "pretrained_cfg_overlay": source}
    try:
        # timm leaves at random whatever a user's file lacks, which two loads show up.
        first, *others = (
            untrained_encoder(spec, (1, SIDE, SIDE), **loading).state_dict()
            for _ in range(2 if folder else 1)
        )
        if not all(torch.equal(first[name], other[name]) for other in others for name in first):
            raise ValueError("the file holds another network's weights")
    except Exception as error:
        raise StudyError(
            f"Cannot get the pretrained weights timm/{name} "
            f"({type(error).__name__}: {str(error).strip()[:200]}). Download model.safetensors "
            f"from that model's page on huggingface.co to FOLDER/{name}/, and set train.weights "
            "to FOLDER."
        ) from None
    return first
