"""All images and boxes of a dataset as NumPy tables, for work that would take too long row by row."""

import numpy as np

from pwd_data.dataset import cache
from pwd_data.dataset.records import BORDER, SPLITS
from pwd_data.dataset.store import Dataset
from pwd_data.stages import STAGES

UNSTAGED = len(STAGES)  # in place of an index into STAGES
SPLIT_CODES = (*SPLITS, BORDER, None)

# Stores hold this layout, so another one needs another kind of cache row.
_KIND = "boxes"
_BOX_FIELDS = [
    ("image", "<i8"),
    ("label", "<i8"),
    ("class_id", "<i4"),  # -1 for background
    ("text", "<i4"),  # its id, or 0
    ("stage", "i1"),  # stated, or else estimated
    ("estimated", "?"),
    ("outlined", "?"),  # it has polygons
    ("visible", "<f8"),
]
_BOX = np.dtype([*_BOX_FIELDS, ("box", "<f8", 4)])
_FLAT_BOX = np.dtype([*_BOX_FIELDS, *((edge, "<f8") for edge in ("xmin", "ymin", "xmax", "ymax"))])
_BOXES = """SELECT b.image_id, b.label_id, coalesce(n.class_id, -1), coalesce(l.text_id, 0),
        CASE coalesce(l.stage, n.stage, l.estimated_stage) WHEN ? THEN 0 WHEN ? THEN 1 WHEN ? THEN 2 ELSE 3 END,
        coalesce(l.stage, n.stage) IS NULL AND l.estimated_stage IS NOT NULL,
        b.polygons IS NOT NULL, b.visible, b.xmin, b.ymin, b.xmax, b.ymax
    FROM boxes b CROSS JOIN labels l ON l.id = b.label_id CROSS JOIN names n ON n.id = l.name_id
    WHERE b.image_id BETWEEN ? AND ? ORDER BY b.image_id, b.label_id"""

_IMAGE = np.dtype(
    [
        ("id", np.int64),
        ("scene", np.int64),
        ("split", np.int8),  # an index into SPLIT_CODES
        ("checked", bool),
        ("captioned", bool),
        ("mosaic", bool),
        ("gsd", float),  # 0 if unknown
        ("platform", object),
    ]
)
_IMAGES = """SELECT i.id, s.id, CASE i.split WHEN ? THEN 0 WHEN ? THEN 1 WHEN ? THEN 2 WHEN ? THEN 3 ELSE 4 END,
        i.checked, i.caption IS NOT NULL, s.kind = 'mosaic', coalesce(s.gsd, 0), s.platform
    FROM images i CROSS JOIN scenes s ON s.id = i.scene_id ORDER BY i.id"""


def block_boxes(dataset: Dataset, block: int) -> np.ndarray:
    """The boxes of one block, by image and label."""
    content = cache.recall(dataset.db, _KIND, block)
    if content is None:
        content = np.fromiter(dataset.db.execute(_BOXES, (*STAGES, *cache.id_range(block))), _FLAT_BOX).tobytes()
        if dataset.is_writer:
            cache.keep(dataset.db, _KIND, block, content)
    return np.frombuffer(content, _BOX)


class Tables:
    """`images` by id and `boxes` by image, with the fields above. Arrays called `box_…` have a value for each box."""

    def __init__(self, dataset: Dataset) -> None:
        with dataset.unchanging():
            self.images = np.fromiter(dataset.db.execute(_IMAGES, (*SPLITS, BORDER)), _IMAGE)
            parts = [block_boxes(dataset, block).data for block in cache.blocks(dataset.db)]
        self.boxes = np.frombuffer(b"".join(parts), _BOX)
        self.listed = self.images["checked"] & (self.images["split"] < len(SPLITS))
        self.box_image = np.searchsorted(self.images["id"], self.boxes["image"])  # an index into `images`
        self.box_is_target = self.boxes["class_id"] >= 0

    def in_split(self, split: str) -> np.ndarray:
        """Marks the images that the views list in it."""
        return self.listed & (self.images["split"] == SPLITS.index(split))

    def targets_in(self, split: str) -> np.ndarray:
        """(n, 4) boxes."""
        return self.boxes["box"][self.in_split(split)[self.box_image] & self.box_is_target]
