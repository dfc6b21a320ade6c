"""Keeping a dataset's mosaics in its train split."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson

from pwd_data.boxes import SMALL_AREA
from pwd_data.dataset import Dataset
from pwd_data.dataset.entries import BoxEntry, ImageEntry, SceneEntry
from pwd_data.dataset.writing import drop_stale_mosaics, put_scene
from pwd_data.describing.captions import renew_captions
from pwd_data.errors import InputError, log_problems
from pwd_data.expanding.mosaics import MIN_BOX_SIDE, PAPER_SHRINK, Mosaic, is_large_enough, plan_mosaics
from pwd_data.files import write_atomically
from pwd_data.imagery.jpeg import encode_jpeg
from pwd_data.labels import Label, LeftOut
from pwd_data.workers import in_threads

_FOLDER = "mosaics"
_TOO_SMALL = f"under {MIN_BOX_SIDE} px in a mosaic"
_BOXES = """SELECT l.id, l.estimated_stage, l.text_id, n.label, l.stage, b.visible, b.polygons, b.xmin, b.ymin, b.xmax,
    b.ymax FROM boxes b JOIN labels l ON l.id = b.label_id JOIN names n ON n.id = l.name_id WHERE b.image_id = ?
    ORDER BY l.id"""


@dataclass(frozen=True)
class ExpandResult:
    mosaics: int  # now in the dataset
    added: int
    removed: int
    boxes: int  # targets in the mosaics
    small_boxes: int  # of those, under 32² pixels
    dropped_boxes: int  # targets that became too small to keep
    problems: list[InputError]  # images that could not be read


def expand(
    dataset: Path | str = "dataset", *, seed: int = 0, shrink: float = PAPER_SHRINK, remove: bool = False
) -> ExpandResult:
    """Give the train split one STE mosaic for every four of its images with targets, in place of any earlier ones.

    `shrink` scales the finished canvas; the paper halves it. With `remove`, the dataset is left with no mosaics.
    """
    with Dataset.edit(dataset) as store:
        drop_stale_mosaics(store)
        plan = [] if remove else plan_mosaics(store.iter_samples("train"), seed, shrink)
        wanted = {_source(mosaic): mosaic for mosaic in plan}
        present = {source for (source,) in store.db.execute("SELECT source FROM scenes WHERE kind = 'mosaic'")}
        unwanted = present - wanted.keys()
        store.db.executemany("DELETE FROM scenes WHERE source = ?", [(source,) for source in unwanted])
        missing = [m for source, m in wanted.items() if source not in present or not _path(store, m).exists()]
        problems = _add(store, missing)
        renew_captions(store)
        return ExpandResult(
            len(wanted) - len(problems), len(missing) - len(problems), len(unwanted), *_count_boxes(store), problems
        )


def _source(mosaic: Mosaic) -> str:
    return f"mosaic:{mosaic.name}"


def _file(mosaic: Mosaic) -> str:
    return f"{_FOLDER}/{mosaic.name}.jpg"


def _path(store: Dataset, mosaic: Mosaic) -> Path:
    return store.root / "images" / _file(mosaic)


def _add(store: Dataset, mosaics: list[Mosaic]) -> list[InputError]:
    # Noted first, so that the next command sweeps up the pictures if this one is killed.
    store.db.executemany("INSERT OR IGNORE INTO discarded VALUES (?)", [(_file(mosaic),) for mosaic in mosaics])
    store.db.commit()

    def save(mosaic: Mosaic) -> Mosaic | InputError:
        try:
            write_atomically(_path(store, mosaic), encode_jpeg(mosaic.paint()))
        except InputError as error:
            return error
        return mosaic

    problems = []
    for outcome in in_threads(save, mosaics, "Making mosaics"):
        if isinstance(outcome, InputError):
            problems.append(outcome)
        else:
            _put(store, outcome)
            store.save_progress()
    log_problems(problems)
    return problems


def _put(store: Dataset, mosaic: Mosaic) -> None:
    db, size = store.db, (mosaic.width, mosaic.height)
    image = ImageEntry(_file(mosaic), *size, (0, 0, *size), checked=True)
    platform = mosaic.parts[0].sample.platform
    scene = SceneEntry(_source(mosaic), "mosaic", _FOLDER, *size, platform, given_split="train", images=[image])
    originals = []
    for part in mosaic.parts:
        for row in db.execute(_BOXES, (part.sample.id,)):
            name, stage, visible, polygons = row[3:7]
            box = part.move(np.array(row[7:]))
            if not is_large_enough(box):
                scene.left_out.append(LeftOut(name, _TOO_SMALL))
                continue
            label = Label(name, tuple(box), part.move_rings(orjson.loads(polygons or "[]")), stage)
            image.boxes.append(BoxEntry(len(scene.labels), label.box, visible, label.polygons))
            scene.labels.append(label)
            originals.append(row[:3])
    db.execute("DELETE FROM scenes WHERE source = ?", (scene.source,))  # there already if only its picture was lost
    scene_id = put_scene(store, scene)
    db.executemany("INSERT INTO ingredients VALUES (?, ?)", [(scene_id, part.sample.id) for part in mosaic.parts])
    copies = db.execute("SELECT id FROM labels WHERE scene_id = ? ORDER BY id", (scene_id,)).fetchall()
    for (copy_id,), (original_id, estimate, text) in zip(copies, originals, strict=True):
        db.execute("INSERT INTO copies VALUES (?, ?)", (copy_id, original_id))
        db.execute("UPDATE labels SET estimated_stage = ?, text_id = ? WHERE id = ?", (estimate, text, copy_id))


def _count_boxes(store: Dataset) -> tuple[int, int, int]:
    in_mosaics = "scene_id IN (SELECT id FROM scenes WHERE kind = 'mosaic')"
    kept, small = store.db.execute(
        "SELECT count(*), coalesce(sum((xmax - xmin) * (ymax - ymin) < ?), 0) FROM labels "
        f"WHERE {in_mosaics} AND name_id IN (SELECT id FROM names WHERE NOT background)",
        (SMALL_AREA,),
    ).fetchone()
    (dropped,) = store.db.execute(
        f"SELECT count(*) FROM left_out WHERE {in_mosaics} AND name IN (SELECT label FROM names WHERE NOT background)"
    ).fetchone()
    return kept, small, dropped
