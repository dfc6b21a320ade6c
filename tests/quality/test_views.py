"""Views and counts reuse what was worked out before. No change may slip past that."""

import json
import shutil
from pathlib import Path

import pytest
import yaml
from pycocotools.coco import COCO

from pwd_data import Dataset, build_text, classes, remove, split, stats
from pwd_data.dataset import SPLITS, views
from pwd_data.dataset.entries import BoxEntry, ImageEntry, SceneEntry
from pwd_data.dataset.writing import add_images, put_labels, put_scenes
from pwd_data.labels import Label

ODD_NAME = '\'); DROP TABLE names; -- =1+1 "a": [b] #c 疫木'
RINGS = (((1, 2), (30.5, 2), (9, 40)), ((3, 4), (5, 6), (7, 9)))
LABELS = [Label("early", (1, 2, 30.5, 40), RINGS), Label(ODD_NAME, (9, 9, 60, 20), (), "late")]
BOXES = [BoxEntry(index, label.box, 1, label.polygons) for index, label in enumerate(LABELS)]


def image(name):
    return ImageEntry(f"a/{name}.jpg", 64, 48, (0, 0, 64, 48), True, BOXES)


def scene(number, given="train"):
    source = str(Path(f"照片/{number}.jpg").absolute())
    return SceneEntry(source, "whole", "a", 64, 48, "uav", given_split=given, images=[image(number)], labels=LABELS)


def edit(change):
    with Dataset.edit(create=True) as dataset:
        dataset.db.execute(change) if isinstance(change, str) else change(dataset)


def state():
    paths = (path for path in Path("dataset").rglob("*.*") if path.suffix in (".txt", ".json", ".yaml"))
    return stats(), {path: path.read_bytes() for path in paths}


@pytest.fixture
def blocks(here):
    """Nine scenes whose images lie in three blocks."""

    def fill(dataset):
        for first in (0, 3, 6):
            put_scenes(dataset, [scene(first + n, given) for n, given in enumerate(SPLITS)])
            gap = "max(id) + 1024, 1, max(id), 1, 1, 0, 0, 1, 1, NULL, 0, 'train', NULL"
            dataset.db.execute(f"INSERT INTO images SELECT {gap} FROM images")
        dataset.db.execute("DELETE FROM images WHERE NOT checked")
        dataset.db.execute("DELETE FROM discarded")

    edit(fill)
    build_text()


CHANGES = {
    "a new scene": lambda: edit(lambda dataset: put_scenes(dataset, [scene(9)])),
    "a further image": lambda: edit(lambda dataset: add_images(dataset, 1, [image("more")])),
    "other labels": lambda: edit(lambda dataset: put_labels(dataset, 4, LABELS[1:], [], {1028: BOXES[:1]})),
    "a moved source": lambda: edit("UPDATE scenes SET source = 'elsewhere' WHERE id = 4"),
    "a resized image": lambda: edit("UPDATE images SET width = 128 WHERE scene_id = 4"),
    "an unchecked image": lambda: edit("UPDATE images SET checked = 0 WHERE scene_id = 4"),
    "a stage": lambda: edit("UPDATE labels SET stage = 'middle' WHERE scene_id = 4"),
    "a removed scene": lambda: remove("照片/4.jpg"),
    "a removed block": lambda: remove([f"照片/{number}.jpg" for number in (6, 7, 8)]),
    "a split": lambda: split(ratios=(0.8, 0.2)),
    "a text": lambda: build_text(seed=1),
    "a class name": lambda: classes(rename={"early": "first"}),
    "a background": lambda: classes(background=["early"]),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_gives_what_starting_afresh_would(blocks, change):
    before = state()
    change()
    after = state()
    for folder in ("labels", "annotations"):
        shutil.rmtree(f"dataset/{folder}")
    edit("DELETE FROM cache")
    assert before != after == state()


def test_only_the_block_that_changed_is_worked_out(blocks, monkeypatch):
    read, asked = views.read_listings, []
    monkeypatch.setattr(views, "read_listings", lambda dataset, block: asked.append(block) or read(dataset, block))
    edit(lambda dataset: put_scenes(dataset, [scene(9)]))
    assert asked == [2]


def test_views_that_were_edited_or_deleted_are_made_good(blocks):
    before, instances = state(), Path("dataset/annotations/instances_val.json")
    instances.write_bytes(instances.read_bytes().replace(b"29.5", b"19.5", 1))
    for name in ("labels/a/4.txt", "annotations/captions_test.json", "train.txt"):
        Path("dataset", name).unlink()
    build_text()
    assert state() == before


def test_the_views_hold_the_values_and_names_stay_text(blocks):
    coco = COCO("dataset/annotations/instances_val.json")
    assert [each["file_name"] for each in coco.imgs.values()] == ["a/1.jpg", "a/4.jpg", "a/7.jpg"]
    assert len(coco.anns) == 6 and coco.imgs[2]["source"] == scene(1).source
    first, second = coco.imgToAnns[2]
    assert (first["bbox"], first["area"], first["stage"]) == ([1, 2, 29.5, 38], 1121, "early")
    assert (first["segmentation"], second["segmentation"]) == ([[1, 2, 30.5, 2, 9, 40], [3, 4, 5, 6, 7, 9]], [])
    assert "late-stage" in second["text"] and coco.cats[second["category_id"]]["name"] == ODD_NAME
    assert yaml.safe_load(Path("dataset/data.yaml").read_bytes())["names"] == {0: "early", 1: ODD_NAME}
    assert Path("dataset/labels/a/1.txt").read_bytes().startswith(b"0 0.2460938 0.4375000 0.4609375 0.7916667\n1 ")
    captions = json.loads(Path("dataset/annotations/captions_val.json").read_text(encoding="ascii"))["annotations"]
    assert len(captions) == 3 and captions[0]["caption"].endswith(f"1 early-stage, 1 late-stage. {first['text']}")
