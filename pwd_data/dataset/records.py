"""What is read from the store."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np
import orjson

from pwd_data.imagery import Georeference, Rendering
from pwd_data.labels import Ring

SPLITS = ("train", "val", "test")
BORDER = "border"  # shares ground with two splits, so it is in none


@dataclass(frozen=True)
class SceneRecord:
    id: int
    source: str
    kind: str  # tiled, whole or mosaic
    folder: str
    width: int
    height: int
    platform: str
    gsd: float | None  # metres per pixel of its images
    rendering: Rendering
    georeference: Georeference | None  # of the source's pixels
    place: str | None  # what footprints are in: "earth" (longitude, latitude), "grid" (no CRS) or None
    label_file: str | None


@dataclass(frozen=True)
class Sample:
    """One image with its targets as parallel sequences, in its own pixels."""

    id: int
    file: str  # relative to images/
    path: Path
    width: int
    height: int
    split: str | None
    checked: bool
    scene_id: int
    source: str
    window: tuple[float, float, float, float]  # x, y, width, height in the source's upright pixels
    footprint: np.ndarray | None  # (4, 2) corners, clockwise from the top left pixel
    ground: str  # equal for images that are not independent: one scene, or one --group-by group
    platform: str
    gsd: float | None
    is_mosaic: bool
    caption: str | None
    boxes: np.ndarray  # (n, 4)
    classes: np.ndarray  # (n,)
    label_ids: tuple[int, ...]  # equal where two tiles show one tree
    visible: tuple[float, ...]  # the share of the tree's box that lies in this image
    stages: tuple[str | None, ...]
    estimated: tuple[bool, ...]  # whether the stage was estimated from pixels
    texts: tuple[str | None, ...]
    polygons: tuple[Sequence[Ring], ...]
    confusers: np.ndarray  # (m, 4) boxes whose label is background
    confuser_names: tuple[str, ...]


def read_scenes(db: sqlite3.Connection) -> list[SceneRecord]:
    def fields(text: str) -> dict:
        return {key: tuple(value) if isinstance(value, list) else value for key, value in orjson.loads(text).items()}

    rows = db.execute(
        "SELECT id, source, kind, folder, width, height, platform, gsd, rendering, georeference, place, label_file "
        "FROM scenes ORDER BY id"
    )
    return [
        SceneRecord(*row[:8], Rendering(**fields(row[8])), row[9] and Georeference(**fields(row[9])), *row[10:])  # type: ignore[call-arg]
        for row in rows
    ]


def read_samples(db: sqlite3.Connection, root: Path, condition: str, values: Sequence[object]) -> Iterator[Sample]:
    """The images `i` that meet a SQL condition, by id."""
    images = db.execute(
        "SELECT i.id, i.file, i.width, i.height, i.split, i.checked, s.id, s.source, i.x, i.y, i.window_width, "
        "i.window_height, i.footprint, coalesce(s.ground, s.source), s.platform, s.gsd, s.kind, i.caption "
        f"FROM images i JOIN scenes s ON s.id = i.scene_id WHERE {condition} ORDER BY i.id",
        values,
    )
    boxes = db.execute(
        "SELECT b.image_id, b.xmin, b.ymin, b.xmax, b.ymax, n.class_id, n.label, l.id, b.visible, "
        "coalesce(l.stage, n.stage), l.estimated_stage, t.text, b.polygons "
        "FROM images i CROSS JOIN boxes b ON b.image_id = i.id JOIN labels l ON l.id = b.label_id "
        "JOIN names n ON n.id = l.name_id LEFT JOIN texts t ON t.id = l.text_id "
        f"WHERE {condition} ORDER BY i.id, b.label_id",
        values,
    )
    groups = groupby(boxes, key=itemgetter(0))
    upcoming = next(groups, None)
    folder = root / "images"
    for image in images:
        rows = []
        if upcoming and upcoming[0] == image[0]:
            rows = list(upcoming[1])
            upcoming = next(groups, None)
        yield _sample(folder, image, rows)


def _sample(folder: Path, image: tuple, rows: list[tuple]) -> Sample:
    image_id, file, width, height, split, checked, scene_id, source = image[:8]
    footprint, ground, platform, gsd, kind, caption = image[12:]
    targets = [row for row in rows if row[5] is not None]
    confusers = [row for row in rows if row[5] is None]
    classes, _, label_ids, visible, stated, guessed, texts, polygons = (
        list(zip(*targets, strict=True))[5:] if targets else [()] * 8
    )
    return Sample(
        id=image_id,
        file=file,
        path=folder / file,
        width=width,
        height=height,
        split=split,
        checked=bool(checked),
        scene_id=scene_id,
        source=source,
        window=image[8:12],
        footprint=np.frombuffer(footprint, "<f8").reshape(4, 2) if footprint else None,
        ground=ground,
        platform=platform,
        gsd=gsd,
        is_mosaic=kind == "mosaic",
        caption=caption,
        boxes=np.array([row[1:5] for row in targets], float).reshape(-1, 4),
        classes=np.array(classes, np.int64),
        label_ids=label_ids,
        visible=visible,
        stages=tuple(given or guess for given, guess in zip(stated, guessed, strict=True)),
        estimated=tuple(not given and bool(guess) for given, guess in zip(stated, guessed, strict=True)),
        texts=texts,
        polygons=tuple(orjson.loads(text) if text else () for text in polygons),
        confusers=np.array([row[1:5] for row in confusers], float).reshape(-1, 4),
        confuser_names=tuple(row[6] for row in confusers),
    )
