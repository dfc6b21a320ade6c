"""The run's log and curves."""

import csv
import io
from pathlib import Path
from typing import Any

from pwd_data.files import write_atomically
from pwd_models.charts import chart

LOSSES = ("detection", "alignment", "replay", "distillation", "ewc")
SCORES = ("map50", "map50_95", "precision", "recall", "f1")
_COLUMNS = ("step", "epoch", "seconds", "phase", "learning_rate", *LOSSES, "stage_cosine", *SCORES)

Row = dict[str, Any]


def write_log(folder: Path, rows: list[Row]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({key: f"{value:.6g}" if isinstance(value, float) else value for key, value in row.items()})
    write_atomically(folder / "log.csv", text.getvalue())


def draw_curves(folder: Path, rows: list[Row], split: str) -> None:
    with chart(folder / "curves.png", 11, 4.2) as figure:
        losses, scores = figure.subplots(1, 2, sharex=True)
        for axes, names, style in ((losses, LOSSES, "-"), (scores, SCORES, "o-")):
            for name in names:
                if points := [(row["epoch"], row[name]) for row in rows if row.get(name) is not None]:
                    axes.plot(*zip(*points, strict=True), style, label=name)
            if axes.lines:
                axes.legend()
            for end in list({row["phase"]: row["epoch"] for row in rows}.values())[:-1]:
                axes.axvline(end, color="grey", linestyle=":")
            axes.set_xlabel("Epoch (dotted lines part the phases)")
        losses.set(title="Weighted loss terms")
        scores.set(title=f"Scores on {split}", ylim=(0, 1.02))
