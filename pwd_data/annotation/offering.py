"""Putting images before a person: the queue, and LabelMe files with existing boxes and a model's pre-labels."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import orjson

from pwd_data import boxes
from pwd_data.annotation.beside import saved_files
from pwd_data.dataset import Dataset, Sample
from pwd_data.files import write_atomically
from pwd_data.formats import labelme, offers
from pwd_data.labels import Box

CHECKED_FLAG = "checked"  # ticking it makes labelme save an image that needs no other change
_ALREADY_THERE_IOU = 0.3


class Proposal(NamedTuple):
    name: str | None  # of a pre-label; None for a doubt about the label at `box`
    box: Box
    note: str


def offer(dataset: Dataset, proposed: Sequence[tuple[Sample, Sequence[Proposal]]]) -> None:
    """Queue images, and write each one's offer beside it unless a person's file is there."""
    db, class_names = dataset.db, dataset.class_names()
    saved = saved_files([sample.path for sample, _ in proposed])
    for sample, proposals in proposed:
        db.execute("INSERT OR IGNORE INTO queue VALUES (?)", (sample.id,))
        db.execute("DELETE FROM proposals WHERE image_id = ? AND NOT answered", (sample.id,))
        rows = [(sample.id, name, *map(float, box), note) for name, box, note in proposals]
        db.executemany("INSERT INTO proposals VALUES (?, ?, ?, ?, ?, ?, ?, 0)", rows)
        if sample.path not in saved:
            write_atomically(sample.path.with_suffix(".json"), offer_json(dataset, sample, class_names))


def offer_json(dataset: Dataset, sample: Sample, class_names: Sequence[str]) -> bytes:
    document = orjson.loads(labelme.label_json(sample, class_names))
    shapes = document["shapes"]
    existing = boxes.as_boxes([_bounds(shape) for shape in shapes])
    waiting = "SELECT name, note, xmin, ymin, xmax, ymax FROM proposals WHERE image_id = ? AND NOT answered"
    for name, note, *box in dataset.db.execute(waiting, (sample.id,)):
        overlap = boxes.iou(boxes.as_boxes(box), existing)[0]
        if (overlap >= _ALREADY_THERE_IOU).any():
            if name is None:
                shapes[overlap.argmax()]["description"] = note
        elif name is not None:
            points = [[round(value, 1) for value in corner] for corner in (box[:2], box[2:])]
            shape: dict = {"label": name, "points": points, "group_id": None, "shape_type": "rectangle", "flags": {}}
            shapes.append(shape | {"description": note})
    return offers.sealed(document | {"imagePath": sample.path.name, "flags": {CHECKED_FLAG: False}})


def _bounds(shape: Mapping) -> Box:
    across, down = zip(*shape["points"], strict=True)
    return min(across), min(down), max(across), max(down)


def queued(dataset: Dataset) -> set[int]:
    return {image_id for (image_id,) in dataset.db.execute("SELECT image_id FROM queue")}


def withdraw_offers(dataset: Dataset, checked: bool) -> None:
    """Take the checked or the unchecked images out of the queue, with the offers that nobody has touched."""
    query = "SELECT id, file FROM queue JOIN images ON id = image_id WHERE checked = ?"
    for image_id, file in dataset.db.execute(query, (checked,)).fetchall():
        beside = (dataset.root / "images" / file).with_suffix(".json")
        # If a person has saved over it, its proposals are still needed to tell what they deleted.
        if offers.is_sealed_file(beside) or not beside.exists() or _is_drawn(dataset, image_id):
            dataset.db.execute("DELETE FROM proposals WHERE image_id = ? AND NOT answered", (image_id,))
            dataset.db.execute("DELETE FROM queue WHERE image_id = ?", (image_id,))
        if offers.is_sealed_file(beside):
            beside.unlink()


def _is_drawn(dataset: Dataset, image_id: int) -> bool:
    return bool(dataset.db.execute("SELECT 1 FROM drawings WHERE image_id = ?", (image_id,)).fetchone())
