"""Putting scenes and their labels into the store."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import orjson

from pwd_data.dataset.cache import forget_images
from pwd_data.dataset.entries import BoxEntry, ImageEntry, SceneEntry
from pwd_data.dataset.names import name_ids
from pwd_data.dataset.store import Dataset
from pwd_data.labels import Label, LeftOut

log = logging.getLogger(__name__)

_SCENE_COLUMNS = (
    *("source", "kind", "folder", "width", "height", "platform", "gsd", "rendering", "georeference", "place"),
    *("accuracy", "given_split", "label_file", "digest", "pixels_version"),
)
_IMAGE_COLUMNS = (
    *("file", "scene_id", "width", "height", "x", "y", "window_width", "window_height", "footprint", "checked"),
)


def _upsert(table: str, columns: Sequence[str], cleared: str, unless: str = "0") -> str:
    """The first column is the key. A replaced row loses `cleared`, and a new one takes it as the last value."""
    updates = ", ".join(f"{column} = excluded.{column}" for column in columns[1:])
    return (
        f"INSERT INTO {table} ({', '.join(columns)}, {cleared}) VALUES ({'?, ' * len(columns)}?) "
        f"ON CONFLICT ({columns[0]}) DO UPDATE SET {updates}, {cleared} = CASE WHEN {unless} THEN {cleared} END"
    )


_SAME_GROUND = " AND ".join(f"{column} IS excluded.{column}" for column in _IMAGE_COLUMNS[4:-1])
_PUT_SCENE = _upsert("scenes", _SCENE_COLUMNS, "labels_version")
_PUT_IMAGE = _upsert("images", _IMAGE_COLUMNS, "split", unless=f"{_SAME_GROUND} AND checked >= excluded.checked")


class _Labelling(NamedTuple):
    scene_id: int
    labels: Sequence[Label]
    left_out: Sequence[LeftOut]
    shown: Mapping[int, Sequence[BoxEntry]]  # by image id


def _json(value: object) -> str | None:
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode() if value else None


def put_scene(dataset: Dataset, scene: SceneEntry) -> int:
    return put_scenes(dataset, [scene])[0]


def put_scenes(dataset: Dataset, scenes: Sequence[SceneEntry]) -> list[int]:
    """Add scenes of different sources, each in place of an earlier one of its source. Returns their ids.

    An image that stays keeps its id. It keeps its split too, unless its ground changed or it has just become checked.
    """
    db, replaced = dataset.db, []
    ids: list = []
    for scene in scenes:
        earlier = db.execute("SELECT id, given_split FROM scenes WHERE source = ?", (scene.source,)).fetchone()
        values = vars(scene) | {"rendering": _json(scene.rendering), "georeference": _json(scene.georeference)}
        added = db.execute(_PUT_SCENE, [*map(values.get, _SCENE_COLUMNS), None]).lastrowid
        ids.append(earlier[0] if earlier else added)
        if earlier:
            staying = {image.file for image in scene.images}
            old = db.execute("SELECT id, file FROM images WHERE scene_id = ?", earlier[:1]).fetchall()
            db.executemany("DELETE FROM images WHERE id = ?", [(key,) for key, file in old if file not in staying])
            db.execute("DELETE FROM source_labels WHERE scene_id = ?", earlier[:1])
            _drop_labels(dataset, earlier[0])
            replaced.append((scene.given_split, *earlier))
    labellings = [
        _Labelling(key, scene.labels, scene.left_out, _put_images(dataset, key, scene.images, scene.given_split))
        for key, scene in zip(ids, scenes, strict=True)
    ]
    _add_labels(dataset, labellings)
    # `pwd-data split` may have overruled the source since; only news from the source overrules that in turn.
    db.executemany(
        "UPDATE images SET split = ? WHERE scene_id = ? AND (split IS NULL OR ?)",
        [(given, key, given != given_before) for given, key, given_before in replaced if given],
    )
    return ids


def add_images(dataset: Dataset, scene_id: int, images: Sequence[ImageEntry]) -> None:
    """Add new images to a stored scene. Their boxes count its labels in the order in which they were stored."""
    labels = dataset.db.execute("SELECT id FROM labels WHERE scene_id = ? ORDER BY id", (scene_id,)).fetchall()
    (given,) = dataset.db.execute("SELECT given_split FROM scenes WHERE id = ?", (scene_id,)).fetchone()
    _add_boxes(dataset, [([key for (key,) in labels], _put_images(dataset, scene_id, images, given))])


def put_labels(
    dataset: Dataset,
    scene_id: int,
    labels: Sequence[Label],
    left_out: Sequence[LeftOut],
    shown: Mapping[int, Sequence[BoxEntry]],
) -> None:
    """Replace a scene's labels. `shown` has the boxes of each of its images, by id."""
    _drop_labels(dataset, scene_id)
    _add_labels(dataset, [_Labelling(scene_id, labels, left_out, shown)])


def drop_stale_mosaics(dataset: Dataset) -> None:
    """Remove mosaics that show an image which has changed or is no longer in train."""
    dropped = dataset.db.execute(
        "DELETE FROM scenes WHERE id IN (SELECT mosaic_id FROM ingredients LEFT JOIN images i ON i.id = image_id "
        "WHERE i.split IS NOT 'train')"
    ).rowcount
    if dropped:
        log.info("Removed %d mosaics whose images changed or left train; `pwd-data expand` makes new ones.", dropped)


def _put_images(
    dataset: Dataset, scene_id: int, images: Iterable[ImageEntry], split: str | None
) -> dict[int, list[BoxEntry]]:
    shown = {}
    for image in images:
        footprint = None if image.footprint is None else image.footprint.astype("<f8").tobytes()
        row = (image.file, scene_id, image.width, image.height, *image.window, footprint, image.checked, split)
        dataset.db.execute(_PUT_IMAGE, row)
        # Not RETURNING: the SQLite of long-lived Linux servers lacks it.
        shown[dataset.db.execute("SELECT id FROM images WHERE file = ?", row[:1]).fetchone()[0]] = image.boxes
    return shown


def _drop_labels(dataset: Dataset, scene_id: int) -> None:
    """With them go the captions and mosaics that were made from them."""
    db, its_images = dataset.db, "SELECT id FROM images WHERE scene_id = ?"
    db.execute("DELETE FROM left_out WHERE scene_id = ?", (scene_id,))
    db.execute("DELETE FROM labels WHERE scene_id = ?", (scene_id,))
    db.execute("UPDATE images SET caption = NULL WHERE scene_id = ? AND caption IS NOT NULL", (scene_id,))
    db.execute(f"UPDATE ingredients SET image_id = NULL WHERE image_id IN ({its_images})", (scene_id,))
    forget_images(db, [key for (key,) in db.execute(its_images, (scene_id,))])


def _add_labels(dataset: Dataset, labellings: Sequence[_Labelling]) -> None:
    db = dataset.db
    names = name_ids(db, [label.name for each in labellings for label in each.labels])
    (first,) = db.execute("SELECT coalesce(max(id), 0) + 1 FROM labels").fetchone()
    rows: list[tuple] = []
    shown = []
    for scene_id, labels, _, by_image in labellings:
        ids = range(first + len(rows), first + len(rows) + len(labels))
        shown.append((ids, by_image))
        rows += [
            (key, scene_id, names[name], *map(float, box), _json(polygons), stage)
            for key, (name, box, polygons, stage) in zip(ids, labels, strict=True)
        ]
    db.executemany("INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL)", rows)
    left_out = [(each.scene_id, *label) for each in labellings for label in each.left_out]
    db.executemany("INSERT INTO left_out VALUES (?, ?, ?)", left_out)
    _add_boxes(dataset, shown)


def _add_boxes(dataset: Dataset, scenes: Iterable[tuple[Sequence[int], Mapping[int, Sequence[BoxEntry]]]]) -> None:
    """Takes each scene's label ids, and its boxes by image id."""
    rows = [
        (image_id, label_ids[label], *map(float, box), visible, _json(polygons))
        for label_ids, shown in scenes
        for image_id, entries in shown.items()
        for label, box, visible, polygons in entries
    ]
    dataset.db.executemany("INSERT INTO boxes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)
