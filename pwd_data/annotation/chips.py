"""Cutting a small checked image around each visited tree, from the tile that shows it best."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pwd_data import boxes
from pwd_data.annotation.drawings import apply_drawings, store_drawing
from pwd_data.annotation.taking import Taken
from pwd_data.clipping import MIN_VISIBLE, share_labels
from pwd_data.dataset import Dataset, Sample
from pwd_data.errors import InputError
from pwd_data.files import write_atomically
from pwd_data.imagery.jpeg import encode_jpeg, read_jpeg
from pwd_data.labels import Label

# In crown widths on each side: room for context, but not for a whole crown that nobody looked at.
_MARGINS = (0.3, 0.1, 0.0)
_SCENE_CHIPS = "SELECT id FROM images CROSS JOIN chips ON image_id = id WHERE scene_id = ?"
_LEAST_SIDE = 16  # Ultralytics refuses images under 10 pixels

log = logging.getLogger(__name__)


def put_chips(
    dataset: Dataset,
    scene_id: int,
    visited: Sequence[Label],
    unvisited: np.ndarray,
    withdrawn: np.ndarray,
    file: Path,
    taken: Taken,
) -> None:
    """`withdrawn` are those of the `unvisited` boxes whose earlier verdict is to go."""
    db = dataset.db
    chips = {image_id for (image_id,) in db.execute(_SCENE_CHIPS, (scene_id,))}
    tiles = [sample for sample in dataset.scene_samples(scene_id) if sample.id not in chips]
    windows = boxes.as_boxes([(x, y, x + width, y + height) for x, y, width, height in (t.window for t in tiles)])
    changed, listed_in = taken.changed, str(file.resolve())
    taken.changed += _withdraw(dataset, scene_id, unvisited, withdrawn, listed_in)
    for label in visited:
        around = _surroundings(np.array(label.box), unvisited)
        shown = boxes.shared_areas(np.vstack([label.box, around]), windows)
        if not shown[0].any():
            cause = f"no tile of the dataset shows its tree at pixel {label.box[0]:.0f}, {label.box[1]:.0f}"
            taken.problems.append(InputError(file, cause, "Tile that scene again without --empty."))
            continue
        image_id, window, scale = _cut(dataset, tiles[np.lexsort(shown[::-1].round(3))[-1]], around)
        ((entry,),) = share_labels([label], window[None], scale)
        taken.images += 1
        taken.changed += store_drawing(db, image_id, listed_in, [label._replace(box=entry.box)], [])
    if visited or taken.changed > changed:
        taken.scene_ids.add(scene_id)
    if taken.changed > changed:
        apply_drawings(dataset, scene_id)


def _withdraw(dataset: Dataset, scene_id: int, unvisited: np.ndarray, withdrawn: np.ndarray, listed_in: str) -> int:
    """An empty status withdraws nothing: next round's list may have this one's name, and all its trees again."""
    given = {file[file.rfind("_tree_") :]: key for key, _, file in _chips_of(dataset, listed_in, scene_id)}
    cleared = [(given.pop(name),) for name in map(_name, withdrawn) if name in given]
    dataset.db.executemany("DELETE FROM images WHERE id = ?", cleared)
    if cleared:
        log.info("Verdicts withdrawn: %d.", len(cleared))
    if kept := len(given.keys() & map(_name, unvisited)):
        log.info("Trees with no status now, whose earlier verdict is kept: %d. The status pending withdraws it.", kept)
    return len(cleared)


def remove_list(dataset: Dataset, file: Path) -> bool:
    """Drop all the verdicts that came from a crew's list. Returns whether there were any."""
    rows = _chips_of(dataset, str(file.resolve()))
    dataset.db.executemany("DELETE FROM images WHERE id = ?", [row[:1] for row in rows])
    for scene_id in sorted({row[1] for row in rows}):
        apply_drawings(dataset, scene_id)
    return bool(rows)


def _chips_of(dataset: Dataset, listed_in: str, scene_id: int | None = None) -> list[tuple[int, int, str]]:
    """The id, scene and file of each chip that a list gave, in one scene or in all."""
    query = "SELECT id, scene_id, i.file FROM images i JOIN drawings d ON id = image_id WHERE d.file = :file"
    query += "" if scene_id is None else " AND scene_id = :scene"
    return dataset.db.execute(query, {"file": listed_in, "scene": scene_id}).fetchall()


def _name(box: np.ndarray) -> str:
    """By the tree's middle, so that a corrected list changes the same chip."""
    x, y = boxes.centres(box).round(3).round().astype(int)
    return f"_tree_{x}_{y}.jpg"


def _surroundings(box: np.ndarray, unvisited: np.ndarray) -> np.ndarray:
    for margin in _MARGINS:
        around = box + np.outer((-margin, margin), boxes.sides(box)).ravel()
        if (boxes.shared_areas(around[None], unvisited) < MIN_VISIBLE * boxes.areas(unvisited)).all():
            break
    return around


def _cut(dataset: Dataset, tile: Sample, around: np.ndarray) -> tuple[int, np.ndarray, tuple[float, float]]:
    """The chip's image id, its window as a box of source pixels, and source pixels per chip pixel."""
    size, origin = np.array([tile.width, tile.height]), np.array(tile.window[:2])
    scale = (tile.window[2] / tile.width, tile.window[3] / tile.height)
    start, end = (around.reshape(2, 2) - origin) / scale
    start = np.clip(np.floor(start), 0, np.maximum(size - _LEAST_SIDE, 0)).astype(int)
    end = np.minimum(np.maximum(np.ceil(end), start + _LEAST_SIDE), size).astype(int)
    window = (np.array([start, end]) * scale + origin).ravel().round(6)
    file = tile.file.removesuffix(".jpg") + _name(around)
    row = (*(end - start).tolist(), *window[:2].tolist(), *boxes.sides(window).tolist())
    earlier = dataset.db.execute(
        "SELECT id, width, height, x, y, window_width, window_height FROM images WHERE file = ?", (file,)
    ).fetchone()
    path = dataset.root / "images" / file
    if earlier and earlier[1:] == row and path.exists():
        return earlier[0], window, scale
    write_atomically(path, encode_jpeg(read_jpeg(tile.path)[start[1] : end[1], start[0] : end[0]]))
    dataset.db.execute("DELETE FROM images WHERE file = ?", (file,))
    # It takes its tile's footprint and split, so it is kept apart from whatever that tile is.
    dataset.db.execute(
        "INSERT INTO images (scene_id, file, width, height, x, y, window_width, window_height, footprint, checked, "
        "split) SELECT scene_id, ?, ?, ?, ?, ?, ?, ?, footprint, 0, CASE split WHEN 'train' THEN split END "
        "FROM images WHERE id = ?",
        (file, *row, tile.id),
    )
    (image_id,) = dataset.db.execute("SELECT last_insert_rowid()").fetchone()
    dataset.db.execute("INSERT INTO chips VALUES (?)", (image_id,))
    return image_id, window, scale
