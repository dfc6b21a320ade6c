"""The `ablate` verb: SCPA-Net's Table 3 or SPW-FEN's Table 8, on the user's data."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pwd_data.dataset import Dataset
from pwd_data.errors import InputError, UsageError
from pwd_models.evaluation.evaluating import Evaluation, evaluate
from pwd_models.options import SCPA_SWITCHES, SPW_SWITCHES, TrainOptions
from pwd_models.run import SETTINGS, Run
from pwd_models.training.starting import new_folder
from pwd_models.training.team import Team
from pwd_models.training.train import resume, train

log = logging.getLogger(__name__)

# The switches that are on in each row, in the papers' order. SPW-FEN's "anchor setting" includes P2.
TABLES = {
    "scpa-net": (
        *("", "text", "text sce", "text ssrm", "text ppam"),
        *("text sce ssrm", "text ssrm ppam", "text sce ppam", "text sce ssrm ppam"),
    ),
    "spw-fen": ("", "p2 anchors", "pwca", "p2 anchors pwca", "ste", "p2 anchors pwca ste"),
}


@dataclass(frozen=True)
class AblationRow:
    number: int
    """As in the paper's table."""
    switches: list[str]
    steps: int
    minutes: float
    scores: Evaluation


@dataclass(frozen=True)
class Ablation:
    model: str
    folder: Path
    rows: list[AblationRow]


def ablate(
    dataset: Path | str = "dataset",
    options: TrainOptions | None = None,
    run: Path | str | None = None,
    *,
    rows: Sequence[int] | None = None,
) -> Ablation:
    """Train and score each of the table's `rows` (default: all) with the same budget, seed and recipe.

    `run` is the folder that gets a run for each row. Given that of an earlier call, it keeps the finished rows
    and resumes the one that was stopped.
    """
    if Team.launched().size > 1:
        raise UsageError("ablate does not run under torchrun. Give each GPU some --rows, with --device cuda:N.")
    options = options or TrainOptions()
    table = TABLES[options.family]
    numbers = sorted(set(rows or range(1, len(table) + 1)))
    if numbers[0] < 1 or numbers[-1] > len(table):
        raise UsageError(f"--rows takes numbers from 1 to {len(table)} for {options.family}.")
    with Dataset.open(dataset) as store:
        if not any(len(sample.boxes) for sample in store.iter_samples("val")):
            raise InputError(dataset, "val has no labelled tree to compare the rows on", "Add labelled scenes.")
    folder = new_folder(f"ablation-{options.family}") if run is None else Path(run)
    all_switches = SCPA_SWITCHES if options.family == "scpa-net" else SPW_SWITCHES
    results = []
    for number in numbers:
        on = table[number - 1].split()
        log.info("Row %d: %s", number, ", ".join(on) or "baseline")
        row_options = replace(options, **{name: name in on for name in all_switches})  # type: ignore[arg-type]
        own = folder / "-".join([str(number), *(on or ["baseline"])])
        if not (own / SETTINGS).is_file():
            trained = train(dataset, row_options, own)
        elif TrainOptions(**Run.open(own).training["options"]) == row_options:
            trained = resume(dataset, own)
        else:
            raise InputError(own, "it was trained with other options", "Repeat them, or name a new folder with --run.")
        scores = evaluate(dataset, own, device=options.device)
        results.append(AblationRow(number, on, trained.steps, trained.minutes, scores))
    return Ablation(options.family, folder, results)
