"""The listed images of one block with their targets, in the form that the YOLO and COCO writers take."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pwd_data.dataset import cache
from pwd_data.dataset.arrays import block_boxes
from pwd_data.dataset.records import SPLITS
from pwd_data.dataset.store import Dataset


class ListedImage(NamedTuple):
    id: int
    file: str
    width: int
    height: int
    source: str
    x: float
    y: float
    window_width: float
    window_height: float
    platform: str
    gsd: float | None
    caption: str | None
    split: str


@dataclass(frozen=True)
class Listing:
    """Some images of one split."""

    images: list[ListedImage]
    boxes: np.ndarray  # their targets by image, with the fields that arrays.py gives
    owners: np.ndarray  # for each box, an index into `images`
    polygons: dict[tuple[int, int], str]  # JSON, by image and label id
    texts: dict[int, str]


def read_listings(dataset: Dataset, block: int) -> Iterator[Listing]:
    """One for each of SPLITS."""
    db, ids = dataset.db, cache.id_range(block)
    rows = db.execute(
        "SELECT i.id, i.file, i.width, i.height, s.source, i.x, i.y, i.window_width, i.window_height, s.platform, "
        "s.gsd, i.caption, i.split FROM listed i CROSS JOIN scenes s ON s.id = i.scene_id "
        "WHERE i.id BETWEEN ? AND ? ORDER BY i.id",
        ids,
    )
    listed, boxes = list(map(ListedImage._make, rows)), block_boxes(dataset, block)
    polygons = {}
    if boxes["outlined"].any():
        query = "SELECT image_id, label_id, polygons FROM boxes WHERE image_id BETWEEN ? AND ? AND polygons NOT NULL"
        polygons = {(image, label): rings for image, label, rings in db.execute(query, ids)}
    texts = dict(db.execute("SELECT id, text FROM texts"))
    for split in SPLITS:
        images = [image for image in listed if image.split == split]
        image_ids = np.array([image.id for image in images], np.int64)
        targets = boxes[np.isin(boxes["image"], image_ids) & (boxes["class_id"] >= 0)]
        yield Listing(images, targets, np.searchsorted(image_ids, targets["image"]), polygons, texts)
