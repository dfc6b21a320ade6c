from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pwd_data.errors import UsageError

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish, print_table
from .evaluate import SCORE_HEADER, score_cells
from .options import (
    PREDICT,
    BackboneOption,
    DeviceOption,
    EncoderOption,
    EpochsOption,
    MinutesOption,
    PresetOption,
    SeedOption,
    WeightsOption,
    naming_run,
)

if TYPE_CHECKING:
    from pwd_models import Ablation

_COLUMNS = {
    "scpa-net": {"text": "Text", "sce": "SCE", "ssrm": "SSRM", "ppam": "PPAM"},
    "spw-fen": {"anchors": "P2 and anchors", "pwca": "PWCA", "ste": "STE"},
}


def command(
    dataset: DatasetOption = DEFAULT_DATASET,
    run: Annotated[Path | None, Option(metavar="DIR", help="Holds a run for each row; give it again to go on.")] = None,
    model: Annotated[str, Option(metavar="NAME", help="scpa-net (Table 3) or spw-fen (Table 8).")] = "scpa-net",
    rows: Annotated[str | None, Option(metavar="1,2,9", help="Only these rows of the table.")] = None,
    preset: PresetOption = "default",
    epochs: EpochsOption = None,
    minutes: MinutesOption = None,
    backbone: BackboneOption = None,
    weights: WeightsOption = None,
    text_encoder: EncoderOption = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Make a paper's ablation table for your data. The budget is that of each row."""
    from pwd_models.options import DEFAULT_TEXT_ENCODER, TrainOptions

    parts = rows.replace(",", " ").split() if rows else []
    if not all(part.isdecimal() for part in parts):
        raise UsageError(f"--rows takes numbers such as 1,2,9, not {rows!r}.")
    options = TrainOptions(
        model,  # type: ignore[arg-type]
        preset,  # type: ignore[arg-type]
        epochs=epochs,
        minutes=minutes,
        backbone=backbone,
        weights=weights,
        text_encoder=text_encoder or DEFAULT_TEXT_ENCODER,
        seed=seed,
        device=device,
    )
    from pwd_models import ablate

    result = ablate(dataset, options, run, rows=[int(part) for part in parts])
    best = max(result.rows, key=lambda row: row.scores.map50 or 0)
    summary = f"Trained {len(result.rows)} rows into {result.folder}. One seed each: small differences are noise."
    next_step = naming_run(PREDICT, best.scores.run)
    finish(result, as_json, summary, next_step, lambda: _show(result))


def _show(result: "Ablation") -> None:
    columns = _COLUMNS[result.model]
    rows = [
        [
            row.number,
            *("yes" if switch in row.switches else "" for switch in columns),
            *score_cells(row.scores),
            row.scores.map50_interval and "{:.2f} to {:.2f}".format(*row.scores.map50_interval),
            row.steps,
            f"{row.minutes:.1f}",
        ]
        for row in result.rows
    ]
    header = ("Row", *columns.values(), *SCORE_HEADER, "mAP50, 95%", "Steps", "Minutes")
    print_table(f"Ablation of {result.model} on val", header, rows, text_columns=1 + len(columns))
