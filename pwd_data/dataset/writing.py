"""Putting scenes into the store and taking them out."""

import contextlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import orjson

from pwd_data.dataset.names import name_ids
from pwd_data.files import sidecar_of
from pwd_data.formats.offers import is_sealed_file
from pwd_data.imagery import Georeference, Rendering
from pwd_data.labels import Box, Label, LeftOut, Ring

if TYPE_CHECKING:
    from pwd_data.dataset.store import Dataset

log = logging.getLogger(__name__)


class BoxEntry(NamedTuple):
    """A label as one image shows it."""

    label: int  # index into the scene's labels
    box: Box
    visible: float = 1.0
    polygons: Sequence[Ring] = ()


@dataclass
class ImageEntry:
    file: str
    width: int
    height: int
    window: tuple[float, float, float, float]
    checked: bool
    boxes: list[BoxEntry] = field(default_factory=list)
    footprint: np.ndarray | None = None


@dataclass
class SceneEntry:
    """A scene as it is to be stored. schema.sql explains the fields."""

    source: str
    kind: str
    folder: str
    width: int
    height: int
    platform: str
    gsd: float | None = None
    rendering: Rendering = field(default_factory=Rendering)
    georeference: Georeference | None = None
    place: str | None = None
    accuracy: float | None = None
    given_split: str | None = None
    label_file: str | None = None
    digest: str | None = None
    pixels_version: str | None = None
    images: list[ImageEntry] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)


_SCENE_COLUMNS = (
    *("source", "kind", "folder", "width", "height", "platform", "gsd", "rendering", "georeference", "place"),
    *("accuracy", "given_split", "label_file", "digest", "pixels_version"),
)
_IMAGE_COLUMNS = (
    *("file", "scene_id", "width", "height", "x", "y", "window_width", "window_height", "footprint", "checked"),
)


def _upsert(table: str, columns: Sequence[str], *also: str) -> str:
    updates = ", ".join([*(f"{column} = excluded.{column}" for column in columns[1:]), *also])
    return (
        f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))}) "
        f"ON CONFLICT ({columns[0]}) DO UPDATE SET {updates}"
    )


_SAME_GROUND = " AND ".join(f"{column} IS excluded.{column}" for column in _IMAGE_COLUMNS[4:-1])
_PUT_SCENE = _upsert("scenes", _SCENE_COLUMNS, "labels_version = NULL")
_PUT_IMAGE = _upsert(
    "images", _IMAGE_COLUMNS, f"split = CASE WHEN {_SAME_GROUND} AND checked >= excluded.checked THEN split END"
)


def _json(value: object) -> str | None:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode() if value else None


def put_scene(dataset: "Dataset", scene: SceneEntry) -> int:
    """Add a scene, or replace the one with the same source.

    An image that stays keeps its id. It keeps its split too, unless its ground changed or it has just become checked.
    """
    db = dataset.db
    given_before = db.execute("SELECT given_split FROM scenes WHERE source = ?", (scene.source,)).fetchone()
    values = vars(scene) | {"rendering": _json(scene.rendering), "georeference": _json(scene.georeference)}
    db.execute(_PUT_SCENE, [values[column] for column in _SCENE_COLUMNS])
    # Not RETURNING: the SQLite of long-lived Linux servers lacks it.
    (scene_id,) = db.execute("SELECT id FROM scenes WHERE source = ?", (scene.source,)).fetchone()
    staying = {image.file for image in scene.images}
    old = db.execute("SELECT id, file FROM images WHERE scene_id = ?", (scene_id,)).fetchall()
    db.executemany("DELETE FROM images WHERE id = ?", [(key,) for key, file in old if file not in staying])
    db.execute("DELETE FROM source_labels WHERE scene_id = ?", (scene_id,))
    shown = {}
    for image in scene.images:
        footprint = None if image.footprint is None else image.footprint.astype("<f8").tobytes()
        row = (image.file, scene_id, image.width, image.height, *image.window, footprint, image.checked)
        db.execute(_PUT_IMAGE, row)
        shown[db.execute("SELECT id FROM images WHERE file = ?", (image.file,)).fetchone()[0]] = image.boxes
    put_labels(dataset, scene_id, scene.labels, scene.left_out, shown)
    if scene.given_split:
        # `pwd-data split` may have overruled the source since; only news from the source overrules that in turn.
        only_new = " AND split IS NULL" if given_before == (scene.given_split,) else ""
        db.execute(f"UPDATE images SET split = ? WHERE scene_id = ?{only_new}", (scene.given_split, scene_id))
    return scene_id


def put_labels(
    dataset: "Dataset",
    scene_id: int,
    labels: Sequence[Label],
    left_out: Sequence[LeftOut],
    shown: Mapping[int, Sequence[BoxEntry]],
) -> None:
    """Replace a scene's labels. `shown` has the boxes of each of its images, by id."""
    db = dataset.db
    db.execute("DELETE FROM left_out WHERE scene_id = ?", (scene_id,))
    db.execute("DELETE FROM labels WHERE scene_id = ?", (scene_id,))
    db.execute("UPDATE images SET caption = NULL WHERE scene_id = ? AND caption IS NOT NULL", (scene_id,))
    db.executemany("UPDATE ingredients SET image_id = NULL WHERE image_id = ?", zip(shown, strict=True))

    ids = name_ids(db, [label.name for label in labels])
    (first,) = db.execute("SELECT coalesce(max(id), 0) + 1 FROM labels").fetchone()
    db.executemany(
        "INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)",
        [
            (first + index, scene_id, ids[label.name], *map(float, label.box), _json(label.polygons), label.stage)
            for index, label in enumerate(labels)
        ],
    )
    db.executemany("INSERT INTO left_out VALUES (?, ?, ?)", [(scene_id, *label) for label in left_out])
    db.executemany(
        "INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [
            (image_id, first + entry.label, *map(float, entry.box), entry.visible, _json(entry.polygons))
            for image_id, entries in shown.items()
            for entry in entries
        ],
    )


def drop_stale_mosaics(dataset: "Dataset") -> None:
    """Remove mosaics that show an image which has changed or is no longer in train."""
    dropped = dataset.db.execute(
        "DELETE FROM scenes WHERE id IN (SELECT mosaic_id FROM ingredients LEFT JOIN images i ON i.id = image_id "
        "WHERE i.split IS NOT 'train')"
    ).rowcount
    if dropped:
        log.info("Removed %d mosaics whose images changed or left train; `pwd-data expand` makes new ones.", dropped)


def sweep_files(dataset: "Dataset") -> None:
    """Delete the files of images that left the store. Anything that a person saved beside them stays."""
    gone = dataset.db.execute("SELECT file FROM discarded WHERE file NOT IN (SELECT file FROM images)").fetchall()
    folders = set()
    for (file,) in gone:
        image = dataset.root / "images" / file
        label = (dataset.root / "labels" / file).with_suffix(".txt")
        for path in (image, sidecar_of(image), label):
            path.unlink(missing_ok=True)
        if is_sealed_file(offer := image.with_suffix(".json")):
            offer.unlink()
        folders |= {image.parent, label.parent}
    for folder in folders:
        with contextlib.suppress(OSError):  # it is not empty
            folder.rmdir()
    dataset.db.execute("DELETE FROM discarded WHERE file IS NOT NULL")
