import numpy as np
import pytest

from pwd_data.checking import check
from pwd_data.imagery.jpeg import encode_jpeg

GROUND = np.full((400, 400, 3), 90, np.uint8)
TREES = [("sick", (30 * n, 0, 30 * n + 20 + n / 2, 22)) for n in range(12)]


@pytest.fixture
def findings(pwd_data, photo):
    """The faults and warnings of a sound dataset with these labels added."""

    def run(*in_train, in_val=()):
        photo("train/a", GROUND, *TREES, *in_train)
        photo("val/b", GROUND + 9, *TREES, *in_val)
        pwd_data("convert", "source")
        result = check()
        assert result.ok == (not result.faults)
        return [finding.kind for finding in result.faults], [finding.kind for finding in result.warnings]

    return run


@pytest.mark.parametrize(
    ("labels", "faults", "warnings"),
    [
        ([], [], []),
        ([("sick", (0.5, 0, 20, 22))], ["duplicate_box"], []),
        ([("Notree", (0, 0, 20, 22))], ["duplicate_box"], []),
        ([("sick", (8, 0, 28, 22))], [], []),
        ([("sick", (100, 100, 102, 102))], ["tiny_box"], []),
        ([("sick", (50, 50, 350, 350))], [], ["outlying_box"]),
        ([("sick", (100, 100, 105, 140))], [], ["outlying_box"]),
        ([("sick", (395, 100, 430, 140))], [], []),
        ([("sick", (100, 100, 100, 140)), ("sick", (500, 500, 540, 540)), TREES[0]], [], ["left_out"] * 3),
    ],
)
def test_boxes(findings, labels, faults, warnings):
    assert findings(*labels) == (faults, warnings)


@pytest.mark.parametrize(
    ("names", "faults", "warnings"),
    [
        (("dead-tree", "dead_trees"), ["same_name"], []),
        (("sicktree", "sikctree"), [], ["similar_name"]),
        (("light-damage", "high-damage"), [], []),
        (("grade 1", "grade 2"), [], []),
        (("grade 1.2", "grade 12"), [], ["similar_name"]),
        (("松材线虫病早期", "松材线虫病晚期"), [], []),
    ],
)
def test_class_names(findings, names, faults, warnings):
    labels = [(name, (100 * n, 100, 100 * n + 30, 130)) for n, name in enumerate(names)]
    assert findings(*labels, in_val=labels) == (faults, warnings)


def test_classes_missing_from_a_split(findings):
    box = (100, 100, 130, 130)
    assert findings(("early", box), in_val=[("late", box)]) == (["missing_from_train"], ["missing_from_split"])


def test_each_broken_image_is_named(pwd_data, stands, here):
    stands("train", 4)
    pwd_data("convert", "source")
    missing, cut, resized, _ = sorted((here / "dataset/images").rglob("*.jpg"))
    missing.unlink()
    cut.write_bytes(cut.read_bytes()[:9000])
    resized.write_bytes(encode_jpeg(GROUND))
    faults = pwd_data("check", "--json", code=1).json["faults"]
    assert [(f["kind"], f["image"]) for f in faults] == [("broken_image", f"source/{n}.jpg") for n in (100, 101, 102)]


def test_a_fault_names_its_tile_and_label_file_once(pwd_data, photo, forest):
    photo("big", forest.rgb[:640, :1152], ("sick", (550, 50, 551, 51)))
    pwd_data("tile", "source")
    (fault,) = [fault for fault in check().faults if fault.kind == "tiny_box"]
    assert fault.label_file.endswith("big.json") and fault.box == (550, 50, 551, 51)


def test_a_dataset_with_no_labels_is_sound(pwd_data, photo, forest):
    photo("a", forest.rgb[:100, :100], checked=False)
    pwd_data("tile", "source")
    assert check().ok


def differences():
    return [(each.image, each.message) for each in check().warnings if each.kind == "labelled_differently"]


@pytest.mark.parametrize(
    ("in_second", "found"),
    [
        ([("sick", (22, 98, 62, 141))], []),
        ([], [("source/b.jpg", '"sick" in source/a.jpg has no box here.')]),
        ([("dead", (20, 100, 60, 140))], [("source/b.jpg", '"sick" in source/a.jpg is "dead" here.')]),
        (
            [("sick", (20, 100, 60, 140)), ("sick", (20, 300, 60, 340)), ("sick", (200, 300, 240, 340))],
            [("source/a.jpg", '"sick" in source/b.jpg has no box here.')],
        ),
    ],
)
def test_overlapping_images_that_are_labelled_differently(pwd_data, photo, forest, in_second, found):
    photo("train/a", forest.rgb[:480, :480], ("sick", (404, 100, 444, 140)), ("sick", (360, 200, 400, 240)))
    photo("train/b", forest.rgb[:480, 384:864], *in_second)
    pwd_data("convert", "source")
    assert differences() == found == differences()  # the second time from the stored comparison


@pytest.mark.parametrize("in_second", [[], [("sick", (20, 100, 60, 140))]])
def test_tiles_of_one_scene_that_were_drawn_on_differently(pwd_data, photo, forest, here, in_second):
    photo("big", forest.rgb[:640, :1152], checked=False)
    pwd_data("tile", "source")
    first, second = sorted((here / "dataset/images").rglob("*.jpg"))
    for tile, labels in ((first, [("sick", (532, 100, 572, 140))]), (second, in_second)):
        photo("drawn", GROUND, *labels).with_suffix(".json").rename(tile.with_suffix(".json"))
    pwd_data("convert", "dataset/images")
    assert [image for image, _ in differences()] == ([] if in_second else [f"big/{second.name}"])
