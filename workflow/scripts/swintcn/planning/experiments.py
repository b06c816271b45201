"""The paper's tables as sets of models, each with the control that it is compared against."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from swintcn.models.table import Network

MAIN, SCRATCH, HYBRID = "swin_tcn", "swin_tcn_scratch", "hybrid_tcn"
PARTS = ("channel_attention", "slice_attention", "key_slices", "tcn", "linear_start")

# Settings of training, the head or the encoder, by name.
Changes = Mapping[str, Any]


@dataclass(frozen=True)
class Arm:
    """A row of an experiment: a model, changed."""

    label: str
    base: str
    changes: Changes
    control: str | None = None  # a model; by default `base` with `held` alone
    held: Changes = field(default_factory=dict)  # changes that the control shares


def variant_name(base: str, changes: Changes) -> str:
    return "__".join([base, *(f"{key}_{_spelled(value)}" for key, value in changes.items())])


def variant(base: Network, changes: Changes) -> Network:
    listed = ", ".join(f"{key} {value}" for key, value in changes.items())
    return replace(
        base, description=f"{base.description}; {listed}", changes={**base.changes, **changes}
    )


def _spelled(value: object) -> str:
    text = str(value).lower().replace(".", "p").replace("e-", "em")
    return re.sub(r"\W+", "_", text).strip("_")


def sweep(setting: str, values: list[object], model: str = MAIN) -> Iterator[Arm]:
    """Without a search, which would move the other factors too."""
    for value in values:
        yield Arm(f"{setting} {value}", model, {setting: value}, held={"search": "none"})


def _models(frozen: str, from_scratch: str) -> list[Arm]:
    arms = [Arm(name, name, {}, MAIN) for name in [MAIN, *frozen.split(), SCRATCH]]
    return arms + [Arm(name, name, {}, SCRATCH) for name in from_scratch.split()]


def _blocks() -> Iterator[Arm]:
    kind = {True: "efficient", False: "standard"}
    for convolution in kind:
        for swin in kind:
            changes = {"efficient_convolution": convolution, "mlp_ratio": 1.0 if swin else 4.0}
            yield Arm(f"{kind[convolution]} convolution, {kind[swin]} Swin", HYBRID, changes)


_BASELINES = _models(
    "resnet50 vgg16 densenet121 inception_v3 cnn_lstm vit_bigru cnn_rnn transformer_cnn",
    "cnn cnn3d",
)
_OPTIMISERS = "adamw adam sgd rmsprop adagrad adadelta nadam ftrl lion"
_CHANNELS: list[object] = [[32, 64, 192, 384], [48, 96, 288, 576], [64, 128, 384, 768]]

EXPERIMENTS: dict[str, list[Arm]] = {
    "ablations": [
        Arm("whole model", MAIN, {}),
        *(Arm(f"without {part}", MAIN, {part: False}) for part in PARTS),
    ],
    "table3": [
        *sweep("learning_rate", [5e-6, 1e-5, 5e-5, 1e-4, 1e-3]),
        *sweep("batch_size", [16, 32, 64]),
        *sweep("kernel", [3, 5]),
        *sweep("dilation", [1, 2, 4]),
        *sweep("dropout", [0.1, 0.3, 0.5]),
    ],
    "table6": _BASELINES,
    "table7": _BASELINES,
    "table8": [*_blocks(), Arm(SCRATCH, SCRATCH, {}, HYBRID)],
    "table9": [
        *sweep("weight_decay", [0.02, 0.03, 0.04, 0.05], HYBRID),
        *sweep("mlp_ratio", [1.0, 1.5, 2.0, 2.5, 3.0], HYBRID),
        *sweep("stage_channels", _CHANNELS, HYBRID),
    ],
    "table10": [
        *(Arm(name, MAIN, {"optimiser": name}) for name in _OPTIMISERS.split()),
        *(Arm(f"{name} search", MAIN, {"search": name}) for name in ("de", "bayes", "grid")),
    ],
    "table11": _models("", "swin3d_tcn resswin unetr swift densenet3d_ensemble"),
}
