"""A worker's share of a survey: running a detector over some tiles of one scene, with no tile kept or written."""

from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
import shapely

from pwd_data.boxes import areas, as_boxes, clip
from pwd_data.errors import InputError
from pwd_data.imagery import Scene, Tile
from pwd_data.imagery.matching import Features, find_features
from pwd_data.trees.coverage import TileCoverage, cover
from pwd_data.trees.pictures import Overview, crown_picture
from pwd_data.trees.views import FEATURE_SIDE
from pwd_data.windows import Window

_BATCH = 16
# A preview samples sparsely, so features come from a larger one that is then averaged down.
_FEATURE_PREVIEW_SIDE = int(2.5 * FEATURE_SIDE)


class Found(Protocol):
    """What a detector finds in one tile, one row for each crown."""

    @property
    def boxes(self) -> np.ndarray: ...  # (n, 4) in the tile's pixels

    @property
    def class_scores(self) -> np.ndarray: ...  # (n, classes)


Detect = Callable[[Sequence[np.ndarray]], Sequence[Found]]  # takes RGB tiles; called from several threads


class Piece(NamedTuple):
    scene: Scene
    windows: list[Window]
    page_side: int  # of the scene's picture on the page; 0 for no pictures at all
    is_matched: bool  # a whole photo, to be aligned with its neighbours


class Scanned(NamedTuple):
    """What one piece gave, in the scene's pixels. Only arrays and bytes, which are stored without pickle."""

    windows: np.ndarray  # (tiles, 4), of the tiles that show ground
    counts: np.ndarray  # (tiles,) how many boxes each has
    boxes: np.ndarray
    class_scores: np.ndarray
    colours: np.ndarray  # (tiles, 4): mean red, green and blue, and the area that they are the mean of
    feature_pixels: np.ndarray
    descriptors: np.ndarray
    surveyed: bytes  # WKB
    overview: bytes  # its part of the scene's picture


def scan_piece(detect: Detect, classes: int, piece: Piece) -> tuple[Scanned, list[bytes]] | InputError:
    """What the piece holds and, if there is a page, a picture of each box. Or what is wrong with the scene."""
    scene, windows, page_side, is_matched = piece
    for_page, for_features = Overview(scene, page_side), Overview(scene, _FEATURE_PREVIEW_SIDE * is_matched)
    seen: list[tuple[Window, TileCoverage]] = []
    boxes, scores, pictures = [np.empty((0, 4))], [np.empty((0, classes))], []
    # Closed here, since GDAL's settings belong to the thread that opened the file.
    with closing(_tiles_with_ground(scene, windows)) as waiting:
        while True:
            try:
                batch = list(islice(waiting, _BATCH))
            except InputError as error:  # only here: a detector's error is not the scene's
                return error
            if not batch:
                break
            for (tile, coverage), found in zip(batch, detect([tile.pixels for tile, _ in batch]), strict=True):
                own, keep = _on_ground(tile, found)
                seen.append((tile.window, coverage))
                boxes.append(own[keep] + tile.window[:2] * 2)
                scores.append(np.asarray(found.class_scores, float)[keep])
                pictures += [crown_picture(tile.pixels, box) for box in own[keep]] if page_side else []
                for_page.add(tile)
                for_features.add(tile)
    features = Features(np.empty((0, 2)), np.empty((0, 128), np.uint8))
    if is_matched:
        features = find_features(for_features.within(FEATURE_SIDE), (scene.frame.width, scene.frame.height))
    scanned = Scanned(
        np.array([window for window, _ in seen], int).reshape(-1, 4),
        np.array([len(each) for each in boxes[1:]], int),
        np.vstack(boxes),
        np.vstack(scores),
        np.reshape([(*coverage.colour, coverage.area.area) for _, coverage in seen], (-1, 4)),
        *features,
        surveyed=shapely.union_all([shapely.Polygon(), *(coverage.area for _, coverage in seen)]).simplify(0).wkb,
        overview=for_page.part(windows) if page_side else b"",
    )
    return scanned, pictures


def _tiles_with_ground(scene: Scene, windows: list[Window]) -> Generator[tuple[Tile, TileCoverage], None, None]:
    for tile in scene.read(windows):
        if coverage := cover(tile):
            # Reading reuses its buffers, so a tile that waits for its batch is a copy.
            yield Tile(tile.window, tile.pixels.copy(), None if tile.valid is None else tile.valid.copy()), coverage


def _on_ground(tile: Tile, found: Found) -> tuple[np.ndarray, np.ndarray]:
    """The boxes within the tile, and which of them hold a valid pixel."""
    boxes = clip(as_boxes(found.boxes), (0, 0, tile.window.width, tile.window.height))
    keep = areas(boxes) > 0
    if tile.valid is not None:
        for index, (left, top, right, bottom) in enumerate(boxes.astype(int).tolist()):
            keep[index] &= tile.valid[top : bottom + 1, left : right + 1].any()
    return boxes, keep
