"""Running a detector over scenes, piece by piece, with no tile kept or written."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Protocol

import cv2
import numpy as np
import shapely
import simplejpeg

from pwd_data.boxes import areas, as_boxes, clip
from pwd_data.errors import InputError
from pwd_data.imagery import Scene, Tile
from pwd_data.imagery.matching import find_features
from pwd_data.imagery.preview import Patch, Preview
from pwd_data.progress import progress
from pwd_data.trees.coverage import TileCoverage, cover
from pwd_data.trees.planning import Plan
from pwd_data.trees.seams import merge_tiles
from pwd_data.trees.sightings import Sightings
from pwd_data.trees.views import FEATURE_SIDE, PhotoPlacement, View
from pwd_data.windows import Window
from pwd_data.workers import in_order, worker_count

_BATCH = 16
_PICTURE_SIDE, _PICTURE_CONTEXT, _PAGE_QUALITY = 112, 1.7, 80
_PAGE_PIXELS, _OVERVIEW_SIDES = 40_000_000, (200, 4096)


class Found(Protocol):
    """What a detector finds in one tile, one row for each crown."""

    @property
    def boxes(self) -> np.ndarray: ...  # (n, 4) in the tile's pixels

    @property
    def class_scores(self) -> np.ndarray: ...  # (n, classes)


Detect = Callable[[Sequence[np.ndarray]], Sequence[Found]]  # takes RGB tiles; called from several threads


@dataclass
class _Scanned:
    """What one piece of a scene gave."""

    windows: list[Window] = field(default_factory=list)
    found: list[Sightings] = field(default_factory=list)
    coverage: list[TileCoverage] = field(default_factory=list)
    patches: list[Patch] = field(default_factory=list)
    problem: InputError | None = None


def scan(
    plans: Sequence[Plan], detect: Detect, classes: int, pictures: bool, executor: Executor
) -> Iterator[View | InputError]:
    """A view of each planned scene in turn, or what was wrong with it. `pictures`: keep what the page shows."""
    page_side = int(np.clip(math.sqrt(_PAGE_PIXELS / max(len(plans), 1)), *_OVERVIEW_SIDES)) if pictures else 0
    needs_features = sum(isinstance(plan.placement, PhotoPlacement) for plan in plans) > 1
    workers = worker_count()
    jobs = []
    for plan in plans:
        is_matched = needs_features and isinstance(plan.placement, PhotoPlacement)
        # A preview samples sparsely, so features come from a larger one that is then averaged down.
        side = max(page_side, int(2.5 * FEATURE_SIDE) * is_matched)
        preview = Preview(plan.scene.width, plan.scene.height, side) if side else None
        jobs.append((plan, is_matched, preview, plan.scene.pieces(plan.windows, workers)))
    pieces = ((plan.scene, windows, preview) for plan, _, preview, parts in jobs for windows in parts)
    results = in_order(executor, partial(_scan_piece, detect, pictures), pieces, ahead=2 * workers)
    with progress("Finding trees", sum(len(plan.windows) for plan in plans)) as advance:
        for plan, is_matched, preview, parts in jobs:
            scanned = []
            for windows in parts:
                scanned.append(next(results))
                advance(len(windows))
            if problem := next((part.problem for part in scanned if part.problem), None):
                yield problem
                continue
            view = _view(plan, scanned, classes)
            if preview:
                overview, size = preview.assemble([p for part in scanned for p in part.patches]), view.size
                features = find_features(_within(overview, FEATURE_SIDE), size) if is_matched else None
                view = replace(view, features=features, overview=_jpeg(overview, page_side) if pictures else None)
            yield view


def _scan_piece(detect: Detect, pictures: bool, job: tuple[Scene, list[Window], Preview | None]) -> _Scanned:
    scene, windows, preview = job
    scanned = _Scanned()

    def tiles() -> Iterator[Tile]:
        for tile in scene.read(windows):
            # Reading reuses its buffers, so a tile that waits for its batch is a copy.
            tile = Tile(tile.window, tile.pixels.copy(), None if tile.valid is None else tile.valid.copy())
            if coverage := cover(tile):
                scanned.coverage.append(coverage)
                yield tile

    try:
        waiting = tiles()
        while batch := list(islice(waiting, _BATCH)):
            for tile, found in zip(batch, detect([tile.pixels for tile in batch]), strict=True):
                scanned.windows.append(tile.window)
                scanned.found.append(_sightings(tile, found, pictures))
                scanned.patches += [preview.shrink(tile)] if preview else []
    except InputError as error:
        return _Scanned(problem=error)
    return scanned


def _sightings(tile: Tile, found: Found, pictures: bool) -> Sightings:
    boxes = clip(as_boxes(found.boxes), (0, 0, tile.window.width, tile.window.height))
    keep = areas(boxes) > 0
    if tile.valid is not None:
        for index, (left, top, right, bottom) in enumerate(boxes.astype(int).tolist()):
            keep[index] &= tile.valid[top : bottom + 1, left : right + 1].any()
    crops = np.empty(keep.sum(), object)
    if pictures:
        crops[:] = [_picture(tile.pixels, box) for box in boxes[keep]]
    return Sightings(boxes[keep] + tile.window[:2] * 2, np.asarray(found.class_scores, float)[keep], crops)


def _picture(pixels: np.ndarray, box: np.ndarray) -> bytes:
    """The crown, outlined, in a square of its surroundings."""
    limits = np.array(pixels.shape[1::-1])
    side = min(max(16, round(_PICTURE_CONTEXT * (box[2:] - box[:2]).max())), *limits)
    x, y = np.clip((box[:2] + box[2:] - side) / 2, 0, limits - side).astype(int)
    method = cv2.INTER_AREA if side > _PICTURE_SIDE else cv2.INTER_CUBIC
    crop = cv2.resize(pixels[y : y + side, x : x + side], (_PICTURE_SIDE,) * 2, interpolation=method)
    left, top, right, bottom = np.round((box - (x, y, x, y)) * _PICTURE_SIDE / side).astype(int).tolist()
    return _jpeg(cv2.rectangle(crop, (left, top), (right, bottom), (255, 255, 255)), _PICTURE_SIDE)


def _view(plan: Plan, scanned: Sequence[_Scanned], classes: int) -> View:
    scene = plan.scene
    windows, found = [w for part in scanned for w in part.windows], [f for part in scanned for f in part.found]
    sightings = merge_tiles(windows, found, scene.width, scene.height) if windows else Sightings.none(classes)
    sightings = replace(sightings, boxes=sightings.boxes * (scene.scale * 2))
    coverage = [each for part in scanned for each in part.coverage]
    surveyed = shapely.union_all([shapely.Polygon(), *(each.area for each in coverage)]).simplify(0)
    colour = np.average([c.colour for c in coverage], 0, [c.area.area for c in coverage]) if coverage else None
    surveyed = shapely.transform(surveyed, lambda pixels: pixels * scene.scale)
    return View(scene.path, scene.frame, sightings, surveyed, plan.placement, scene.source_pixel_m, colour)


def _within(pixels: np.ndarray, side: int) -> np.ndarray:
    shrink = min(1.0, side / max(pixels.shape[:2]))
    size = [max(1, round(length * shrink)) for length in pixels.shape[1::-1]]
    return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _jpeg(pixels: np.ndarray, side: int) -> bytes:
    return simplejpeg.encode_jpeg(_within(pixels, side), _PAGE_QUALITY, "RGB", "420")
