"""A run as a detector of tiles, on the fastest runtime that is installed."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec

import cv2
import numpy as np

from pwd_data.errors import InputError, MissingExtraError, UsageError
from pwd_models.exporting import kept_path, kept_precision, write_export
from pwd_models.run import Run
from pwd_models.runtimes import OnnxRuntime, OpenVinoRuntime, Runtime, TorchRuntime, has_bf16
from pwd_models.suppression import Detections, suppress

RUNTIMES = ("auto", "cuda", "openvino", "onnx", "torch")
_PACKAGES = {"openvino": "openvino", "onnx": "onnxruntime"}  # the faster first
# Exporting takes some seconds once, which a smaller job would not win back.
_TILES_WORTH_EXPORTING = 100

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TileDetector:
    run: Run
    runtime: Runtime
    runtime_name: str
    threshold: float

    def __call__(self, tiles: Sequence[np.ndarray]) -> list[Detections]:
        dense = self.runtime([self._padded(tile) for tile in tiles])
        return [
            suppress(boxes, scores, tile.shape[1], tile.shape[0], self.threshold)
            for tile, (boxes, scores) in zip(tiles, dense, strict=True)
        ]

    def _padded(self, tile: np.ndarray) -> np.ndarray:
        """Exports take one size. The training images' mean colour disturbs the network's global pooling least."""
        below, right = (self.run.imagery.tile_size - side for side in tile.shape[:2])
        if not below and not right:
            return tile
        return cv2.copyMakeBorder(tile, 0, below, 0, right, cv2.BORDER_CONSTANT, value=self.run.imagery.colour_mean)


def load_tile_detector(run: Run, threshold: float, runtime: str = "auto", tiles: int = 0) -> TileDetector:
    """``auto`` is a CUDA GPU, else OpenVINO, ONNX Runtime or PyTorch. ``tiles`` says whether exporting will pay."""
    if runtime in ("auto", "cuda") and _has_cuda(insist=runtime == "cuda"):
        return TileDetector(run, TorchRuntime(run, "cuda"), "cuda", threshold)
    if runtime in _PACKAGES:
        if not find_spec(_PACKAGES[runtime]):
            raise MissingExtraError("models", _PACKAGES[runtime])
        return TileDetector(run, *_exported(run, runtime), threshold)
    for name, package in _PACKAGES.items() if runtime == "auto" else ():
        is_worth_it = tiles >= _TILES_WORTH_EXPORTING and find_spec("onnx")
        if find_spec(package) and run.best_weights.is_file() and (is_worth_it or kept_precision(run, name)):
            try:
                return TileDetector(run, *_exported(run, name), threshold)
            except (InputError, OSError) as error:  # such as a run folder that is read-only
                log.warning("Not using %s: %s", name, error)
    return TileDetector(run, TorchRuntime(run), "torch", threshold)


def _exported(run: Run, name: str) -> tuple[Runtime, str]:
    path, precision = kept_path(run, name), kept_precision(run, name)
    if precision is None:
        log.info("Preparing the model for %s. This is done once, and kept in %s.", name, path.parent)
        precision = write_export(run, name, path).precision
    if name == "onnx":
        return OnnxRuntime(path), name
    is_bf16 = precision == "bf16" and has_bf16()
    return OpenVinoRuntime(path, "bf16" if is_bf16 else "f32"), f"{name} bf16" if is_bf16 else name


def _has_cuda(insist: bool) -> bool:
    # Importing torch only to ask takes seconds, and every NVIDIA driver brings this program.
    if not insist and not shutil.which("nvidia-smi"):
        return False
    import torch

    if insist and not torch.cuda.is_available():
        raise UsageError("PyTorch finds no CUDA GPU here. Leave --runtime out to use the processor.")
    return torch.cuda.is_available()
