"""The numbers behind the page's charts."""

import math
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from pwd_data.boxes import LARGE_AREA, SMALL_AREA, areas
from pwd_data.counting import Stats
from pwd_data.dataset import SPLITS, Dataset
from pwd_data.dataset.arrays import Tables
from pwd_data.files import natural_key

_MAX_ROWS = 20
_BINS_PER_DOUBLING = 4
_MAX_CELLS = 400


@dataclass(frozen=True)
class Histogram:
    edges: list[float]  # of the bins, in pixels
    counts: list[list[int]]  # for each bin, by split
    tallest: int
    median: float
    ticks: list[tuple[int, float]]  # a size, and how far along the axis it lies
    limits: list[float]  # how far along COCO's size classes change


def bar_rows(stats: Stats, field: str) -> list[tuple[str, list[int]]]:
    """One of the counts of each split, as a name and its number by split. The rarest of very many are summed."""
    tallies = [getattr(split, field) for split in stats.splits.values()]
    rows = [(name, [tally[name] for tally in tallies]) for name in tallies[0]]
    if len(rows) <= _MAX_ROWS:
        return rows
    rows.sort(key=lambda row: -sum(row[1]))
    rest = rows[_MAX_ROWS - 1 :]
    return [*rows[: _MAX_ROWS - 1], (f"{len(rest):,} others", np.sum([counts for _, counts in rest], axis=0).tolist())]


def size_histogram(store: Dataset) -> Histogram | None:
    """Boxes by the side of a square of their area, on a scale of doublings that includes COCO's 32 and 96."""
    tables = Tables(store)
    by_split = [np.sqrt(np.maximum(areas(tables.targets_in(split)), 1)) for split in SPLITS]
    if not len(sides := np.concatenate(by_split)):
        return None
    low, high = math.floor(math.log2(min(sides.min(), 16))), math.ceil(math.log2(max(sides.max(), 200)))
    edges = np.logspace(low, high, (high - low) * _BINS_PER_DOUBLING + 1, base=2)
    counts = np.column_stack([np.histogram(own, edges)[0] for own in by_split])
    ticks = [(2**power, (power - low) / (high - low)) for power in range(low, high + 1)]
    limits = [(math.log2(area) / 2 - low) / (high - low) for area in (SMALL_AREA, LARGE_AREA)]
    tallest = int(counts.sum(axis=1).max())
    return Histogram(edges.tolist(), counts.tolist(), tallest, float(np.median(sides)), ticks, limits)


def name_order(store: Dataset) -> list[tuple[str, str, str, int]]:
    """Uncut images with no position, by source name, in runs of one split: the split, first and last name, length.

    Photos taken one after another overlap, so splits that alternate here are a warning sign.
    """
    rows = store.db.execute(
        "SELECT i.file, i.split FROM images i JOIN scenes s ON s.id = i.scene_id WHERE s.kind != 'mosaic' "
        "AND s.place IS NULL AND i.split IS NOT NULL GROUP BY s.id HAVING count(*) = 1"
    ).fetchall()
    rows.sort(key=lambda row: natural_key(row[0]))
    runs = [list(run) for _, run in groupby(rows, key=lambda row: row[1])]
    if len(runs) <= _MAX_CELLS:
        return [(run[0][1], run[0][0], run[-1][0], len(run)) for run in runs]
    # Too many to draw: equal stretches, each shared out among its splits.
    step = math.ceil(len(rows) * len(SPLITS) / _MAX_CELLS)
    stretches = [rows[start : start + step] for start in range(0, len(rows), step)]
    return [
        (split, stretch[0][0], stretch[-1][0], count)
        for stretch in stretches
        for split, count in Counter(split for _, split in stretch).items()
    ]
