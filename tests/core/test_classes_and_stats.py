from pathlib import Path

import pytest
import yaml

from pwd_data import build_text, classes, convert, stats


@pytest.fixture
def labelled(make):
    names = ["Sick tree", "sicktree ", "Notree", "枯死木", "roof"]
    make.raster("a.tif", (400, 200), [(n, 10 * i, 0, 10 * i + 25 * (i + 1), 25 * (i + 1)) for i, n in enumerate(names)])
    convert("a.tif")


def class_ids():
    (file,) = Path("dataset/labels").rglob("*.txt")
    return [int(row.split()[0]) for row in file.read_text().splitlines()]


def test_what_is_assumed_is_said(make, pwd_data):
    make.image("a.png", 64, 64, [("Notree", 1, 1, 9, 9), ("고사목", 20, 20, 30, 30)])
    messages = pwd_data("convert", "a.png").err
    assert '"Notree" is not a target' in messages and '"고사목" is the late stage' in messages


def test_changes_reach_the_views_and_can_be_undone(labelled, snapshot, pwd_data):
    before = snapshot()
    assert class_ids() == [0, 0, 1, 2]
    pwd_data("classes", "--rename", "枯死木=sick tree", "--background", "ROOF", "--stage", "sicktree=早期")
    assert class_ids() == [0, 0, 0]
    assert yaml.safe_load(Path("dataset/data.yaml").read_text(encoding="utf-8"))["names"] == {0: "Sick tree"}
    assert stats().splits["train"].stages == {"early": 2, "middle": 0, "late": 1, "unknown": 0}
    pwd_data("classes", "--reset", "枯死木", "--target", "roof", "--stage", "sicktree=none")
    assert snapshot() == before


def test_class_ids_do_not_shift_when_data_is_added(labelled, make):
    make.image("b.png", 64, 64, [("aaa", 1, 1, 9, 9), ("roof", 20, 20, 30, 30)])
    make.labels("a.tif", [("roof", 1, 1, 9, 9)])
    assert convert(".").stats.class_names == ["Sick tree", "枯死木", "roof", "aaa"]


def test_a_new_stage_drops_the_text_of_the_old_one(labelled, images):
    build_text()
    classes(stage={"roof": "late"})
    (image,) = images()
    assert [text is None for text in image.texts] == [False, False, False, True] and image.caption is None


def test_a_wrong_name_changes_nothing(labelled, snapshot, pwd_data):
    before = snapshot()
    assert "The labels are: Sick tree" in pwd_data("classes", "--rename", "roof=x", "--background", "rof", code=2).err
    pwd_data("classes", "--stage", "roof=soon", code=2)
    assert classes().class_names == ["Sick tree", "枯死木", "roof"] and snapshot() == before


def test_stats_counts_sizes_and_metres(labelled, pwd_data):
    result = pwd_data("stats", "--coco-sizes", "--json").json
    train = result["splits"]["train"]
    assert (train["boxes"], train["confusers"], train["platform_boxes"]) == (4, 1, {"uav": 4})
    assert train["sizes"] == {"small": 1, "medium": 1, "large": 2}
    assert result["crown_widths_m"]["medium"]["median"] == pytest.approx(5, abs=0.01)
    assert "Crown widths in metres" in pwd_data("stats", "--coco-sizes", "--anchors").out


def test_label_names_are_printed_as_typed(make, pwd_data):
    make.image("a.png", 64, 64, [("[/bold]:tree:", 1, 1, 9, 9)])
    convert("a.png")
    assert "[/bold]:tree:" in pwd_data("classes").out
    assert "[bold]a.tif" in pwd_data("tile", "[bold]a.tif", code=1).err


def test_a_console_without_chinese_shows_escapes(make, pwd_data, monkeypatch):
    make.image("a.png", 64, 64, [("疫木", 1, 1, 9, 9)])
    convert("a.png")
    with monkeypatch.context() as patch, Path("shown").open("w", encoding="cp1252") as console:
        patch.setattr("sys.stdout", console)
        pwd_data("classes")
    assert r"\u75ab\u6728" in Path("shown").read_text(encoding="cp1252")


def test_a_yolo_sets_own_class_order_is_kept(make):
    for name, class_id in (("a", 3), ("b", 1)):
        make.image(f"in/{name}.jpg", 64, 64)
        Path(f"in/{name}.txt").write_text(f"{class_id} 0.5 0.5 0.2 0.2\n")
    Path("in/classes.txt").write_text("dog\nfirst\ncat\nsecond\n")
    assert convert("in").stats.class_names == ["first", "second"]
