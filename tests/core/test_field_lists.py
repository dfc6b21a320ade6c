"""A crew's verdicts, beside the labels that people drew."""

from pathlib import Path

import pandas as pd
import pytest

from pwd_data import convert, remove, split, stats, tile

MINE = [("dead", 10, 10, 30, 30), ("dead", 60, 60, 80, 80)]


def write_list(*statuses, source="scene.tif", **columns):
    """The model's boxes for both labelled trees, and for a third."""
    found = [(12, 12, 33, 33), (61, 61, 82, 82), (10, 60, 30, 80)]
    rows = pd.DataFrame(found, columns=["xmin", "ymin", "xmax", "ymax"])
    rows.assign(**{"class": "sick", "source": source, "status": statuses} | columns).to_csv("trees.csv", index=False)
    return "trees.csv"


@pytest.fixture
def scene(make, images):
    """Adds a labelled scene of one tile to a split. Returns a function that gives that tile's boxes."""

    def add(folder):
        Path(folder).mkdir(parents=True)
        make.raster(f"{folder}/scene.tif", (100, 100), MINE)
        tile("survey", size=100)
        return lambda: images()[0].boxes.tolist()

    return add


def test_a_confirmed_tree_keeps_the_persons_label_and_follows_its_file(scene, make):
    shown = scene("survey/train")
    convert(write_list("confirmed", "rejected", "confirmed"))
    assert shown() == [[10, 10, 30, 30], [10, 60, 30, 80]] and stats().class_names == ["dead", "sick"]
    make.labels("survey/train/scene.tif", [("dead", 9, 9, 31, 31), MINE[1]])
    tile("survey", size=100)
    assert shown() == [[9, 9, 31, 31], [10, 60, 30, 80]]


def test_verdicts_count_only_while_their_ground_is_in_train(scene):
    shown = scene("survey/val")
    before = Path("dataset/annotations/instances_val.json").read_bytes()
    convert(write_list("confirmed", "rejected", "confirmed"))
    assert shown() == [[10, 10, 30, 30], [60, 60, 80, 80]] and stats().splits["train"].images == 0
    assert (stats().unused_visits, stats().between_splits) == (3, 0)
    assert Path("dataset/annotations/instances_val.json").read_bytes() == before
    split(ratios=(1, 0, 0))
    assert shown() == [[10, 10, 30, 30], [10, 60, 30, 80]]


def test_verdicts_can_be_withdrawn(scene, snapshot):
    shown, before = scene("survey/train"), snapshot()
    convert(write_list("rejected", "rejected", ""))
    assert shown() == []
    convert(write_list("", "", ""))  # as in next round's list
    assert shown() == []
    convert(write_list("pending", "rejected", ""))
    assert shown() == [[10, 10, 30, 30]]
    assert remove("trees.csv").sources == ["trees.csv"] and snapshot() == before


def test_another_scene_of_the_same_name_takes_no_verdict(scene, make):
    shown = scene("survey/train")
    make.raster("scene.tif", (100, 100))
    here, far = ({"longitude": degrees, "latitude": 30.7324} for degrees in (111.0001, 111.2))
    for columns in ({"source": "scene.tif"} | here, {"source": "gone/scene.tif"} | far):
        (problem,) = convert(write_list("rejected", "", "", **columns)).problems
        assert "another image" in problem.cause and len(shown()) == 2
    assert not convert(write_list("rejected", "", "", source="gone/scene.tif", **here)).problems and len(shown()) == 1


def test_all_faulty_rows_are_named_at_once(scene):
    shown = scene("survey/train")
    (problem,) = convert(write_list("maybe", "rejected", "yes", **{"class": "late", "stage": "early"})).problems
    assert 'line 2 has the status "maybe"; line 4 has the class "late"' in problem.cause and len(shown()) == 2
