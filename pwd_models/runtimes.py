"""The programs that can run a detector: PyTorch, OpenVINO and ONNX Runtime. Only the first imports torch."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pwd_models.run import Run

Dense = tuple[np.ndarray, np.ndarray]  # one tile's boxes (N, 4) and scores (N, classes), before suppression
Runtime = Callable[[Sequence[np.ndarray]], list[Dense]]  # takes square uint8 RGB tiles, from any thread


class TorchRuntime:
    def __init__(self, run: Run, device: str = "cpu") -> None:
        self._detector, self._device = run.load_detector(device), device
        # PyTorch uses every core, or the whole GPU, for one call.
        self._lock = threading.Lock()

    def __call__(self, tiles: Sequence[np.ndarray]) -> list[Dense]:
        import torch

        stacked = torch.from_numpy(np.stack(tiles))
        # On a CPU, one tile at a time stays in the cache. A GPU takes the batch as bytes, while it works on the last.
        batches = stacked.split(1) if self._device == "cpu" else [stacked.pin_memory()]
        with self._lock, torch.inference_mode():
            outputs = [self._detector(batch.to(self._device, non_blocking=True)) for batch in batches]
        # The one wait for the device, outside the lock so that other threads keep it busy.
        boxes, scores = (torch.cat(parts).cpu().numpy() for parts in zip(*outputs, strict=True))
        return list(zip(boxes, scores, strict=True))


class OnnxRuntime:
    def __init__(self, model: Path) -> None:
        self._session = import_onnxruntime().InferenceSession(model.read_bytes(), providers=["CPUExecutionProvider"])
        self._lock = threading.Lock()

    def __call__(self, tiles: Sequence[np.ndarray]) -> list[Dense]:
        with self._lock:
            outputs = [self._session.run(None, {"images": tile[None]}) for tile in tiles]
        return [(boxes[0], scores[0]) for boxes, scores in outputs]


class OpenVinoRuntime:
    """Each core works on a tile of its own, which is faster than all sharing one."""

    def __init__(self, model: Path, precision: str = "f32") -> None:
        settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": precision}
        core = import_openvino().Core()
        core.set_property({"ENABLE_MMAP": False})  # Windows cannot replace a file that is mapped
        self._model = core.compile_model(model, "CPU", settings | {"ENABLE_CPU_PINNING": False})
        # The bindings set themselves up on first use, and two threads doing that at once wait for each other for ever.
        self._lock = threading.Lock()

    def __call__(self, tiles: Sequence[np.ndarray]) -> list[Dense]:
        with self._lock:
            requests = [self._model.create_infer_request() for _ in tiles]
            for request, tile in zip(requests, tiles, strict=True):
                request.start_async(tile[None])
        for request in requests:
            request.wait()
        with self._lock:
            return [
                (each.get_output_tensor(0).data[0].copy(), each.get_output_tensor(1).data[0].copy())
                for each in requests
            ]


@cache
def import_onnxruntime() -> Any:
    """ONNX Runtime without its telemetry, which starts with the import unless this variable is set."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows's own tracing, which ignores the variable
    return onnxruntime


@cache
def import_openvino() -> Any:
    """OpenVINO without its telemetry, which reports every import to a server unless its package cannot be found."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


def has_bf16() -> bool:
    """Whether this processor computes in bf16 itself."""
    return "BF16" in import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
