"""Keeping a GIS layer off a second picture of the same ground. Crowns turn and are felled from one date to the next."""

import logging
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np

from pwd_data.errors import InputError
from pwd_data.intake.outlines import outlines
from pwd_data.intake.planning import Plan

_SAME_GROUND = 2 / 3  # of the smaller scene; neighbouring sheets share less
_REMEDY = (
    "Name the scene that it was drawn on, and the layer with --labels. If it is right for both, name both in that way."
)

log = logging.getLogger(__name__)


def find_doubtful_dates(
    db: sqlite3.Connection, plans: Sequence[Plan], named: Collection[Path]
) -> dict[str, InputError]:
    """By source, the scenes to refuse. One that was `named` with its layer, or had that layer before, is not."""
    by_layer = defaultdict(list)
    for plan in plans:
        if plan.annotation and plan.annotation.is_layer and plan.entry.labels:
            by_layer[str(plan.annotation.file)].append(plan)
    refused = {}
    for layer, group in by_layer.items():
        for plan, other in _on_shared_ground(db, layer, group):
            if plan.earlier and plan.earlier.label_file == layer:
                continue
            cause = f"{layer} falls on it and on {other}, which shows the same ground, perhaps on another date"
            if plan.source.item.image in named and Path(layer) in named:
                log.warning("%s: %s. Both have its labels.", plan.entry.source, cause)
            else:
                refused[plan.entry.source] = InputError(plan.entry.source, cause, _REMEDY)
    return refused


def _on_shared_ground(db: sqlite3.Connection, layer: str, plans: list[Plan]) -> Iterator[tuple[Plan, str]]:
    import shapely

    sources, hulls = outlines(db, plans, "label_file = ?", (layer,))
    own, other = shapely.STRtree(hulls).query(hulls[: len(plans)])
    shared, areas = shapely.area(shapely.intersection(hulls[own], hulls[other])), shapely.area(hulls)
    is_same = (own != other) & (shared > _SAME_GROUND * np.minimum(areas[own], areas[other]))
    for index, match in dict(zip(own[is_same].tolist(), other[is_same].tolist(), strict=True)).items():
        yield plans[index], sources[match]
