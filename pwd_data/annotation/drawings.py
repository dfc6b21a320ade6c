"""Keeping what people saved, and working a scene's labels out again from all of it."""

import sqlite3
from collections.abc import Sequence

import numpy as np
import orjson

from pwd_data import boxes
from pwd_data.annotation.merging import Sheet, merge_sheets
from pwd_data.annotation.verdicts import VISITS, with_verdicts
from pwd_data.clipping import share_labels
from pwd_data.dataset import Dataset
from pwd_data.dataset.entries import BoxEntry
from pwd_data.dataset.names import background_test
from pwd_data.dataset.writing import put_labels
from pwd_data.labels import Label, LeftOut
from pwd_data.stages import REJECTED

_STILL_THERE_IOU = 0.2  # a proposal that a person's shape overlaps this much was corrected, not rejected


def store_drawing(
    db: sqlite3.Connection,
    image_id: int,
    file: str,
    labels: Sequence[Label],
    left_out: Sequence[LeftOut],
    saw_existing: bool = True,
) -> bool:
    """Returns whether that is news. Call `apply_drawings` for the image's scene afterwards."""
    content = _pack(labels, left_out)
    earlier = db.execute("SELECT content FROM drawings WHERE image_id = ?", (image_id,)).fetchone()
    if earlier == (content,):
        return False
    db.execute(
        "REPLACE INTO drawings VALUES (?, (SELECT coalesce(max(sequence), 0) + 1 FROM drawings), ?, ?, ?)",
        (image_id, file, saw_existing, content),
    )
    answer(db, image_id)
    return True


def answer(db: sqlite3.Connection, image_id: int) -> None:
    """A person has saved this image, and so has dealt with what was proposed for it."""
    db.execute("UPDATE proposals SET answered = 1 WHERE image_id = ?", (image_id,))
    db.execute("DELETE FROM queue WHERE image_id = ?", (image_id,))


def apply_drawings(dataset: Dataset, scene_id: int) -> None:
    """An image with a drawing gets exactly what was drawn on it; the others get their share of the merged trees.

    Crews' verdicts count only on train's ground: a model chose those trees, so val and test would drift towards it.
    """
    db = dataset.db
    drawn = db.execute(
        f"SELECT image_id, content, saw_existing, image_id IN ({VISITS}), split "
        "FROM drawings JOIN images i ON i.id = image_id WHERE scene_id = ? ORDER BY sequence",
        (scene_id,),
    ).fetchall()
    if not drawn and not db.execute("SELECT 1 FROM source_labels WHERE scene_id = ?", (scene_id,)).fetchone():
        return
    rows = db.execute(
        "SELECT id, x, y, x + window_width, y + window_height, 1.0 * window_width / width, "
        "1.0 * window_height / height FROM images WHERE scene_id = ?",
        (scene_id,),
    ).fetchall()
    windows, scale = {row[0]: np.array(row[1:5], float) for row in rows}, rows[0][5:]
    own, left_out, checked = _source_labels(db, scene_id)
    inherited = dict(zip(windows, share_labels(own, np.array(list(windows.values())), scale), strict=True))
    shapes, verdicts = {}, []
    for image_id, content, saw_existing, is_visit, split in drawn:
        labels, unusable = _unpack(content)
        checked.add(image_id)
        if is_visit:
            verdicts += [_to_scene(label, windows[image_id], scale) for label in labels if split == "train"]
            continue
        existing = [own[box.label]._replace(box=box.box, polygons=tuple(box.polygons)) for box in inherited[image_id]]
        if labels and not saw_existing and not _any_alike(labels, existing):
            labels += existing  # an editor opened on the folder shows no boxes, so these were meant as additions
        shapes[image_id] = labels + _rejected(db, image_id, labels)
        left_out += unusable
    sheets = [Sheet(windows[key], [_to_scene(s, windows[key], scale) for s in shapes[key]]) for key in shapes]
    merged = merge_sheets(own, sheets)
    left_out += [LeftOut(label.name, "not on the tile as a person saved it") for label in merged.deleted]
    merged.trees = with_verdicts(merged.trees, verdicts, background_test(db))

    shown = dict(zip(windows, share_labels(merged.trees, np.array(list(windows.values())), scale), strict=True))
    for image_id, trees in zip(shapes, merged.tree_of, strict=True):
        whole = boxes.as_boxes([merged.trees[tree].box for tree in trees])
        visible = (boxes.areas(boxes.clip(whole, windows[image_id])) / boxes.areas(whole)).tolist()
        parts = zip(trees, shapes[image_id], visible, strict=True)
        shown[image_id] = [BoxEntry(tree, shape.box, share, shape.polygons) for tree, shape, share in parts]
    db.executemany("UPDATE images SET checked = ? WHERE id = ?", [(k in checked, k) for k in windows])
    put_labels(dataset, scene_id, merged.trees, left_out, shown)


def _any_alike(these: Sequence[Label], those: Sequence[Label]) -> bool:
    outlines = (boxes.as_boxes([label.box for label in labels]) for labels in (these, those))
    return bool((boxes.iou(*outlines) >= _STILL_THERE_IOU).any())


def _rejected(db: sqlite3.Connection, image_id: int, drawn: list[Label]) -> list[Label]:
    """Hard negatives: what a model proposed and a person did not keep."""
    taken = [label.box for label in drawn]
    query = "SELECT xmin, ymin, xmax, ymax FROM proposals WHERE image_id = ? AND answered AND name IS NOT NULL"
    for box in db.execute(query, (image_id,)):
        if not (boxes.iou(boxes.as_boxes(box), boxes.as_boxes(taken)) >= _STILL_THERE_IOU).any():
            taken.append(box)
    return [Label(REJECTED, box) for box in taken[len(drawn) :]]


def _to_scene(label: Label, window: np.ndarray, scale: tuple[float, float]) -> Label:
    def moved(points: Sequence) -> list:
        return (np.reshape(points, (-1, 2)) * scale + window[:2]).tolist()

    (left, top), (right, bottom) = moved(label.box)
    rings = tuple(tuple(map(tuple, moved(ring))) for ring in label.polygons)
    return label._replace(box=(left, top, right, bottom), polygons=rings)


def _source_labels(db: sqlite3.Connection, scene_id: int) -> tuple[list[Label], list[LeftOut], set[int]]:
    """What the scene had, and which of its images were checked, before any drawing."""
    if row := db.execute("SELECT content, checked FROM source_labels WHERE scene_id = ?", (scene_id,)).fetchone():
        return *_unpack(row[0]), set(orjson.loads(row[1]))
    checked = [key for (key,) in db.execute("SELECT id FROM images WHERE scene_id = ? AND checked", (scene_id,))]
    rows = db.execute(
        "SELECT n.label, xmin, ymin, xmax, ymax, polygons, l.stage FROM labels l JOIN names n ON n.id = name_id "
        "WHERE scene_id = ? ORDER BY l.id",
        (scene_id,),
    )
    labels = [Label(row[0], row[1:5], orjson.loads(row[5] or "[]"), row[6]) for row in rows]
    left_out = [
        LeftOut(*row) for row in db.execute("SELECT name, reason FROM left_out WHERE scene_id = ?", (scene_id,))
    ]
    db.execute("INSERT INTO source_labels VALUES (?, ?, ?)", (scene_id, _pack(labels, left_out), str(checked)))
    return labels, left_out, set(checked)


def _pack(labels: Sequence[Label], left_out: Sequence[LeftOut]) -> str:
    content = {"labels": [label._asdict() for label in labels], "left_out": [each._asdict() for each in left_out]}
    return orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY).decode()


def _unpack(text: str) -> tuple[list[Label], list[LeftOut]]:
    content = orjson.loads(text)
    return [Label(**label) for label in content["labels"]], [LeftOut(**each) for each in content["left_out"]]
