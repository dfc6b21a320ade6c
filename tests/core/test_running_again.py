"""A second command must not undo, without a word, what the first one did."""

import json
import shutil
from pathlib import Path

import geopandas
import pytest
import shapely

from pwd_data import ImageOptions, LabelOptions, boxes, convert, stats, tile


@pytest.fixture
def scene(make):
    make.raster("a.tif", (600, 600), make.crowns(600, 600, 120))


def ground(images, *splits):
    return boxes.as_boxes([(x, y, x + w, y + h) for x, y, w, h in (i.window for i in images if i.split in splits)])


def test_a_scene_keeps_its_settings_when_another_is_added(scene, make, snapshot):
    tile("a.tif", size=64, empty=0.5, imagery=ImageOptions(bands=(3, 2, 1), gsd=0.2))
    before = {name: content for name, content in snapshot().items() if name.startswith("images/")}
    make.raster("b.tif", (100, 100), [], corner=(600_000, 3_400_000))
    assert [each.status for each in tile(".").scenes] == ["unchanged", "added"]
    assert before.items() <= snapshot().items()


@pytest.mark.parametrize("options", [{"size": 48}, {"overlap": 30}, {"imagery": ImageOptions(gsd=0.08)}])
def test_new_tiles_never_score_on_ground_that_was_trained_on(scene, images, options):
    tile("a.tif", size=64)
    trained = ground(images(), "train")
    assert all(counts.boxes for counts in tile("a.tif", **options).stats.splits.values())
    held_out = ground(images(), "val", "test")
    assert not boxes.shared_areas(held_out, trained).any()
    assert not boxes.shared_areas(held_out, ground(images(), "train")).any()


def test_a_forgotten_area_is_refused(scene, snapshot):
    half = shapely.box(499_990, 3_399_900, 500_030, 3_400_010)
    geopandas.GeoSeries([half], crs=32649).to_file("labelled.gpkg")
    tile("a.tif", size=64, labels=LabelOptions(area=Path("labelled.gpkg")))
    before = snapshot()
    assert "--area" in tile("a.tif").problems[0].remedy and snapshot() == before


def test_other_labels_replace_the_first_only_if_they_keep_most_trees(make):
    make.image("a.png", 100, 100)
    make.labels("early", [(1, 1, 9, 9), (20, 20, 30, 30)])
    make.labels("late", [(50, 50, 60, 60)])
    make.labels("corrected", [(1, 1, 10, 10), (20, 20, 30, 30), (70, 70, 80, 80)])
    results = [tile("a.png", labels=LabelOptions([Path(f"{name}.json")])) for name in ("early", "late", "corrected")]
    assert [(len(result.problems), result.stats.boxes) for result in results] == [(0, 2), (1, 2), (0, 3)]


def test_convert_does_not_undo_tiling_but_remove_does(scene, pwd_data, snapshot):
    tile("a.tif", size=128)
    assert "as tiles" in pwd_data("convert", "a.json", code=1).err
    pwd_data("remove", "b.tif", code=1)
    pwd_data("remove", "a.tif")
    assert not [name for name in snapshot() if name.startswith(("images/", "labels/"))]
    assert convert("a.json").stats.images == 1


def test_a_test_folder_that_is_added_later_is_held_out(scene, make, images):
    tile("a.tif", size=128)
    make.image("test/b.png", 300, 300, [(5, 5, 20, 20)])
    tile("test", size=128)
    tile("test", size=64)
    assert {image.split for image in images() if image.source.endswith("b.png")} == {"test"}


def test_tile_labels_do_not_pass_to_a_replaced_scene(make, images, pwd_data):
    make.raster("a.tif", (100, 100))
    tile("a.tif")
    make.labels(images()[0].path, [(5, 5, 20, 20)])
    make.raster("a.tif", (100, 100))
    assert "has changed since" in pwd_data("tile", "a.tif", code=1).err
    assert "people have labelled" in pwd_data("remove", "a.tif", code=1).err
    assert '-d "' in pwd_data("convert", "dataset/images", "-d", "other", code=1).err


def test_a_box_drawn_without_seeing_the_others_adds_to_them_and_can_be_undone(make, images, snapshot):
    make.image("a.png", 100, 100, [(5, 5, 20, 20), (30, 30, 45, 45)])
    tile("a.png")
    before = snapshot()
    make.labels(images()[0].path, [(70, 70, 90, 90)])
    assert convert("dataset/images").stats.boxes == 3
    images()[0].path.with_suffix(".json").unlink()
    convert("dataset/images")
    assert snapshot() == before


def test_a_label_file_does_not_pass_to_another_sites_namesake(make):
    make.image("east/dom.png", 100, 100, [(5, 5, 20, 20)])
    make.image("west/dom.png", 100, 100)
    Path("east/dom.png").unlink()
    assert [problem.path.name for problem in tile(".").problems] == ["dom.json"] and stats().boxes == 0


def test_many_points_without_a_crown_size_are_not_learned_as_healthy(make):
    make.image("a.png", 100, 100, [(5, 5, 20, 20)])
    document = json.loads(Path("a.json").read_text())
    document["shapes"] += [{"label": "sick", "shape_type": "point", "points": [[x, 50]]} for x in (20, 50, 80)]
    Path("a.json").write_text(json.dumps(document))
    assert tile("a.png").problems[0].remedy == "Give --crown-size."


def test_centimetres_given_as_metres_are_refused(scene):
    assert "in metres" in tile("a.tif", imagery=ImageOptions(gsd=3)).problems[0].remedy


def test_a_copy_of_a_source_counts_once(scene, make, pwd_data):
    for name in ("a - Copy", "backup/a"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy("a.tif", f"{name}.tif")
    shutil.copy("a.json", "a - Copy.json")
    result = tile(".", size=128)
    assert [Path(each.source).name for each in result.scenes] == ["a.tif"] and len(result.copies) == 2
    assert (result.labels.total, result.labels.left_out["on a copy of another source"]) == (240, 120)
    assert "copies of other sources: 1" in pwd_data("tile", "a - Copy.tif").err and stats().scenes == 1
    make.labels("a - Copy.tif", [(5, 5, 20, 20)])
    assert tile("a - Copy.tif").stats.scenes == 2


def test_only_the_same_bytes_in_the_same_split_are_a_copy(make):
    make.image("set/train/a.bmp", 700, 700, [])
    shutil.copytree("set/train", "set/val")
    data = bytearray(Path("set/train/a.bmp").read_bytes())
    data[50_000] ^= 1  # between two of the samples that the digest takes
    Path("set/train/b.bmp").write_bytes(data)
    make.labels("set/train/b.bmp", [])
    assert convert("set").stats.images == 3


@pytest.fixture
def two_dates(make):
    for name in ("2022.tif", "2023.tif"):
        make.raster(name, (200, 200))
    make.raster("beside.tif", (200, 200), corner=(500_010, 3_400_000))
    crown = shapely.box(500_012, 3_399_990, 500_015, 3_399_993)
    geopandas.GeoDataFrame({"label": ["sick"]}, geometry=[crown], crs=32649).to_file("trees.gpkg")


@pytest.mark.parametrize("labels", [[], [Path("trees.gpkg")]])
def test_one_layer_is_not_laid_over_two_dates(two_dates, labels):
    result = tile(".", labels=LabelOptions(labels))
    assert [problem.path.name for problem in result.problems] == ["2022.tif", "2023.tif"]
    assert [Path(each.source).name for each in result.scenes] == ["beside.tif"]


def test_a_second_date_takes_a_layer_only_when_both_are_named(two_dates):
    assert not tile("2022.tif").problems
    assert "another date" in tile("2023.tif").problems[0].cause
    assert [problem.path.name for problem in tile(".").problems] == ["2023.tif"]
    assert not tile("2023.tif", labels=LabelOptions([Path("trees.gpkg")])).problems
    assert not tile(".").problems
