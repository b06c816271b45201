"""A head: a linear model's evidence, plus a correction from a body that reads the sequence."""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn
from torch.nn import functional as F

from swintcn.models.attention import KeySlices
from swintcn.models.bodies import AttentionTcn, MeanBody, RecurrentBody, TransformerBody
from swintcn.models.dropout import Dropout
from swintcn.models.table import NO_BODY
from swintcn.records import part_of
from swintcn.settings import HeadSettings

# Each takes the number of steps and the settings, and maps (batch, steps, width) to (batch, width).
BODIES: dict[str, Callable[[int, HeadSettings], nn.Module]] = {
    "attention_tcn": AttentionTcn,
    "mean": MeanBody,
    "lstm": partial(RecurrentBody, nn.LSTM, 1),
    "bigru": partial(RecurrentBody, nn.GRU, 2),
    "rnn": partial(RecurrentBody, nn.RNN, 1),
    "transformer": TransformerBody,
}
COMPONENT_GAIN = 0.05


class Head(nn.Module):
    """Takes the output of a projection. Starts as its linear model and learns a correction; or,
    without `linear_start`, is the body alone."""

    def __init__(self, steps: int, classes: int, settings: HeadSettings) -> None:
        super().__init__()
        self.settings = part_of(settings, HeadSettings)
        self.width = settings.width
        if settings.linear_start:
            self.evidence_gain = nn.Parameter(torch.tensor(1.0))
        # The linear start has read the components already. At full size they let the TCN learn its
        # few subjects by heart before it finds anything else.
        is_second_reader = (
            settings.linear_start and settings.patterns and settings.head == "attention_tcn"
        )
        self.component_gain = (
            nn.Parameter(torch.tensor(COMPONENT_GAIN)) if is_second_reader else None
        )
        self.body = None if settings.head == NO_BODY else BODIES[settings.head](steps, settings)
        if self.body is not None:
            self.dropout = Dropout(settings.dropout)
            self.classifier = nn.Linear(self.width, classes)
            if settings.linear_start:
                nn.init.zeros_(self.classifier.weight)
            nn.init.zeros_(self.classifier.bias)

    @property
    def corrects(self) -> bool:
        """False for a head that was left at its linear start."""
        return self.body is not None and bool(self.classifier.weight.any())

    def _components(self, sequence: torch.Tensor) -> torch.Tensor:
        if self.component_gain is None:
            return sequence[..., : self.width].contiguous()
        patterns = self.settings.patterns
        gains = F.pad(self.component_gain.expand(self.width - patterns), (0, patterns), value=1)
        return sequence[..., : self.width] * gains

    def attend(self, sequence: torch.Tensor) -> tuple[torch.Tensor, KeySlices] | None:
        """The slice attention and the key slices, where the body has them."""
        if not isinstance(self.body, AttentionTcn):
            return None
        return self.body.attend(self._components(sequence))

    def forward(self, sequence: torch.Tensor, keys: KeySlices | None = None) -> torch.Tensor:
        """Logits. `keys` holds the choice of slices fixed, which attribution needs."""
        linear = sequence[..., self.width :].mean(dim=1)
        logits = linear * (self.evidence_gain if self.settings.linear_start else 0)
        if self.body is None:
            return logits
        components = self._components(sequence)
        features = self.body(components, keys) if keys else self.body(components)
        return logits + self.classifier(self.dropout(features))
