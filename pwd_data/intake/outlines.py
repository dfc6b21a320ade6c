"""Where whole scenes lie, both those about to be added and those that are stored."""

import sqlite3
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from pwd_data.intake.planning import Plan


def outlines(
    db: sqlite3.Connection, plans: Sequence[Plan], condition: str, values: Sequence[object] = ()
) -> tuple[list[str], np.ndarray]:
    """The sources and convex hulls of `plans`, then of the other scenes that meet a SQL condition."""
    import shapely

    corners: dict[str, list] = defaultdict(list)
    for plan in plans:
        corners[plan.entry.source] = plan.source.locate(np.array([[0, 0, plan.entry.width, plan.entry.height]]))[2]
    given = set(corners)
    query = f"SELECT source, footprint FROM scenes s JOIN images ON scene_id = s.id WHERE {condition}"
    for source, footprint in db.execute(query, values):
        if footprint and source not in given:
            corners[source].append(np.frombuffer(footprint, "<f8"))
    hulls = shapely.convex_hull([shapely.linestrings(np.reshape(each, (-1, 2))) for each in corners.values()])
    return list(corners), hulls
