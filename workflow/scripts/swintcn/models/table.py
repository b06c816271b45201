"""The models that a study can name. Light enough for the Snakefile to import."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from swintcn.settings import COLUMNS, EncoderSpec

SWIN_TINY = "swin_tiny_patch4_window7_224.ms_in22k_ft_in1k"
_SWIN_3D: dict[str, Any] = {"patch": 4, "channels": 96, "window": 7, "depths": [2, 2, 6]}


def pretrained(timm_name: str, stage: int = -1) -> EncoderSpec:
    """A timm network on each slice, up to `stage`, with the weights that its name states."""
    return EncoderSpec(
        "timm", True, {"timm_name": timm_name, "stage": stage, "colours": 3, "in_brain": True}
    )


def from_scratch(kind: str, copies: int = 1, **options: object) -> EncoderSpec:
    """A class in `models.encoders.KINDS` with its arguments. It always trains end to end."""
    return EncoderSpec(kind, False, options, copies)


ENCODERS: dict[str, EncoderSpec] = {
    "swin_tiny": pretrained(SWIN_TINY, stage=2),
    "resnet50": pretrained("resnet50.a1_in1k"),
    "vgg16": pretrained("vgg16.tv_in1k"),
    "densenet121": pretrained("densenet121.tv_in1k"),
    "inception_v3": pretrained("inception_v3.tv_in1k"),
    "vit_small": pretrained("vit_small_patch16_224.augreg_in21k_ft_in1k"),
    "swin_tiny_scratch": from_scratch("timm", timm_name=SWIN_TINY, stage=2),
    "cnn": from_scratch("cnn"),
    "hybrid": from_scratch(
        "hybrid", efficient_convolution=True, mlp_ratio=1.0, stage_channels=[64, 128, 384, 768]
    ),
    "cnn3d": from_scratch("cnn3d"),
    "swin3d": from_scratch("swin3d", **_SWIN_3D),
    "resswin": from_scratch("swin3d", **_SWIN_3D, residual_blocks=2),
    "swift": from_scratch("swin3d", patch=7, channels=36, window=4, depths=[2, 2, 6, 2]),
    "unetr": from_scratch("unetr"),
    "densenet3d": from_scratch("densenet3d", copies=3),
}
NO_BODY = "linear"
# With the keys of `models.head.BODIES`, which cannot be imported without torch.
HEADS = ("attention_tcn", "mean", "lstm", "bigru", "rnn", "transformer", NO_BODY)


@dataclass(frozen=True)
class Network:
    encoder: str  # a key of ENCODERS, or timm/NAME
    head: str
    description: str
    # Settings of training, the head or the encoder that differ from the study's; also `search`.
    changes: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Linear:
    """The linear stage on each of these keys of `training.features.FEATURES`, or COLUMNS."""

    features: tuple[str, ...]
    description: str

    @property
    def reads_anatomy(self) -> bool:
        return bool({"grey_matter", "volumes"} & set(self.features))


@dataclass(frozen=True)
class Fused:
    """A weighted sum of other rows' logits: of at most one network, first, and of linear rows."""

    parts: tuple[str, ...]
    description: str
    shares: tuple[float, ...] = ()  # before any evidence; equal by default


Row = Network | Linear | Fused

# For regression on whole brains. These two have not been tried for dementia.
ALL_TISSUES = Linear(
    ("grey_matter", "csf", "white_matter", "volumes"), "the linear stage on tissue maps and volumes"
)

MODELS: dict[str, Row] = {
    "swin_tcn": Network("swin_tiny", "attention_tcn", "Swin-T, hybrid attention and a TCN"),
    "swin_tcn_anatomy": Fused(("swin_tcn", "anatomy"), "swin_tcn fused with anatomy"),
    "swin_linear": Network("swin_tiny", NO_BODY, "the linear stage on Swin-T's embeddings"),
    "anatomy": Linear(
        ("grey_matter", "volumes"), "the linear stage on the grey-matter map and volumes"
    ),
    "voxel_linear": Linear(("voxels",), "the linear stage on coarse voxels"),
    "demographics": Linear(("demographics",), "the linear stage on age and sex"),
    COLUMNS: Linear((COLUMNS,), "the linear stage on the table's columns"),
    "swin_tcn_scratch": Network("swin_tiny_scratch", "attention_tcn", "swin_tcn, not pretrained"),
    "swin3d_tcn": Network("swin3d", "attention_tcn", "3D Swin, hybrid attention and a TCN"),
    "hybrid_tcn": Network("hybrid", "attention_tcn", "convolution and Swin blocks, and a TCN"),
    "cnn": Network("cnn", "mean", "a plain CNN, averaged over slices"),
    "resnet50": Network("resnet50", "mean", "ResNet-50, averaged over slices"),
    "vgg16": Network("vgg16", "mean", "VGG-16, averaged over slices"),
    "densenet121": Network("densenet121", "mean", "DenseNet-121, averaged over slices"),
    "inception_v3": Network("inception_v3", "mean", "Inception-v3, averaged over slices"),
    "cnn_lstm": Network("resnet50", "lstm", "ResNet-50 and an LSTM"),
    "vit_bigru": Network("vit_small", "bigru", "ViT-S/16 and a bidirectional GRU"),
    "cnn_rnn": Network("densenet121", "rnn", "DenseNet-121 and an Elman RNN"),
    "cnn3d": Network("cnn3d", "mean", "a plain 3D CNN"),
    "transformer_cnn": Network("resnet50", "transformer", "ResNet-50 and a Transformer"),
    "resswin": Network("resswin", "mean", "residual convolutions under a 3D Swin"),
    "unetr": Network("unetr", "mean", "the ViT encoder of UNETR"),
    "swift": Network("swift", "mean", "a SwiFT-style 3D Swin"),
    "densenet3d_ensemble": Network("densenet3d", "mean", "three 3D DenseNet-121s"),
}
