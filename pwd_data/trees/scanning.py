"""Handing a survey's pieces to workers, and putting each scene together from what comes back."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import shapely

from pwd_data.errors import InputError
from pwd_data.imagery.matching import Features
from pwd_data.progress import progress
from pwd_data.trees.journal import Journal
from pwd_data.trees.pictures import Overview, overview_side
from pwd_data.trees.pieces import Detect, Piece, scan_piece
from pwd_data.trees.planning import Plan
from pwd_data.trees.seams import merge_tiles
from pwd_data.trees.sightings import Sightings
from pwd_data.trees.views import PhotoPlacement, View
from pwd_data.windows import Window
from pwd_data.workers import Pool, in_order

# Rows of tiles. Fewer would decode more of a raster twice; more would be more to lose, and fewer pieces to share out.
_ROWS_A_PIECE = 4

log = logging.getLogger(__name__)


def scan(
    plans: Sequence[Plan], detect: Detect, classes: int, pictures: bool, pool: Pool, journal: Journal
) -> Iterator[View | InputError]:
    """A view of each planned scene in turn, or what was wrong with it. `pictures`: keep what the page shows."""
    page_side = overview_side(len(plans)) if pictures else 0
    has_neighbours = sum(isinstance(plan.placement, PhotoPlacement) for plan in plans) > 1
    scenes = [
        {journal.key(piece, plan.stamp): piece for piece in _pieces(plan, page_side, has_neighbours)} for plan in plans
    ]
    to_do = {key: piece for pieces in scenes for key, piece in pieces.items() if key not in journal}
    tiles, left = sum(len(plan.windows) for plan in plans), sum(len(piece.windows) for piece in to_do.values())
    if left < tiles:
        log.info("Going on from an earlier start: %d of %d tiles are done.", tiles - left, tiles)
    results = in_order(pool.executor, partial(scan_piece, detect, classes), to_do.values(), pool.ahead)
    with progress("Finding trees", left) as advance:
        for plan, pieces in zip(plans, scenes, strict=True):
            problem = None
            for key in filter(to_do.__contains__, pieces):
                if isinstance(result := next(results), InputError):
                    problem = problem or result
                else:
                    journal.put(key, *result)
                advance(len(pieces[key].windows))
            yield problem or _view(plan, pieces, journal)


def _pieces(plan: Plan, page_side: int, has_neighbours: bool) -> list[Piece]:
    """The same however many workers there are, so that neither the result nor going on depends on that."""
    is_matched = has_neighbours and isinstance(plan.placement, PhotoPlacement)
    bands = math.ceil(len({window.y for window in plan.windows}) / _ROWS_A_PIECE)
    parts = [plan.windows] if is_matched else plan.scene.pieces(plan.windows, bands)
    return [Piece(plan.scene, windows, page_side, is_matched) for windows in parts]


def _view(plan: Plan, pieces: dict[str, Piece], journal: Journal) -> View:
    scene, (_, _, page_side, is_matched) = plan.scene, next(iter(pieces.values()))
    parts, pictures = zip(*map(journal.get, pieces), strict=True)

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(part, name) for part in parts])

    found = Sightings(joined("boxes"), joined("class_scores"), np.concatenate(pictures))
    windows = [Window(*row) for row in joined("windows").tolist()]
    found = merge_tiles(windows, joined("counts"), found, scene.width, scene.height)
    surveyed = shapely.union_all([shapely.Polygon(), *shapely.from_wkb([part.surveyed for part in parts])]).simplify(0)
    colours, overview = joined("colours"), None
    if page_side:
        overview = Overview(scene, page_side).joined([p.windows for p in pieces.values()], [p.overview for p in parts])
    return View(
        path=scene.path,
        frame=scene.frame,
        sightings=replace(found, boxes=found.boxes * (scene.scale * 2)),
        surveyed=shapely.transform(surveyed, lambda pixels: pixels * scene.scale),
        placement=plan.placement,
        pixel_m=scene.source_pixel_m,
        colour=np.average(colours[:, :3], 0, colours[:, 3]) if len(colours) else None,
        overview=overview,
        features=Features(joined("feature_pixels"), joined("descriptors")) if is_matched else None,
    )
