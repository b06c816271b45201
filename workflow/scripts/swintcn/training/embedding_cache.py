"""Caching what a frozen encoder gives for each view of each scan.

Worker threads read, write and hash one scan each. On a CPU they also encode it. On a GPU they
queue it for one thread that encodes whatever is waiting as a batch, so that all four overlap.
"""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import torch
from torch import nn

from swintcn.atomic import PathLike
from swintcn.keys import seed_from
from swintcn.models.encoders import get_chunk_size
from swintcn.models.pooling import pool_tokens
from swintcn.models.tensor_files import Tensors, save_tensors
from swintcn.scan_cache import run_batch
from swintcn.scans import ScanFile
from swintcn.training.augment import augment
from swintcn.training.devices import Compute
from swintcn.training.embed import Embedder
from swintcn.training.recipe import Augmentation
from swintcn.training.slices import read_stored, upright

# Enough for a batch in the queue, one on the device and two that are being written.
GPU_WORKER_COUNT = 16


@dataclass(frozen=True)
class _Request:
    stored: torch.Tensor  # as in the volume's file
    slope: float
    scan_name: str
    view: int
    augmentation: Augmentation
    result: Future[tuple[Tensors, torch.cuda.Event | None]] = field(default_factory=Future)


class EmbeddingCache:
    """`load_encoder` is called at most once, when the first scan is found not to be cached.

    With `is_trunk`, the encoder lacks its last blocks, and every view keeps its tokens unpooled.
    """

    def __init__(
        self, load_encoder: Callable[[], nn.Module], compute: Compute, is_trunk: bool = False
    ) -> None:
        self._load_encoder, self._compute, self._is_trunk = load_encoder, compute, is_trunk
        self._embedder: Embedder | None = None
        self._lock, self._requests = threading.Lock(), deque[_Request]()
        self._device_thread = ThreadPoolExecutor(1)

    def update_view(
        self,
        volumes: Sequence[ScanFile],
        view: int,
        augmentation: Augmentation,
        recipe: object,
        manifest: PathLike,
    ) -> None:
        """Encode those of `volumes` that are not cached for `recipe`, and list all in `manifest`.

        View 0 is the scan as it is; the others are augmented, and the odd ones mirrored.
        """
        if view == 0:
            augmentation = replace(augmentation, flips=False)
        on_gpu = self._compute.device.type == "cuda"
        step = partial(self._write_scan, view=view, augmentation=augmentation)
        worker_count = GPU_WORKER_COUNT if on_gpu else self._compute.threads
        thread_count = torch.get_num_threads()
        torch.set_num_threads(1)  # one scan for each core
        try:
            run_batch(volumes, step, ScanFile, [recipe, augmentation], manifest, worker_count)
        finally:
            torch.set_num_threads(thread_count)

    def _get_embedder(self) -> Embedder:
        with self._lock:
            if self._embedder is None:
                self._embedder = Embedder(self._load_encoder(), replace(self._compute, threads=1))
            return self._embedder

    def _write_scan(
        self, volume: ScanFile, prefix: Path, view: int, augmentation: Augmentation
    ) -> ScanFile:
        stored, slope = read_stored(volume.path)
        request = _Request(stored, slope, volume.name, view, augmentation)
        if self._compute.device.type == "cuda":
            request = replace(request, stored=stored.pin_memory())
            self._requests.append(request)
            self._device_thread.submit(self._encode_waiting_requests)
        else:
            self._encode_requests([request])
        tensors, downloaded = request.result.result()
        if downloaded:
            downloaded.synchronize()
        save_tensors(path := Path(f"{prefix}.safetensors"), tensors)
        return ScanFile(volume.name, path)

    def _encode_waiting_requests(self) -> None:
        batch: list[_Request] = []
        chunk_size = get_chunk_size(self._compute.device)
        while self._requests and sum(len(request.stored) for request in batch) < chunk_size:
            batch.append(self._requests.popleft())
        try:
            if batch:
                with torch.cuda.device(self._compute.device):
                    self._encode_requests(batch)
        except Exception as error:
            for request in batch:
                request.result.set_exception(error)

    def _encode_requests(self, batch: Sequence[_Request]) -> None:
        volumes = self._get_embedder().encode_volumes(list(map(self._prepare_view, batch)))
        outputs = []
        for request, tokens in zip(batch, volumes, strict=True):
            tensors = {} if self._is_trunk else {"embeddings": pool_tokens(tokens)}
            # The plain view's tokens spare the activation maps a second pass.
            if self._is_trunk or request.view == 0:
                tensors["tokens"] = tokens
            outputs.append({n: t.half().to("cpu", non_blocking=True) for n, t in tensors.items()})
        downloaded = None
        if volumes[0].is_cuda:
            downloaded = torch.cuda.Event(blocking=True)
            downloaded.record()
        for request, tensors in zip(batch, outputs, strict=True):
            request.result.set_result((tensors, downloaded))

    def _prepare_view(self, request: _Request) -> torch.Tensor:
        stored = request.stored.to(self._compute.device, non_blocking=True)
        slices, view = upright(stored, request.slope), request.view
        if view == 0:
            return slices
        is_mirrored = request.augmentation.flips and view % 2 == 1
        seed = seed_from(request.scan_name, view)
        return augment(slices, seed, is_mirrored, request.augmentation.axis)
