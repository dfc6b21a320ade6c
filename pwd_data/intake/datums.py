"""Keeping scenes apart whose datums hide that they show the same ground, which would put a tree in two splits."""

import sqlite3
from collections.abc import Sequence

from pwd_data.errors import InputError
from pwd_data.imagery.georeference import WGS84
from pwd_data.intake.outlines import outlines
from pwd_data.intake.planning import Plan

_REACH_DEGREES = 0.005  # about 500 m; such datums lie 50 to 200 m apart


def find_clashing_datums(db: sqlite3.Connection, plans: Sequence[Plan]) -> dict[str, InputError]:
    """By source, the scenes to refuse: those near a stored or earlier one to whose datum no shift is known."""
    placed = {plan.entry.source: (plan, crs) for plan in plans if (crs := _crs_of(plan))}
    if not placed:
        return {}
    stored = "SELECT source, coalesce(json_extract(georeference, '$.crs'), ?) FROM scenes WHERE place = 'earth'"
    crs_of = dict(db.execute(stored, (WGS84,))) | {source: crs for source, (_, crs) in placed.items()}
    if len(systems := set(crs_of.values())) < 2:
        return {}
    import shapely

    from pwd_data.imagery.datums import REPROJECT, datum_name, lacks_shift

    known = sorted((plan for plan, _ in placed.values()), key=lambda plan: not plan.earlier)
    sources, hulls = outlines(db, known, "place = 'earth'")
    tree, refused = shapely.STRtree(hulls), {}
    for index, plan in enumerate(known):
        own, place = crs_of[source := plan.entry.source], shapely.get_coordinates(hulls[index])[0].tolist()
        if not (clashing := {crs for crs in systems - {own} if lacks_shift(own, crs, *place)}):
            continue
        near = tree.query(hulls[index], "dwithin", _REACH_DEGREES)
        for other in (sources[each] for each in near if not index <= each < len(known)):
            if crs_of[other] in clashing and other not in refused:
                cause = (
                    f"it may share ground with {other}, but no shift is known between their datums, "
                    f"{datum_name(own)} and {datum_name(crs_of[other])}, so a tree could end up in two splits"
                )
                refused[source] = InputError(source, cause, REPROJECT)
                break
    return refused


def _crs_of(plan: Plan) -> str | None:
    place = plan.entry.georeference
    return place.crs if place else WGS84 if plan.source.pose else None
