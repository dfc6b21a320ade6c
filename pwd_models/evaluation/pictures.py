"""Precision-recall curves, and contact sheets of the worst mistakes."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from pwd_data.boxes import centres, sides
from pwd_data.files import write_atomically
from pwd_data.imagery.jpeg import encode_jpeg, read_jpeg
from pwd_models.charts import chart
from pwd_models.evaluation.coco import Boxes
from pwd_models.evaluation.scores import Comparison

_CELL, _COLUMNS, _SHOWN = 220, 6, 24
_CAPTION = 32
_LEGEND = "white: labelled    magenta: detected"


def draw_curves(comparison: Comparison, threshold: float, path: Path) -> None:
    with chart(path, 6.5, 5) as figure:
        axes = figure.subplots()
        for index, (name, scores) in enumerate(comparison.by_class(threshold).items()):
            if scores.map50 is not None:
                label = f"{index}: {name}, AP50 {scores.map50:.3f}"
                (line,) = axes.plot(np.linspace(0, 1, 101), comparison.precisions.curve(index), label=label)
                axes.plot(scores.recall or 0, scores.precision or 0, "o", color=line.get_color())
        title = f"IoU 0.5; dots mark the threshold, {threshold:.3f}"
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02), title=title)
        if axes.lines:
            axes.legend(loc="lower left")


def draw_mistakes(comparison: Comparison, threshold: float, folder: Path) -> None:
    """The labelled trees that scored lowest, and the unlabelled places that scored highest."""
    true, found = comparison.true, comparison.found
    misses = Boxes(true.images, true.boxes, true.classes, comparison.best_scores)[comparison.best_scores < threshold]
    alarms = found[~comparison.hits & (found.scores >= threshold)]
    for name, mistakes in (
        ("misses", misses[np.argsort(misses.scores, kind="stable")]),
        ("false_alarms", alarms[np.argsort(-alarms.scores, kind="stable")]),
    ):
        shown = min(len(mistakes), _SHOWN)
        sheet = Image.new("RGB", (_COLUMNS * _CELL, _CAPTION + -(-shown // _COLUMNS) * (_CELL + _CAPTION)))
        draw = ImageDraw.Draw(sheet)
        draw.text((4, 6), f"The worst {shown} of {len(mistakes)} {name.replace('_', ' ')}    {_LEGEND}", font_size=16)
        for index in range(shown):
            x, y = index % _COLUMNS * _CELL, _CAPTION + index // _COLUMNS * (_CELL + _CAPTION)
            sheet.paste(_close_up(comparison, mistakes.images[index], mistakes.boxes[index], threshold), (x, y))
            file = comparison.samples[mistakes.images[index]].path.stem
            file = file if len(file) <= 34 else f"{file[:12]}...{file[-19:]}"
            draw.text((x + 3, y + _CELL), f"score {mistakes.scores[index]:.2f}\n{file}", font_size=11, spacing=1)
        write_atomically(folder / f"{name}.jpg", encode_jpeg(np.asarray(sheet)))


def _close_up(comparison: Comparison, image: int, box: np.ndarray, threshold: float) -> Image.Image:
    side, size = max(3 * round(sides(box).max()), 32), _CELL - 4
    left, top = (centres(box) - side / 2).round().astype(int).tolist()
    picture = Image.fromarray(read_jpeg(comparison.samples[image].path))
    picture = picture.crop((left, top, left + side, top + side)).resize((size, size))
    draw = ImageDraw.Draw(picture)
    for boxes, colour in ((comparison.true, "white"), (comparison.found, "magenta")):
        for outline in boxes.boxes[(boxes.images == image) & (boxes.scores >= threshold)]:
            draw.rectangle(((outline - [left, top] * 2) * size / side).tolist(), outline=colour, width=2)
    return picture
