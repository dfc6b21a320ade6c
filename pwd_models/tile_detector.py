"""A run as a detector of tiles, on the fastest runtime that is installed."""

import logging
import shutil
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec

import cv2
import numpy as np

from pwd_data.errors import InputError, MissingExtraError, UsageError
from pwd_models.exporting import digest_of, export_once, kept_export
from pwd_models.run import Run
from pwd_models.runtimes import OnnxRuntime, OpenVinoRuntime, Runtime, TorchRuntime, has_bf16
from pwd_models.suppression import Detections, suppress, without_twins

RUNTIMES = ("auto", "cuda", "openvino", "onnx", "torch")
_PACKAGES = {"openvino": "openvino", "onnx": "onnxruntime"}  # the faster first
# Exporting takes some seconds once, which a smaller job would not win back.
_TILES_WORTH_EXPORTING = 100

log = logging.getLogger(__name__)

# The last runtime that this process loaded. A worker gets the detector again with every piece.
_loaded: dict[tuple[str, str], Runtime] = {}
_loading = threading.Lock()


@dataclass(frozen=True)
class TileDetector:
    """Holds no network, so it can be sent to any worker. Each process loads the run on its first call."""

    run: Run
    runtime: str  # one of RUNTIMES but auto, or "openvino bf16"
    threshold: float
    digest: str  # of the weights

    @property
    def identity(self) -> str:
        """Changes whenever the results would."""
        return repr((self.digest, self.runtime, self.threshold, self.run.imagery.colour_mean))

    def __call__(self, tiles: Sequence[np.ndarray]) -> list[Detections]:
        with _loading:
            if (runtime := _loaded.get((self.digest, self.runtime))) is None:
                _loaded.clear()
                runtime = _loaded[self.digest, self.runtime] = self._load()
        dense = runtime([self._padded(tile) for tile in tiles])
        return [
            without_twins(suppress(boxes, scores, tile.shape[1], tile.shape[0], self.threshold))
            for tile, (boxes, scores) in zip(tiles, dense, strict=True)
        ]

    def _load(self) -> Runtime:
        name, _, precision = self.runtime.partition(" ")
        runtime: Runtime | None = None
        if name == "cuda" and not _has_cuda():
            raise UsageError("PyTorch finds no CUDA GPU to work on. Give --runtime openvino to use the processor.")
        if name not in _PACKAGES:
            runtime = TorchRuntime(self.run, "cuda" if name == "cuda" else "cpu")
        elif kept := kept_export(self.run, name):
            is_bf16 = precision and has_bf16()
            runtime = (
                OnnxRuntime(kept.model) if name == "onnx" else OpenVinoRuntime(kept.model, "bf16" if is_bf16 else "f32")
            )
        # Otherwise a worker that starts late would add another network's trees to the list.
        if runtime is None or digest_of(self.run) != self.digest:
            remedy = "Let its training end, then run the command again."
            raise InputError(self.run.folder, "the run changed while it was in use", remedy)
        return runtime

    def _padded(self, tile: np.ndarray) -> np.ndarray:
        """Exports take one size. The training images' mean colour disturbs the network's global pooling least."""
        below, right = (self.run.imagery.tile_size - side for side in tile.shape[:2])
        if not below and not right:
            return tile
        return cv2.copyMakeBorder(tile, 0, below, 0, right, cv2.BORDER_CONSTANT, value=self.run.imagery.colour_mean)


def choose_detector(run: Run, threshold: float, runtime: str = "auto", tiles: int = 0) -> TileDetector:
    """`auto` is a CUDA GPU, else OpenVINO, ONNX Runtime or PyTorch. `tiles` says whether exporting will pay."""
    run = replace(run, folder=run.folder.absolute())  # a worker has a working folder of its own
    digest = digest_of(run)
    if runtime == "auto":
        runtime = _fastest(run, tiles)
    elif runtime in _PACKAGES:
        if not find_spec(_PACKAGES[runtime]):
            raise MissingExtraError("models", _PACKAGES[runtime])
        runtime = _exported(run, runtime)
    return TileDetector(run, runtime, threshold, digest)


def _fastest(run: Run, tiles: int) -> str:
    # Importing torch only to ask takes seconds, and every NVIDIA driver brings this program.
    if shutil.which("nvidia-smi") and _has_cuda():
        return "cuda"
    is_worth_it = tiles >= _TILES_WORTH_EXPORTING and find_spec("onnx") and run.best_weights.is_file()
    for name, package in _PACKAGES.items():
        if find_spec(package) and (is_worth_it or kept_export(run, name)):
            try:
                return _exported(run, name)
            except (InputError, OSError) as error:  # such as a run folder that is read-only
                log.warning("Not using %s: %s", name, error)
    return "torch"


def _exported(run: Run, name: str) -> str:
    if not (kept := kept_export(run, name)):
        log.info("Preparing the model for %s. This is done once, and kept in %s.", name, run.folder)
        kept = export_once(run, name)
    return f"{name} bf16" if kept.precision == "bf16" and has_bf16() else name


def _has_cuda() -> bool:
    import torch

    return torch.cuda.is_available()
