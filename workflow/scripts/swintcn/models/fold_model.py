"""One fold's trained model, and its file."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import torch
from torch import nn

from swintcn.atomic import PathLike
from swintcn.models.attention import KeySlices
from swintcn.models.coding import Coding, Values
from swintcn.models.head import Head
from swintcn.models.projection import LearnedProjection, Projection
from swintcn.models.tensor_files import Tensors, below, load_tensors, prefixed, save_tensors
from swintcn.records import values_of
from swintcn.settings import EncoderSpec, HeadSettings


class Member(nn.Module):
    """Embeddings to logits, as fitted on one inner split or for one copy of an ensemble."""

    def __init__(self, projection: Projection | LearnedProjection, settings: HeadSettings) -> None:
        super().__init__()
        steps, _, classes = projection.probe.shape
        self.projection = projection
        self.head = Head(steps, classes, settings)

    def forward(self, embeddings: torch.Tensor, keys: KeySlices | None = None) -> torch.Tensor:
        return self.head(self.projection(embeddings), keys)


@dataclass(frozen=True)
class Adjustment:
    coding: Coding
    offsets: torch.Tensor  # covariates, steps, width: what each takes from a projection's sequence

    @classmethod
    def stored(cls, tensors: Tensors, facts: dict[str, Any]) -> "Adjustment | None":
        coding = Coding(**facts.get("adjusting", {}))
        return cls(coding, tensors["offsets"]) if coding.levels else None

    def __call__(self, sequence: torch.Tensor, columns: Values) -> torch.Tensor:
        covariates = torch.from_numpy(self.coding.encode([columns])).float()
        return sequence - torch.tensordot(covariates, self.offsets, 1)


class FoldModel(nn.Module):
    """Embeddings to calibrated logits: the mean of the members, over one temperature."""

    def __init__(
        self,
        members: Sequence[Member],
        temperature: float,
        encoder: EncoderSpec,
        encoder_weights: Tensors | None = None,
        adjustment: Adjustment | None = None,
    ) -> None:
        super().__init__()
        self.members = list(members)
        self._registered = nn.ModuleList(members)
        self.temperature, self.adjustment = temperature, adjustment
        self.encoder_spec = encoder
        self.encoder_weights = encoder_weights  # only where the fold trained its own
        self.eval().requires_grad_(False)

    @property
    def is_linear(self) -> bool:
        """In the embeddings, as when every head was left at its start."""
        return all(
            isinstance(one.projection, Projection) and not one.head.corrects for one in self.members
        )

    def _shared_projection(self) -> nn.Module | None:
        first = self.members[0].projection
        return first if all(member.projection is first for member in self.members) else None

    def _sequences(self, embeddings: torch.Tensor) -> list[torch.Tensor]:
        if shared := self._shared_projection():
            return [shared(embeddings)] * len(self.members)
        parts = embeddings.chunk(copies := self.encoder_spec.copies, dim=-1)
        return [one.projection(parts[at % copies]) for at, one in enumerate(self.members)]

    def attend(self, embeddings: torch.Tensor) -> list[tuple[torch.Tensor, KeySlices] | None]:
        pairs = zip(self.members, self._sequences(embeddings), strict=True)
        return [member.head.attend(sequence) for member, sequence in pairs]

    def forward(
        self,
        embeddings: torch.Tensor,
        keys: Sequence[KeySlices | None] | None = None,
        columns: Values | None = None,
    ) -> torch.Tensor:
        """Without one scan's `columns`, an adjusted model takes it to be average in them."""
        keys, sequences = keys or [None] * len(self.members), self._sequences(embeddings)
        if self.adjustment and columns is not None:
            sequences = [self.adjustment(sequence, columns) for sequence in sequences]
        each = zip(self.members, sequences, keys, strict=True)
        logits = torch.stack([member.head(sequence, chosen) for member, sequence, chosen in each])
        return logits.mean(dim=0) / self.temperature

    def save(self, path: PathLike) -> None:
        tensors = prefixed("encoder", self.encoder_weights or {})
        shared = self._shared_projection()
        tensors |= prefixed("projection", shared.state_dict() if shared else {})
        for index, member in enumerate(self.members):
            own = prefixed("head", member.head.state_dict()) if shared else member.state_dict()
            tensors |= prefixed(f"members.{index}", own)
        spec, heads = self.encoder_spec, [values_of(m.head.settings) for m in self.members]
        encoder = {"kind": spec.kind, "pretrained": spec.pretrained, "copies": spec.copies}
        facts = {"temperature": self.temperature, "encoder": encoder | dict(spec.options)}
        if self.adjustment:
            tensors["offsets"] = self.adjustment.offsets
            facts["adjusting"] = asdict(self.adjustment.coding)
        save_tensors(path, tensors, facts | {"heads": heads})

    @classmethod
    def load(cls, path: PathLike) -> "FoldModel":
        tensors, facts = load_tensors(path)
        members, shared = [], below("projection", tensors)
        common = _projection_from(shared) if shared else None
        for index, settings in enumerate(facts["heads"]):
            weights = below(f"members.{index}", tensors)
            projection = common or _projection_from(below("projection", weights))
            members.append(Member(projection, HeadSettings(**settings)))
            members[-1].head.load_state_dict(below("head", weights))
        own_encoder = below("encoder", tensors) or None
        spec, adjustment = _encoder_spec(**facts["encoder"]), Adjustment.stored(tensors, facts)
        return cls(members, facts["temperature"], spec, own_encoder, adjustment)


def _encoder_spec(kind: str, pretrained: bool, copies: int = 1, **options: object) -> EncoderSpec:
    return EncoderSpec(kind, pretrained, options, copies)


def _projection_from(tensors: Tensors) -> Projection | LearnedProjection:
    if "basis" in tensors:
        return Projection(**(tensors if "patterns" in tensors else _from_format_2(tensors)))
    steps, width, classes = tensors["probe"].shape
    learned = LearnedProjection(steps, len(tensors["narrow.0.weight"]), width, classes)
    learned.load_state_dict(tensors)
    return learned


def _from_format_2(tensors: Tensors) -> Tensors:
    """It had no patterns, and its probe read the components."""
    mean, probe = tensors["mean"], tensors["basis"] @ tensors["probe"]
    return tensors | {
        "probe": probe,
        "scale": mean[..., 0],
        "patterns": mean.new_zeros(mean.shape[-1], 0),
    }
