"""Between a volume file and the stack of upright pictures that an encoder takes."""

from typing import Any

import numpy as np
import torch

from swintcn.atomic import PathLike


def read_slices(path: PathLike, device: torch.device | None = None) -> torch.Tensor:
    """(slices, rows, columns), with the front or top of the head at the top of each picture."""
    stored, slope = read_stored(path)
    return upright(stored.to(device), slope)


def read_stored(path: PathLike) -> tuple[torch.Tensor, float]:
    """As in the file, which is a quarter of the size to send to a GPU, and the file's scale."""
    import nibabel as nib

    data: Any = nib.Nifti1Image.from_filename(path, mmap=False).dataobj
    return torch.from_numpy(data.get_unscaled().T), float(data.slope)


def upright(stored: torch.Tensor, slope: float) -> torch.Tensor:
    return stored.flip(-2).float().mul_(slope)


def to_volume_order(slices: torch.Tensor) -> np.ndarray:
    return slices.flip(1).cpu().numpy().T
