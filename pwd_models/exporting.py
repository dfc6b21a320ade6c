"""Exporting a run's detector to ONNX or OpenVINO, checked against PyTorch."""

import hashlib
import json
import logging
import warnings
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from pwd_data.errors import DISTRIBUTION, InputError, UsageError
from pwd_data.staging import stage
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
    """`bf16` if this processor has it and the boxes stay exact in it, else `f32`."""


def export(
    run: Path | str | None = None, to: str = "onnx", output: Path | str | None = None, *, overwrite: bool = False
) -> ExportResult:
    """Write the best weights of `run` as `onnx` or `openvino`, with a JSON file of what using them needs.

    By default the files go to `exports/` in the run folder, where `predict` finds them. Files that are up to
    date are left as they are. Raises InputError, and writes nothing, if the model does not give PyTorch's results.
    """
    if to not in SUFFIXES:
        raise UsageError(f"--to must be {' or '.join(SUFFIXES)}, not {to!r}.")
    if output and Path(output).suffix != SUFFIXES[to]:
        raise UsageError(f"The file for {to} must end in {SUFFIXES[to]}.")
    return export_once(Run.open(run), to, Path(output) if output else None, overwrite)


def export_once(run: Run, to: str, output: Path | None = None, overwrite: bool = False) -> ExportResult:
    path, description = output or _kept_path(run, to), _describe(run)
    with stage([path], description["digest"], overwrite or not output) as staging:
        if done := _read_export(path, description):
            return done
        staging.check([path, *_parts(path)])
        with staging.drafting(path, _parts(path)) as draft:
            checked = _write_checked(run, to, draft, description)
            metadata = description | checked | {"sha256": _model_digest(draft)}
            _metadata_path(draft).write_text(json.dumps(metadata, indent=2, ensure_ascii=False), encoding="utf-8")
    return ExportResult(path, _metadata_path(path), **checked)


def kept_export(run: Run, to: str) -> ExportResult | None:
    """The run's own export, if it is whole and of these weights."""
    return _read_export(_kept_path(run, to), {"digest": digest_of(run)})


def digest_of(run: Run) -> str:
    """Stands for what the run's network computes."""
    digest = hashlib.sha256(repr((version(DISTRIBUTION), run.architecture, run.imagery.tile_size)).encode())
    if run.best_weights.is_file():  # else loading the run says what to do
        digest.update(run.best_weights.read_bytes())
    return digest.hexdigest()


def _read_export(path: Path, expected: dict[str, Any]) -> ExportResult | None:
    try:
        metadata = json.loads(_metadata_path(path).read_bytes())
        if all(metadata[key] == value for key, value in expected.items()) and metadata["sha256"] == _model_digest(path):
            checked = {key: metadata[key] for key in ("box_difference_px", "score_difference", "precision")}
            return ExportResult(path, _metadata_path(path), **checked)
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return None


def _write_checked(run: Run, to: str, path: Path, description: dict[str, Any]) -> dict[str, Any]:
    from pwd_data.sampling import paint_forest

    size, precision = run.imagery.tile_size, "f32"
    # Painted crowns stir the network as real ones would, and need no dataset.
    tiles = [paint_forest(size, size, seed).rgb for seed in range(2)]
    expected = TorchRuntime(run)(tiles)
    try:
        _write_model(run, to, path, description)
        exported = OnnxRuntime(path) if to == "onnx" else OpenVinoRuntime(path)
    except RuntimeError as error:
        cause = f"its network cannot be exported ({str(error)[:200]})"
        raise InputError(run.folder, cause, "Check the free disk space, or predict with --runtime torch.") from error
    boxes, scores = difference = _difference(expected, exported(tiles))
    if not np.all(difference <= _TOLERANCE):
        cause = f"in {to}, boxes differ from PyTorch's by {boxes:.3g} px and scores by {scores:.3g}"
        raise InputError(run.folder, cause, "Predict with --runtime torch, or try another release of the runtime.")
    if to == "openvino" and has_bf16():
        is_exact = np.all(_difference(expected, OpenVinoRuntime(path, "bf16")(tiles)) <= _BF16_TOLERANCE)
        precision = "bf16" if is_exact else "f32"
    return {"box_difference_px": float(boxes), "score_difference": float(scores), "precision": precision}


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
        "digest": digest_of(run),
    }


def _kept_path(run: Run, to: str) -> Path:
    return run.folder / "exports" / f"model{SUFFIXES[to]}"


def _parts(model: Path) -> list[Path]:
    return [_metadata_path(model), *[model.with_suffix(".bin")] * (model.suffix == ".xml")]


def _model_digest(model: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in [model, *_parts(model)[1:]])).hexdigest()


def _metadata_path(model: Path) -> Path:
    return model.with_name(f"{model.name}.json")
