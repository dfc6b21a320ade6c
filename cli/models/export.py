from pathlib import Path
from typing import Annotated

from typer import Option

from ..console import JsonOption, finish
from ..options import Overwrite
from .options import PREDICT, RunOption, naming_run


def command(
    to: Annotated[str, Option(metavar="FORMAT", help="onnx or openvino.")] = "onnx",
    run: RunOption = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="A .onnx or .xml file. [default: in the run folder]"),
    ] = None,
    overwrite: Overwrite = False,
    as_json: JsonOption = False,
) -> None:
    """Write a run's detector as ONNX or OpenVINO, checked against PyTorch."""
    from pwd_models import export

    result = export(run, to, output, overwrite=overwrite)
    beside = f"{result.model.stem}.bin and " * (to == "openvino") + result.metadata.name
    summary = (
        f"The model is {result.model}, with {beside} beside it. Against PyTorch, boxes differ by at most "
        f"{result.box_difference_px:.1e} px and scores by {result.score_difference:.1e}."
    )
    finish(result, as_json, summary, naming_run(PREDICT, run))
