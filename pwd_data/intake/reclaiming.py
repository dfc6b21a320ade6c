"""Winning back the trees that lie only on tiles between two splits.

Such a tile reaches into val or test by no more than the overlap. A copy of it, slid just clear, can go to train.
"""

from collections.abc import Iterator

import numpy as np

from pwd_data import boxes
from pwd_data.dataset import Dataset
from pwd_data.imagery import Scene
from pwd_data.windows import Window

_ENOUGH_VISIBLE = 0.5


def reclaiming_windows(dataset: Dataset, scene_id: int, scene: Scene) -> list[Window]:
    """Further windows, row by row, that show lost trees and share no pixel or tree with val and test."""

    def select(query: str) -> np.ndarray:
        return boxes.as_boxes(dataset.db.execute(query, (scene_id,)).fetchall()) / (*scene.scale, *scene.scale)

    tiles = "SELECT x, y, x + window_width, y + window_height FROM images WHERE scene_id = ? AND "
    crowns = "SELECT xmin, ymin, xmax, ymax FROM labels l JOIN names n ON n.id = name_id WHERE scene_id = ?"
    border = select(tiles + "checked AND split = 'border'").round()
    if not len(border):
        return []
    lost = select(
        f"{crowns} AND NOT background AND NOT EXISTS (SELECT 1 FROM boxes JOIN listed i ON i.id = image_id "
        "WHERE label_id = l.id)"
    )
    held_out, every_crown = select(tiles + "split IN ('val', 'test')").round(), select(crowns)
    obstacles = np.vstack([held_out, every_crown[np.unique(boxes.overlapping(every_crown, held_out)[0])]])
    # Each pixel that an obstacle touches is taken.
    obstacles = np.hstack([np.floor(obstacles[:, :2] + 1e-9), np.ceil(obstacles[:, 2:] - 1e-9)])

    windows = []
    for tile in border:
        options = boxes.as_boxes(list(_slid_clear(tile, obstacles, scene)))
        shown = boxes.shared_areas(options, lost) / boxes.areas(lost) >= _ENOUGH_VISIBLE
        if shown.any():
            best = shown.sum(axis=1).argmax()
            left, top, right, bottom = options[best].astype(int).tolist()
            windows.append(Window(left, top, right - left, bottom - top))
            lost = lost[~shown[best]]
    return sorted(windows, key=lambda window: (window.y, window.x))


def _slid_clear(tile: np.ndarray, obstacles: np.ndarray, scene: Scene) -> Iterator[np.ndarray]:
    """The tile pushed left, up, right and down until it is clear, where that stays inside the scene."""
    for edge in range(4):
        moved, axis = tile.copy(), edge % 2
        while len(hit := obstacles[boxes.shared_areas(moved[None], obstacles)[0] > 0]):
            shift = hit[:, edge].min() - moved[edge + 2] if edge < 2 else hit[:, edge].max() - moved[axis]
            moved[[axis, axis + 2]] += shift
        if (moved != tile).any() and moved.min() >= 0 and (moved[2:] <= (scene.width, scene.height)).all():
            yield moved
