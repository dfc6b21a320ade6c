"""Exporting a run's detector to ONNX or OpenVINO, checked against PyTorch."""

import hashlib
import json
import logging
import tempfile
import warnings
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pwd_data.errors import InputError, UsageError
from pwd_data.sampling import paint_forest
from pwd_models.run import Run
from pwd_models.runtimes import Dense, OnnxRuntime, OpenVinoRuntime, TorchRuntime, has_bf16, import_openvino

SUFFIXES = {"onnx": ".onnx", "openvino": ".xml"}
_OPSET = 18
_COMPARED_CELLS = 50
# Pixels and score. bf16 may move a score a little, but a box by no more than rounding would.
_TOLERANCE, _BF16_TOLERANCE = (0.1, 0.002), (0.5, 0.03)


@dataclass(frozen=True)
class ExportResult:
    model: Path
    metadata: Path
    box_difference_px: float
    """The largest difference from PyTorch, over the highest-scoring cells of the test tiles."""
    score_difference: float
    precision: str
    """``bf16`` if this processor has it and the boxes stay exact in it, else ``f32``."""


def export(
    run: Path | str | None = None, to: str = "onnx", output: Path | str | None = None, overwrite: bool = False
) -> ExportResult:
    """Write the best weights of ``run`` as ``onnx`` or ``openvino``, with a JSON file of what using them needs.

    By default the files go to ``exports/`` in the run folder, where ``predict`` finds them. Raises InputError, and
    writes nothing, if the exported model does not give PyTorch's results.
    """
    if to not in SUFFIXES:
        raise UsageError(f"--to must be {' or '.join(SUFFIXES)}, not {to!r}.")
    opened = Run.open(run)
    path = Path(output) if output else kept_path(opened, to)
    if path.suffix != SUFFIXES[to]:
        raise UsageError(f"The file for {to} must end in {SUFFIXES[to]}.")
    for file in (path, _metadata_path(path), *[path.with_suffix(".bin")] * (to == "openvino")):
        if output and file.exists() and not overwrite:
            raise InputError(file, "it exists already", "Give another name, or --overwrite to replace it.")
    return write_export(opened, to, path)


def kept_path(run: Run, to: str) -> Path:
    return run.folder / "exports" / f"model{SUFFIXES[to]}"


def kept_precision(run: Run, to: str) -> str | None:
    """The precision that the run's own export may use; None if it has none of these weights."""
    path = kept_path(run, to)
    try:
        metadata = json.loads(_metadata_path(path).read_bytes())
        return metadata["precision"] if metadata["digest"] == _digest(run) and path.is_file() else None
    except (OSError, ValueError, KeyError):
        return None


def write_export(run: Run, to: str, path: Path) -> ExportResult:
    size = run.imagery.tile_size
    # Painted crowns stir the network as real ones would, and need no dataset.
    tiles = [paint_forest(size, size, seed).rgb for seed in range(2)]
    expected, metadata = TorchRuntime(run)(tiles), _describe(run)
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        partial, precision = Path(folder, path.name), "f32"
        try:
            _write_model(run, to, partial, metadata)
        except RuntimeError as error:
            cause = f"its network cannot be exported ({str(error)[:200]})"
            raise InputError(run.folder, cause, "Predict with --runtime torch, or train another backbone.") from error
        exported = OnnxRuntime(partial) if to == "onnx" else OpenVinoRuntime(partial)
        difference = _difference(expected, exported(tiles))
        del exported  # it maps the file, which Windows then cannot move
        if not np.all(difference <= _TOLERANCE):
            cause = f"in {to}, boxes differ from PyTorch's by {difference[0]:.3g} px and scores by {difference[1]:.3g}"
            raise InputError(run.folder, cause, "Predict with --runtime torch, or try another release of the runtime.")
        if to == "openvino" and has_bf16():
            is_exact = np.all(_difference(expected, OpenVinoRuntime(partial, "bf16")(tiles)) <= _BF16_TOLERANCE)
            precision = "bf16" if is_exact else "f32"
        text = json.dumps(metadata | {"precision": precision}, indent=2, ensure_ascii=False)
        _metadata_path(partial).write_text(text, encoding="utf-8")
        # The metadata goes last: it is what marks an export as complete.
        for file in sorted(Path(folder).iterdir(), key=lambda file: file.suffix == ".json"):
            file.replace(path.with_name(file.name))
    return ExportResult(path, _metadata_path(path), float(difference[0]), float(difference[1]), precision)


def _write_model(run: Run, to: str, path: Path, metadata: dict[str, Any]) -> None:
    import onnx
    import torch

    size, file = run.imagery.tile_size, path.with_suffix(".onnx")
    example = torch.zeros(1, size, size, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            run.load_detector(), (example,), file, input_names=["images"], output_names=["boxes", "scores"],
            opset_version=_OPSET, dynamo=False,
        )  # fmt: skip
    if to == "onnx":
        model = onnx.load(file)
        onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
        onnx.save(model, file)
    else:
        openvino = import_openvino()
        converted = openvino.Core().read_model(file.read_bytes())
        converted.set_rt_info(json.dumps(metadata), "pwd_models")
        openvino.save_model(converted, path, compress_to_fp16=False)
        file.unlink()


def _difference(expected: list[Dense], exported: list[Dense]) -> np.ndarray:
    differences = []
    for (boxes, scores), (other_boxes, other_scores) in zip(expected, exported, strict=True):
        cells = np.argsort(-scores.max(axis=1))[:_COMPARED_CELLS]
        differences.append((np.abs(boxes - other_boxes)[cells].max(), np.abs(scores - other_scores).max()))
    return np.max(differences, axis=0).astype(float)


def _describe(run: Run) -> dict[str, Any]:
    size = run.imagery.tile_size
    return {
        "model": run.model,
        "input": f"images: uint8 RGB (1, {size}, {size}, 3)",
        "outputs": "boxes: (1, N, 4) xmin, ymin, xmax, ymax in pixels; scores: (1, N, classes); before suppression",
        "class_names": run.class_names,
        "class_stages": run.class_stages,
        "threshold": run.threshold,
        "imagery": asdict(run.imagery),
        "digest": _digest(run),
    }


def _digest(run: Run) -> str:
    release = version("pine-wilt-toolkit")
    digest = hashlib.sha256(repr((release, run.architecture, run.imagery.tile_size)).encode())
    digest.update(run.best_weights.read_bytes())
    return digest.hexdigest()


def _metadata_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.json")
