"""The only importer of antspyx. It runs in a Python 3.13 of its own, and imports nothing of ours.

Each line on standard input is a JSON request, and is answered by one line on standard output.
Images pass as .npy files. See `imaging.ants_client`.
"""

import json
import os
import sys
from typing import Any

# ANTs is reproducible only on one thread with a seed. Jobs run side by side instead.
os.environ["ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS"] = "1"

import ants
import numpy as np


def load_image(description: dict[str, Any]) -> Any:
    return ants.from_numpy(
        np.load(description["path"]),
        origin=description["origin"],
        spacing=description["spacing"],
        direction=np.array(description["direction"]),
    )


def handle_request(operation: str, images: dict[str, Any], options: dict[str, Any]) -> Any:
    arguments = {name: load_image(image) for name, image in images.items()}
    if operation == "n4":
        output_path = options.pop("output_path")
        field = ants.n4_bias_field_correction(**arguments, **options, return_bias_field=True)
        return np.save(output_path, field.numpy())
    # ANTs accepts only tuples for the levels of a registration.
    options = {name: tuple(v) if isinstance(v, list) else v for name, v in options.items()}
    result = ants.registration(**arguments, **options)
    return [result["fwdtransforms"], result["invtransforms"]]


def serve_requests() -> None:
    # ITK prints from C++, so the responses need a descriptor of their own.
    responses = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    ants.config.set_ants_deterministic(on=False, seed_value=1)
    for line in sys.stdin:
        try:
            response = {"result": handle_request(**json.loads(line))}
        except RuntimeError as error:
            response = {"error": str(error)}
        print(json.dumps(response), file=responses)
    os._exit(0)  # unloading ITK takes longer than a registration


if __name__ == "__main__":
    serve_requests()
