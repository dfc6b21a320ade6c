"""The programs that can run a detector: PyTorch, OpenVINO and ONNX Runtime. Only the first imports torch."""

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

        # On a CPU, one tile at a time stays in the cache.
        batches = torch.from_numpy(np.stack(tiles)).split(1 if self._device == "cpu" else len(tiles))
        with self._lock, torch.inference_mode():
            outputs = [[part.cpu().numpy() for part in self._detector(batch.to(self._device))] for batch in batches]
        return [dense for boxes, scores in outputs for dense in zip(boxes, scores, strict=True)]


class OnnxRuntime:
    def __init__(self, model: Path) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(model.read_bytes(), providers=["CPUExecutionProvider"])
        self._lock = threading.Lock()

    def __call__(self, tiles: Sequence[np.ndarray]) -> list[Dense]:
        with self._lock:
            outputs = [self._session.run(None, {"images": tile[None]}) for tile in tiles]
        return [(boxes[0], scores[0]) for boxes, scores in outputs]


class OpenVinoRuntime:
    """Each core works on a tile of its own, which is faster than all sharing one."""

    def __init__(self, model: Path, precision: str = "f32") -> None:
        settings = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": precision}
        self._model = import_openvino().Core().compile_model(model, "CPU", settings | {"ENABLE_CPU_PINNING": False})
        self._queues = threading.local()

    def __call__(self, tiles: Sequence[np.ndarray]) -> list[Dense]:
        results: dict[int, Dense] = {}

        def collect(request: Any, index: int) -> None:
            results[index] = request.get_output_tensor(0).data[0].copy(), request.get_output_tensor(1).data[0].copy()

        if not hasattr(self._queues, "own"):
            self._queues.own = import_openvino().AsyncInferQueue(self._model)
        queue = self._queues.own
        queue.set_callback(collect)
        for index, tile in enumerate(tiles):
            queue.start_async(tile[None], index)
        queue.wait_all()
        return [results[index] for index in range(len(tiles))]


@cache
def import_openvino() -> Any:
    """OpenVINO without its telemetry, which reports every import to a server unless its package cannot be found."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino


def has_bf16() -> bool:
    """Whether this processor computes in bf16 itself."""
    return "BF16" in import_openvino().Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
