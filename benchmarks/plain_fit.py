"""The alternative in `search.py`: one candidate, fitted as a plain PyTorch script would.

The same head, data and epochs as ours, from stock parts and without the swintcn library.
"""

import json
import sys

import torch
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

WIDTH, KEY_SLICES = 64, 8


class Head(nn.Module):
    def __init__(self, slices: int, classes: int, kernel: int, dilation: int, dropout: float):
        super().__init__()
        self.slice_prior = nn.Parameter(torch.zeros(slices, 1))
        self.excite = nn.Sequential(nn.Linear(WIDTH, 16), nn.ReLU(), nn.Linear(16, WIDTH))
        self.score = nn.Sequential(nn.Linear(WIDTH, 16), nn.Tanh(), nn.Linear(16, 1))
        self.gains = nn.Parameter(torch.tensor([0.5, 0.5, 1.0]))
        self.convolutions = nn.ModuleList(
            nn.Sequential(
                nn.ConstantPad1d(((kernel - 1) * dilation**level, 0), 0),
                nn.Conv1d(WIDTH, WIDTH, kernel, dilation=dilation**level),
            )
            for level in range(3)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(WIDTH) for _ in range(3))
        self.dropout = nn.Dropout(dropout)
        self.classifier = nn.Linear(WIDTH, classes)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        x = inputs[..., :WIDTH]
        attention = (self.score(x) + self.slice_prior).softmax(1)
        gate = self.excite(x.mean(1, keepdim=True)).sigmoid()
        x = self.gains[0] * x * gate + self.gains[1] * x * attention * x.shape[1]
        keys = attention.topk(min(KEY_SLICES, x.shape[1]), dim=1).indices.sort(dim=1).values
        x, weight = self.dropout(x.take_along_dim(keys, 1)), attention.take_along_dim(keys, 1)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            x = norm(x + convolution(x.mT).mT.relu())
        pooled = self.dropout((x * weight).sum(1) / weight.sum(1))
        return self.classifier(pooled) + self.gains[2] * inputs[..., WIDTH:].mean(1)


def main(prepared: str, settings: dict) -> None:
    data = load_file(prepared)
    one_row_each = data["0.train.counts"].cumsum(0) - 1
    inputs, labels = data["0.train.inputs"][one_row_each], data["0.train.labels"][one_row_each]
    loader = DataLoader(TensorDataset(inputs, labels), settings["batch_size"], shuffle=True)
    shape = (settings[name] for name in ("kernel", "dilation", "dropout"))
    head = Head(inputs.shape[1], inputs.shape[2] - WIDTH, *shape)
    optimiser = torch.optim.AdamW(
        head.parameters(), settings["learning_rate"], weight_decay=settings["weight_decay"]
    )
    losses = []
    for _ in range(settings["epochs"]):
        head.train()
        for batch, truth in loader:
            optimiser.zero_grad()
            F.cross_entropy(head(batch), truth).backward()
            optimiser.step()
        with torch.no_grad():
            logits = head.eval()(data["0.validation.inputs"])
            losses.append(F.cross_entropy(logits, data["0.validation.labels"]).item())
    print(min(losses))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
