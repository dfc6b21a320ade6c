from pathlib import Path

import pytest

from pwd_data.errors import InputError


@pytest.mark.parametrize(
    ("image", "label"),
    [
        ("s/DJI_1.JPG", "s/dji_1.JSON"),
        ("s/a.b.jpg", "s/a.b.json"),
        ("s/a.jpg", "s/a.jpg.json"),
        ("s/a.jpg", "s/labels/a.json"),
        ("s/images/f1/a.jpg", "s/labels/f1/a.json"),
        ("s/JPEGImages/a.jpg", "s/Annotations/a.json"),
        ("s/flight/a.jpg", "s/labels/a.json"),
        ("s/图片/松 1.jpg", "s/标注/松 1.json"),
        ("s/\u1109\u1169\u11af.jpg", "s/솔.json"),  # macOS stores Korean names decomposed
    ],
)
def test_usual_places_whatever_the_recorded_path(site, image, label):
    site.photos(image)
    site.labelme(label, imagePath="D:\\old\\DJI_0001.jpg")
    assert site.counts("s") == site.counts(image) == {image: 1}


def test_label_files_as_sources_bring_their_images(site):
    site.photos("images/a.jpg", "images/b.jpg")
    site.labelme("labels/a.json")
    assert site.counts("labels/a.json") == site.counts("labels") == {"images/a.jpg": 1}


def test_loose_labels_pair_by_folder_and_stem_then_by_recorded_name(site):
    site.photos("raw/f1/a.jpg", "raw/f2/a.jpg", "raw/f2/b.jpg")
    site.labelme("work/f2/a.json")
    site.labelme("raw/f2/second try.json", shapes=[], imagePath="b.jpg")
    expected = {"raw/f1/a.jpg": None, "raw/f2/a.jpg": 1, "raw/f2/b.jpg": 0}
    assert site.counts() == expected
    assert site.counts("raw", labels=["work"]) == expected | {"raw/f2/b.jpg": None}


def test_labels_never_move_to_another_flights_photo(site):
    site.photos("f1/1.jpg", "f2/1.jpg", "f2/2.jpg")
    site.labelme("f1/2.json")
    inputs = site.find()
    assert [problem.cause for problem in inputs.problems] == ["its image was not found"]
    assert not any(item.claims for item in inputs.items)
    assert site.counts("f2", labels=["f1/2.json"])["f2/2.jpg"] == 1


def test_a_flights_own_labels_in_the_option_stay_with_it(site):
    site.photos("raw/f1/a.jpg", "raw/f2/a.jpg")
    site.labelme("work/f1/a.json", shapes=[])
    site.labelme("work/f2/a.json")
    assert site.counts("raw/f2", labels=["work"]) == {"raw/f2/a.jpg": 1}
    Path("work/f2/a.json").unlink()
    with pytest.raises(InputError, match="none of its label files"):
        site.counts("raw/f2", labels=["work"])


def test_labels_that_fit_two_images_are_a_problem(site):
    site.photos("f1/a.jpg", "f2/a.jpg")
    site.labelme("labels/a.json")
    with pytest.raises(InputError, match="could belong"):
        site.counts()
    assert site.counts("f1") == {"f1/a.jpg": None}


def test_images_with_one_stem(site):
    site.photos("a.jpg", "a.png")
    site.labelme(imagePath="a.png")
    assert site.counts() == {"a.jpg": None, "a.png": 1}
    site.labelme(imagePath="old.png")
    with pytest.raises(InputError, match="could belong"):
        site.counts()


def test_two_files_must_agree_unless_one_is_named(site):
    site.photos("a.jpg")
    site.labelme()
    site.write("a.txt", site.row)
    site.voc(box=(21, 31, 70, 60), label="Dead")
    assert site.read().format == "LabelMe"
    for different in ({"box": (25, 30, 70, 60)}, {"label": "sick"}):
        site.voc(**different)
        with pytest.raises(InputError, match=r"a\.json and .*a\.xml"):
            site.read()
    assert site.labels(labels=["a.xml"]) == site.labels("a.xml") == [("sick", site.box)]


def test_one_scene_takes_one_named_file_of_any_name(site):
    site.photos("a.jpg")
    site.labelme("v2.json")
    assert site.counts("a.jpg", labels=["v2.json"]) == {"a.jpg": 1}


def test_unrelated_files_are_no_trouble(site):
    site.scene()
    site.photos("other.jpg", "._scene.jpg", ".hidden/a.jpg", "__MACOSX/a.jpg", "old/images/a.jpg", "out/images/a.jpg")
    site.labelme("other.json")
    site.write("scene.xml", '<?xml version="1.0" encoding="GBK"?><Product>北京三号</Product>'.encode("gbk"))
    site.write("scene.json", {"type": "Feature", "stac_version": "1.0.0"})
    site.write("settings.json", "// not JSON")
    for name in ("runs/1/curves.png", "runs/1/settings.json", "runs/1/best.safetensors"):
        site.write(name, "")
    site.write("pos.txt", "1 118.5 30.2 350 0.1 0.2 90\n")
    for name in ("README.txt", "scene.tif.aux.xml", "old/dataset.sqlite", "empty.txt"):
        site.write(name, "")
    assert site.counts(skip="out") == {"other.jpg": 1, "scene.tif": None}
    site.write("other.json", "{broken")
    assert site.counts("scene.tif") == {"scene.tif": None}
    assert site.counts("old") == {"old/images/a.jpg": None}


def test_the_views_of_the_dataset_being_built_are_not_labels(site):
    site.photos("out/images/s/a.jpg", "out/images/s/b.jpg")
    site.write("out/labels/s/a.txt", site.row)
    site.labelme("out/images/s/b.json")
    assert site.counts("out/images", skip="out") == {"out/images/s/a.jpg": None, "out/images/s/b.jpg": 1}


def test_a_vrt_stands_for_its_sheets_unless_only_they_are_labelled(site):
    site.scene("sheets/a.tif")
    source = '<SimpleSource><SourceFilename relativeToVRT="1">sheets/a.tif</SourceFilename></SimpleSource>'
    site.write("all.vrt", f"<VRTDataset><VRTRasterBand>{source}</VRTRasterBand></VRTDataset>")
    assert list(site.splits()) == ["all.vrt"]
    site.labelme("sheets/a.json")
    assert list(site.splits()) == ["sheets/a.tif"]


def test_order_repeats_loops_and_missing_paths(site):
    site.photos("f/10.jpg", "f/9.jpg")
    Path("f/loop").symlink_to(Path("f").absolute(), target_is_directory=True)
    Path("empty").mkdir()
    inputs = site.find("f", "f/../f/9.jpg", "gone.tif", "empty")
    assert [item.image.name for item in inputs.items] == ["9.jpg", "10.jpg"]
    assert [problem.path.name for problem in inputs.problems] == ["gone.tif", "empty"]


def test_splits_come_only_from_what_was_named(site):
    site.photos("test/set/Train/a.jpg", "test/set/valid/b.jpg", "test/set/test_flight/c.jpg")
    assert list(site.splits("test").values()) == [None, "train", "val"]
    assert list(site.splits("test/set/valid").values()) == ["val"]
    assert list(site.splits("test/set/valid/b.jpg").values()) == [None]


def test_voc_image_sets(site):
    site.photos("JPEGImages/a.1.jpg", "JPEGImages/b.jpg", "JPEGImages/c.jpg", "SegmentationClass/b.png")
    for name, text in {"train": "a.1\n", "val": "b\r\n\r\n", "trainval": "a.1\nb\n", "dead_val": "b  1\n"}.items():
        site.write(f"ImageSets/Main/{name}.txt", text)
    assert list(site.splits().values()) == ["train", "val", None]
    assert not site.find().problems
