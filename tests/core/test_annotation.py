import errno
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from pwd_data import Dataset, PwdError, annotate, boxes, convert, split, stats, tile
from pwd_data.annotation.merging import Sheet, merge_sheets
from pwd_data.annotation.offering import Proposal, offer
from pwd_data.labels import Label
from pwd_data.windows import tile_windows
from pwd_models.suggesting import suggest


@given(st.integers(0, 999), st.integers(8, 30), st.booleans())
def test_a_tree_drawn_on_several_tiles_counts_once(seed, overlap, has_own_labels):
    random = np.random.default_rng(seed)
    corners = np.argwhere(random.random((9, 9)) < 0.6) * 21 + random.uniform(0, 2)
    crowns = np.hstack([corners, corners + 20])  # they all but touch
    sheets = []
    for window in boxes.as_boxes([each.box for each in tile_windows(192, 192, 64, overlap)]):
        parts = boxes.clip(crowns + random.uniform(-0.5, 0.5, crowns.shape), window)
        sheets.append(
            Sheet(window, [Label("sick", tuple(part)) for part in parts[(boxes.sides(parts) > 4).all(axis=1)]])
        )
    merged = merge_sheets([Label("sick", tuple(crown)) for crown in crowns] if has_own_labels else [], sheets)
    assert len(merged.trees) == len(crowns) and not merged.deleted
    assert (boxes.iou(crowns, boxes.as_boxes([tree.box for tree in merged.trees])).max(axis=1) > 0.75).all()


@pytest.fixture
def tiles(make, images):
    """Three unlabelled tiles in a row, at x = 0, 60 and 120, all in train."""
    make.raster("scene.tif", (220, 100))
    tile("scene.tif", size=100, overlap=40)
    split(ratios=(1, 0, 0))
    return images()


def propose(sample, *proposed):
    with Dataset.edit() as dataset:
        offer(dataset, [(sample, [Proposal("sick", box, "suggested") for box in proposed])])
    return sample.path.with_suffix(".json")


def save(file, keep=slice(None)):
    """As labelme does when a person ticks the flag, having deleted some shapes."""
    document = json.loads(file.read_bytes())
    file.write_text(json.dumps(document | {"flags": {"checked": True}, "shapes": document["shapes"][keep]}))


def test_tiles_are_labelled_where_they_lie(tiles, make, images, pwd_data, snapshot):
    make.labels(tiles[0].path, [(70, 10, 90, 30), (5, 5, 25, 25)])
    make.labels(tiles[1].path, [(11, 11, 30, 30)])
    result = pwd_data("convert", "dataset/images", "--json").json
    train = result["stats"]["splits"]["train"]
    assert (train["images"], train["boxes"], train["trees"], result["stats"]["unchecked"]) == (2, 3, 2, 1)
    assert [(i.source, i.window, i.split) for i in images()] == [(i.source, i.window, i.split) for i in tiles]
    before = snapshot()
    assert convert("dataset/images").returned_changed == 0 and snapshot() == before

    make.labels(tiles[0].path, [(70, 10, 90, 30)])
    make.labels(tiles[2].path, [])
    counts = convert("dataset").stats.splits["train"]
    assert (counts.boxes, counts.trees, counts.without_targets) == (2, 1, 1)


def test_labelimg_files_answer_an_offer(tiles, images):
    propose(tiles[0], (50, 50, 70, 70))
    tiles[0].path.with_suffix(".txt").write_text("0 0.2 0.2 0.2 0.2\n")
    tiles[0].path.with_name("classes.txt").write_text("sick\n")
    assert not convert("dataset/images").problems
    assert images()[0].boxes.round().tolist() == [[10, 10, 30, 30]] and len(images()[0].confusers) == 1


def test_a_correction_on_one_tile_reaches_its_neighbour(make, images):
    make.raster("scene.tif", (160, 100), [(70, 10, 90, 30), (70, 60, 90, 80)])
    tile("scene.tif", size=100, overlap=40)
    make.labels(images()[0].path, [("dead", 70, 10, 90, 30), (65, 35, 85, 55)])
    result = convert("dataset/images")
    assert images()[1].boxes.tolist() == [[10, 10, 30, 30], [5, 35, 25, 55]] and images()[1].stages == ("late", None)
    assert result.labels.left_out == {"not on the tile as a person saved it": 1}


def test_tiling_again_keeps_what_people_drew(tiles, make, images, pwd_data):
    make.labels(tiles[1].path, [(10, 10, 30, 30)])
    assert "people have labelled" in pwd_data("tile", "scene.tif", "--gsd", 0.2, code=1).err
    convert("dataset/images")
    make.labels("scene.tif", [(5, 5, 25, 25)])
    assert tile("scene.tif", size=100, overlap=40, empty=0).labels.kept == 2
    assert images()[1].boxes.tolist() == [[10, 10, 30, 30]]


def test_a_persons_file_outlasts_its_tile_and_an_offer_does_not(tiles):
    saved, _ = (propose(sample, (5, 5, 25, 25)) for sample in tiles[:2])
    save(saved)
    with Dataset.edit() as dataset:
        dataset.db.execute("DELETE FROM scenes")
    assert list(saved.parent.iterdir()) == [saved]


def test_a_persons_file_outlasts_a_withdrawn_offer(tiles):
    save(file := propose(tiles[0], (5, 5, 25, 25)))
    saved = file.read_bytes()
    suggest(count=1)
    assert file.read_bytes() == saved


def test_a_pre_label_counts_only_once_confirmed_and_a_deleted_one_is_a_hard_negative(tiles, images):
    file = propose(tiles[0], (5, 5, 25, 25), (30, 60, 50, 80))
    assert convert("dataset/images").stats.images == 0
    shutil.copytree("dataset/images", "copy")
    assert convert("copy", "other").stats.images == 0
    save(file, slice(1))
    saved = file.read_bytes()
    convert("dataset/images")
    assert (images()[0].boxes.tolist(), images()[0].confusers.tolist()) == ([[5, 5, 25, 25]], [[30, 60, 50, 80]])
    propose(images()[0], (60, 5, 80, 25))
    suggest(count=3)
    assert file.read_bytes() == saved


def test_without_a_model_discoloured_crowns_come_first_and_val_is_random(here, images):
    canopy = np.random.default_rng(0).normal((60, 100, 50), 12, (1280, 1280, 3)).clip(0, 255).astype(np.uint8)
    canopy[:, 600:690] = (170, 130, 100)  # a road
    sick = [(x, y) for x in (128, 384, 896, 1152) for y in (128, 640, 896)]
    for x, y in sick:
        canopy[y + 50 : y + 64, x + 50 : x + 64] = (150, 85, 50)
    Image.fromarray(canopy).save("scene.png")
    tile("scene.png", size=128, overlap=0)
    result = suggest(count=8)
    chosen = [next(image for image in images() if image.file == file) for file in result.tiles]
    assert [image.split for image in chosen] == ["train"] * 6 + ["val", "test"]
    assert all(image.window[:2] in sick for image in chosen[:6])
    suggest(count=2)
    assert len(list(Path("dataset/images").rglob("*.json"))) == 2


def test_annotate_keeps_earlier_files_and_the_work_of_a_crashed_labelme(tiles, make, images, monkeypatch):
    def crash(program, desk, *_):
        (file,) = desk.rglob("*.json")
        save(file)
        raise KeyboardInterrupt

    make.labels(tiles[0].path, [(5, 5, 25, 25)])
    first = tiles[0].path.with_suffix(".json").read_bytes()
    convert("dataset/images")
    propose(images()[0], (30, 60, 50, 80))
    monkeypatch.setattr("pwd_data.annotating._labelme", lambda: "labelme")
    monkeypatch.setattr("pwd_data.annotating._run", crash)
    with pytest.raises(KeyboardInterrupt):
        annotate()
    monkeypatch.setattr("pwd_data.annotating._run", lambda *_: None)
    result = annotate()
    assert (result.opened, result.saved, result.stats.boxes, result.stats.unchecked) == (2, 0, 2, 2)
    assert [file.read_bytes() for file in Path("dataset/superseded").rglob("*.json")] == [first]
    assert not Path("dataset/annotating").exists()


def test_a_person_who_stops_early_has_seen_each_split(make, images, monkeypatch):
    make.raster("scene.tif", (2000, 300))
    tile("scene.tif", size=100, overlap=0)
    listed, splits = [], {image.file: image.split for image in images()}
    monkeypatch.setattr("pwd_data.annotating._labelme", lambda: "labelme")
    monkeypatch.setattr("pwd_data.annotating._run", lambda _, desk, *__: listed.extend(sorted(desk.rglob("*.jpg"))))
    annotate(count=30)
    seen = [splits["/".join(file.parts[-2:])] for file in listed]
    assert set(seen[:3]) == {"train", "val", "test"} and seen[:15].count("train") >= 10


def test_annotate_is_open_only_once_on_a_dataset(tiles, monkeypatch):
    def open_again(*_):
        monkeypatch.setattr("pwd_data.annotating._run", lambda *_: None)
        annotate()

    monkeypatch.setattr("pwd_data.annotating._labelme", lambda: "labelme")
    monkeypatch.setattr("pwd_data.annotating._run", open_again)
    with pytest.raises(PwdError, match="already open"):
        annotate()


@pytest.mark.parametrize("command", [annotate, suggest])
def test_half_an_offer_is_never_left_to_pass_for_a_persons_file(tiles, monkeypatch, command):
    def open_on_a_full_disk(path, mode="r", *rest, real=Path.open, **more):
        if "w" in mode and ".json" in path.name:
            real(path, mode).close()
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, mode, *rest, **more)

    propose(tiles[0], (5, 5, 25, 25)).unlink()
    before = set(Path("dataset").rglob("*.json"))
    monkeypatch.setattr("pwd_data.annotating._labelme", lambda: "labelme")
    monkeypatch.setattr(Path, "open", open_on_a_full_disk)
    with pytest.raises(OSError, match="No space"):
        command()
    assert set(Path("dataset").rglob("*.json")) == before


@pytest.mark.parametrize("name", ["trees.csv", "trees.xlsx", "trees.gpkg"])
def test_a_crews_list_checks_its_trees_and_no_other_ground(tiles, images, pwd_data, snapshot, name):
    def write(*statuses):
        rows = pd.DataFrame(
            [(10, 10, 30, 30), (100, 60, 120, 80), (180, 10, 200, 30)], columns=["xmin", "ymin", "xmax", "ymax"]
        )
        rows = rows.assign(**{"class": "sick", "stage": "late", "source": "D:\\survey\\scene.tif", "Status": statuses})
        if name.endswith("gpkg"):
            import geopandas

            geopandas.GeoDataFrame(rows, geometry=geopandas.points_from_xy([0] * 3, [0] * 3), crs=4326).to_file(name)
        else:
            (rows.to_csv if name.endswith("csv") else rows.to_excel)(name, index=False)

    write("Confirmed", "误报", "")
    pwd_data("convert", name)
    tree, confuser = (image for image in images() if image.checked)
    assert (tree.window, tree.boxes.tolist(), tree.stages) == ((4, 4, 32, 32), [[6, 6, 26, 26]], ("late",))
    assert (len(confuser.boxes), len(confuser.confusers), stats().unchecked) == (0, 1, 3)
    before = snapshot()
    pwd_data("tile", "scene.tif", "--size", 100, "--overlap", 40, "--labels", name)
    assert snapshot() == before
    write("confirmed", "confirmed", "")
    assert convert(name).stats.boxes == 2
    write("confirmed", "maybe", "")
    assert '"maybe"' in pwd_data("convert", name, code=1).err
