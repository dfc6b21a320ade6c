from pathlib import Path
from typing import Annotated

from typer import Option

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish


def command(
    dataset: DatasetOption = DEFAULT_DATASET,
    output: Annotated[
        Path | None, Option("--output", "-o", help="By default report.html in the dataset.", metavar="FILE")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a file that is not a report.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write one self-contained HTML page: counts, charts, maps, crowns and what `check` finds."""
    from pwd_data import report

    result = report(dataset, output=output, overwrite=overwrite)
    summary = (
        f"Wrote {result.file}. "
        f"Leaking pairs: {result.leaks:,}. Other faults: {result.faults:,}. Warnings: {result.warnings:,}."
    )
    finish(result, as_json, summary, "open it in a browser")
