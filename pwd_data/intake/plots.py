"""Tiles fitted inside the labelled area, for trees and plots whose regular tiles all reach outside it.

Without them a sample plot that is smaller than a tile would give nothing, and a large one would lose its rim.
"""

from typing import Any

import numpy as np
import shapely

from pwd_data import boxes
from pwd_data.windows import MIN_TILE_SIZE, Window

_ENOUGH_VISIBLE = 0.5
_CELLS = 64  # across a full tile: the steps in which a tile is slid and shrunk
_SIDES = (64, 56, 48, 40, 32, 26, 20, 16, 12, 8)  # in cells
_LEAST_CROWNS_ACROSS = 2  # of a tile that is smaller still


def windows_inside(area: Any, crowns: np.ndarray, checked: np.ndarray, size: int) -> list[Window]:
    """Squares of at most `size` within the polygons `area` for the crowns and plots that no `checked` box shows.

    All are in the scene's pixels, and `area` lies within the scene.
    """
    shapely.prepare(area)
    windows = _around(area, crowns, checked, size)
    # A plot without a diseased tree teaches what healthy forest looks like.
    plots = shapely.get_parts(area)
    plots = plots[shapely.area(plots) >= MIN_TILE_SIZE**2]
    tiles = np.vstack([checked, boxes.as_boxes([window.box for window in windows])])
    shown = shapely.STRtree(plots).query(shapely.points(boxes.centres(tiles)), "intersects")[1]
    middles = shapely.get_coordinates(shapely.point_on_surface(np.delete(plots, shown)))
    return windows + _around(area, np.hstack([middles - 1, middles + 1]), tiles, size)


def _around(area: Any, crowns: np.ndarray, checked: np.ndarray, size: int) -> list[Window]:
    is_lost = shapely.contains_xy(area, boxes.centres(crowns))
    crown, tile = boxes.overlapping(crowns, checked)
    is_lost[crown[_shows(checked[tile], crowns[crown])]] = False
    lost, windows = crowns[is_lost], []
    while len(lost):
        options = _largest_squares(area, lost[0], size)
        if not len(options):  # a small plot at a coarse resolution
            options = _largest_squares(area, lost[0], max(size * _SIDES[-1] // _CELLS, MIN_TILE_SIZE))
            options = options[boxes.sides(options)[:, 0] >= _LEAST_CROWNS_ACROSS * boxes.sides(lost[:1]).max()]
        if not len(options):
            lost = lost[1:]
            continue
        near = np.flatnonzero((abs(boxes.centres(lost) - boxes.centres(lost[0])) <= size).all(axis=1))
        shown = _shows(options[:, None], lost[near])
        # The most trees, and among those the most of each.
        whole = boxes.shared_areas(options, lost[near]) / boxes.areas(lost[near])
        best = np.lexsort((whole.sum(axis=1), shown.sum(axis=1)))[-1]
        left, top, right, bottom = options[best].tolist()
        windows.append(Window(left, top, right - left, bottom - top))
        lost = np.delete(lost, near[shown[best]], axis=0)
    return windows


def _shows(tiles: np.ndarray, crowns: np.ndarray) -> np.ndarray:
    return boxes.areas(boxes.clip(crowns, tiles)) > _ENOUGH_VISIBLE * boxes.areas(crowns)


def _largest_squares(area: Any, crown: np.ndarray, size: int) -> np.ndarray:
    """As boxes of whole pixels: all of the largest side that lie within the area and show the crown."""
    cell = max(1, size // _CELLS)
    xs, ys = ((int(middle) // cell + np.arange(-_CELLS, _CELLS + 2)) * cell for middle in boxes.centres(crown))
    outside = ~shapely.intersects_xy(area, xs[None], ys[:, None])
    sums = np.pad(outside.cumsum(axis=0).cumsum(axis=1), (1, 0))
    for side in (side for side in _SIDES if MIN_TILE_SIZE <= side * cell <= size):
        n = side + 1  # corners along a side
        rows, columns = np.nonzero(sums[n:, n:] - sums[:-n, n:] - sums[n:, :-n] + sums[:-n, :-n] == 0)
        squares = np.column_stack([xs[columns], ys[rows], xs[columns + side], ys[rows + side]])
        if len(squares := squares[_shows(squares, crown)]):
            return squares
    return np.empty((0, 4), np.int64)
