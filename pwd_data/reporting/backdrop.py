"""The imagery under a map."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from pwd_data.boxes import corners
from pwd_data.dataset import Dataset
from pwd_data.reporting.pictures import read_if_sound

_MAX_PIXELS_READ = 1_000_000_000  # ground beyond that stays plain
_PLAIN = 226


def paint_backdrop(store: Dataset, matrices: dict[int, np.ndarray], width: int, height: int) -> np.ndarray:
    """`matrices` holds, by scene id, the 2×3 map from the scene's source pixels to the picture."""
    canvas, is_painted = np.full((height, width, 3), _PLAIN, np.uint8), np.zeros((height, width), bool)
    budget = _MAX_PIXELS_READ
    for path, matrix, (x, y, across, down) in _pieces(store, matrices):
        place = cv2.transform(corners(np.array([(x, y, x + across, y + down)], float)), matrix)[0]
        left, top, *extent = cv2.boundingRect(np.clip(place, 0, (width - 1, height - 1)).astype(np.int32))
        area = np.s_[top : top + extent[1], left : left + extent[0]]
        if is_painted[area].all() or (pixels := read_if_sound(path)) is None:
            continue
        size = (np.linalg.norm(matrix[:, :2], axis=0) * (across, down)).astype(int) + 1
        small = cv2.cvtColor(cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2RGBA)
        to_area = matrix @ [(across / size[0], 0, x), (0, down / size[1], y), (0, 0, 1)] - [(0, 0, left), (0, 0, top)]
        placed = cv2.warpAffine(small, to_area, extent, flags=cv2.INTER_NEAREST)
        is_new = (placed[..., 3] > 0) & ~is_painted[area]
        canvas[area][is_new], is_painted[area][is_new] = placed[is_new, :3], True
        if (budget := budget - pixels.size // 3) < 0:
            break
    return canvas


def _pieces(store: Dataset, matrices: dict[int, np.ndarray]) -> Iterator[tuple[Path, np.ndarray, tuple]]:
    """Each scene's preview or else its images, with its matrix and the window of the source that the picture shows."""
    for scene_id, matrix in matrices.items():
        query = "SELECT kind, folder, width, height FROM scenes WHERE id = ?"
        kind, folder, *size = store.db.execute(query, (scene_id,)).fetchone()
        preview = store.root / "previews" / f"{folder}.jpg"
        if kind == "tiled" and preview.exists():
            yield preview, matrix, (0, 0, *size)
            continue
        query = "SELECT file, x, y, window_width, window_height FROM images WHERE scene_id = ?"
        for row in store.db.execute(query, (scene_id,)):
            yield store.root / "images" / row[0], matrix, row[1:]
