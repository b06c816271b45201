"""Calling ANTs in its own environment, through one worker process for all scans of a job."""

import json
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from swintcn.imaging.ants_environment import ensure_ants_python
from swintcn.imaging.geometry import Image


class AntsError(RuntimeError):
    """ANTs rejected these images. The worker is still alive."""


def estimate_bias_field(image: Image, mask: Image, **options: Any) -> np.ndarray:
    """Return N4's field on the grid of `image`. `options` go to `ants.n4_bias_field_correction`."""
    with TemporaryDirectory() as directory:
        output_path = f"{directory}/field.npy"
        images = {"image": image, "mask": mask}
        _send_request("n4", images, directory, options | {"output_path": output_path})
        return np.load(output_path)


def register_images(
    fixed: Image, moving: Image, directory: str, **options: Any
) -> tuple[list[str], list[str]]:
    """Return the files of the forward and inverse transforms, which are written to `directory`.

    `options` go to `ants.registration`.
    """
    images, options = (
        {"fixed": fixed, "moving": moving},
        options | {"outprefix": f"{directory}/fit"},
    )
    forward, inverse = _send_request("registration", images, directory, options)
    return forward, inverse


@cache
def start_worker() -> subprocess.Popen[str]:
    """Return the worker, which imports ANTs in the background and exits with this process."""
    command = [str(ensure_ants_python()), "-I", str(Path(__file__).with_name("ants_worker.py"))]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _send_request(
    operation: str, images: dict[str, Image], directory: str, options: dict[str, Any]
) -> Any:
    descriptions = {}
    for name, image in images.items():
        np.save(path := f"{directory}/{name}.npy", np.asarray(image.data, np.float32))
        descriptions[name] = {
            "path": path,
            "origin": image.affine[:3, 3].tolist(),
            "spacing": image.grid.spacing.tolist(),
            "direction": image.grid.direction.tolist(),
        }
    worker = start_worker()
    assert worker.stdin and worker.stdout
    request = {"operation": operation, "images": descriptions, "options": options}
    try:
        print(json.dumps(request), file=worker.stdin, flush=True)
        response = json.loads(worker.stdout.readline())
    except BaseException as error:
        # After an interrupt too: the next request would read this one's response.
        worker.kill()
        start_worker.cache_clear()
        if isinstance(error, (BrokenPipeError, json.JSONDecodeError)):
            # A fault of the machine, so not an AntsError, which could exclude the scan.
            status = worker.wait()
            raise ChildProcessError(f"The ANTs process ended with status {status}.") from None
        raise
    if "error" in response:
        raise AntsError(response["error"])
    return response["result"]
