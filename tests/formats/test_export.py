import json
import tempfile
from pathlib import Path

import geopandas
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools.coco import COCO

from pwd_data.dataset import Dataset
from pwd_data.dataset.writing import BoxEntry, ImageEntry, SceneEntry, put_scene
from pwd_data.errors import InputError
from pwd_data.exporting import export
from pwd_data.formats import LabelOptions, find_inputs
from pwd_data.imagery import read_frame
from pwd_data.labels import Label

PRECISION_PX = {"yolo": 1e-4, "coco": 2e-3, "voc": 0.5, "labelme": 0, "gpkg": 1e-3}
FOLDER_FORMATS = ("yolo", "coco", "voc", "labelme")


@st.composite
def labels(draw):
    left, top, width, height = (draw(st.floats(low, 55)) for low in (0, 0, 2, 2))
    box = (left, top, left + width, top + height)
    upper, lower = (
        ((left, top), (box[2], top), (left + 1, top + 1)),
        ((left, box[3]), box[2:], (left + 1, box[3] - 0.5)),
    )
    return Label(
        draw(st.sampled_from(["sick", "疫木", "<a> & 'b': #1", "007", "no", "notree"])),
        box,
        draw(st.sampled_from([(), (((left, top), (box[2], top), box[2:]),), (upper, lower)])),
        draw(st.sampled_from([None, "early", "late"])),
    )


def build(site, root, scenes):
    """One image for each split, all called a.jpg, each with its labels."""
    with Dataset.edit(root, create=True) as dataset:
        for index, (split, own) in enumerate(scenes.items()):
            site.photos(root / f"images/{split}/a.jpg")
            site.scene(root.parent / f"{split}.tif", west=500_000 + 100 * index)
            place = read_frame(root.parent / f"{split}.tif").georeference
            boxes = [BoxEntry(number, label.box, 1, label.polygons) for number, label in enumerate(own)]
            image = ImageEntry(f"{split}/a.jpg", 160, 120, (0, 0, 160, 120), True, boxes)
            scene = SceneEntry(split, "whole", split, 160, 120, "uav", georeference=place, place="earth")
            scene.given_split, scene.images, scene.labels = split, [image], own
            put_scene(dataset, scene)


@pytest.mark.parametrize("to", PRECISION_PX)
@settings(max_examples=8)
@given(train=st.lists(labels(), min_size=1, max_size=5), val=st.lists(labels(), max_size=2))
def test_every_format_reads_back_within_its_precision(site, here, to, train, val):
    folder = Path(tempfile.mkdtemp(dir=here))
    scenes = {"train": train, "val": val, "test": []}
    build(site, folder / "dataset", scenes)
    out = export(folder / "out", to, folder / "dataset").path
    if to == "gpkg":
        inputs = find_inputs([folder / f"{split}.tif" for split in scenes], LabelOptions([out]))
        items = {item.image.stem: item for item in inputs.items}
    else:
        inputs = find_inputs([out], LabelOptions())
        items = {item.split: item for item in inputs.items}
    assert (inputs.problems, inputs.unplaced, len(inputs.items)) == ([], [], 3)
    for split, written in scenes.items():
        targets = [label for label in written if label.name != "notree"]
        confusers = [] if to == "yolo" else [label for label in written if label.name == "notree"]
        read = items[split].read(read_frame(items[split].image)).labels
        read.sort(key=lambda label: label.name == "notree")
        assert [label.name for label in read] == [label.name for label in targets + confusers]
        assert np.allclose([each.box for each in read], [each.box for each in targets + confusers], 0, PRECISION_PX[to])
        for back, label in zip(read, targets, strict=False):
            assert back.stage == (None if to == "yolo" else label.stage)
            if to not in ("yolo", "voc"):
                assert np.allclose(back.polygons, label.polygons, 0, PRECISION_PX[to])


@pytest.fixture
def dataset(site, here):
    build(site, here / "dataset", {"train": [Label("sick", site.box)], "val": [Label("疫木", site.box)]})


@pytest.mark.parametrize("to", PRECISION_PX)
def test_repeating_finishes_an_export_and_replaces_nothing(dataset, to):
    first = export("out", to)
    files = sorted(path for path in Path("out").rglob("*") if path.is_file())
    assert (first.files_written, first.boxes, export("out", to).files_written) == (len(files), 2, 0)
    files[0].unlink()
    assert export("out", to).files_written == 1
    files[-1].write_bytes(b"edited")
    with pytest.raises(InputError, match="other content"):
        export("out", to)
    assert files[-1].read_bytes() == b"edited"


def test_an_export_keeps_out_of_other_folders(site, dataset, pwd_data):
    site.write("mine/notes.txt", "")
    for out in ("mine", "mine/notes.txt", "dataset", "dataset/images/copy"):
        pwd_data("export", out, "--to", "voc", code=1)
    assert [path.name for path in Path("mine").iterdir()] == ["notes.txt"]
    assert "labelme" in pwd_data("export", "out", "--to", "csv", code=2).err


def test_coco_is_ascii_and_loads_in_pycocotools(dataset, pwd_data):
    assert pwd_data("export", "out", "--to", "coco", "--json").json["images"] == {"train": 1, "val": 1, "test": 0}
    file = Path("out/annotations/instances_val.json")
    assert file.read_bytes().isascii()
    coco = COCO(file)
    (box,) = coco.anns.values()
    assert (box["area"], coco.cats[box["category_id"]]["name"]) == (1500, "疫木")
    assert [Path("out/images", image["file_name"]).stat().st_nlink for image in coco.imgs.values()] == [1]


def test_labelme_has_what_version_7_insists_on(dataset):
    export("out", "labelme")
    (file,) = Path("out/train").glob("*.json")
    document = json.loads(file.read_bytes())
    assert (document["imageData"], document["imageWidth"], document["imageHeight"]) == (None, 160, 120)
    assert document["shapes"][0]["points"] == [[20, 30], [70, 60]]
    assert file.with_name(document["imagePath"]).exists()


@pytest.mark.parametrize("to", FOLDER_FORMATS)
def test_class_order_survives_and_an_estimated_stage_stays_a_guess(site, dataset, to):
    with Dataset.edit() as opened:
        opened.db.execute("UPDATE labels SET estimated_stage = 'early'")
    export("out", to)
    for annotation in site.read_all("out").values():
        assert (annotation.class_order, annotation.labels[0].stage) == (("sick", "疫木"), None)


def test_a_geopackage_has_each_tree_once(site, pwd_data):
    site.scene("a.tif")
    site.scene("overlapping.tif", west=500_005)
    site.scene("abutting.tif", west=499_960)
    crowns = geopandas.GeoSeries.from_xy([499_980, 500_000, 500_015, 500_018], [3_299_985] * 4, crs=32650).buffer(2)
    geopandas.GeoDataFrame({"label": ["dead"] * 4}, geometry=crowns).to_file("trees.gpkg")
    pwd_data(
        "tile", "a.tif", "overlapping.tif", "abutting.tif", "--labels", "trees.gpkg", "--size", 64, "--overlap", 32
    )
    pwd_data("export", "out.gpkg", "--to", "gpkg")
    trees = geopandas.read_file("out.gpkg", layer="trees")
    trees = trees.iloc[trees.centroid.x.argsort()]
    assert (trees.crs, list(trees.stage)) == (crowns.crs, ["late"] * 4)
    assert np.allclose(trees.bounds, crowns.bounds, 0, 0.01)


def test_exports_are_not_taken_for_new_sources(site, pwd_data):
    site.scene()
    site.labelme("scene.json")
    pwd_data("tile", ".")
    pwd_data("classes", "--rename", "dead=sick")
    for to in ("gpkg", "voc"):
        export(f"copy.{to}", to)
    assert site.labels(skip="dataset") == [("dead", site.box)]


def test_a_geopackage_needs_a_place(site, pwd_data):
    site.photos("in/a.jpg")
    site.labelme("in/a.json")
    pwd_data("convert", "in")
    assert "place on the ground" in pwd_data("export", "out.gpkg", "--to", "gpkg", code=1).err


def test_labels_on_photos_are_placed_by_their_footprints(site):
    footprint = np.array([(118, 30.0012), (118.0016, 30.0012), (118.0016, 30), (118, 30)])
    image = ImageEntry("p/a.jpg", 160, 120, (0, 0, 160, 120), True, [BoxEntry(0, site.box)], footprint)
    scene = SceneEntry("a.jpg", "whole", "p", 160, 120, "uav", place="earth", given_split="train", images=[image])
    scene.labels = [Label("sick", site.box)]
    with Dataset.edit(create=True) as opened:
        put_scene(opened, scene)
    path = export("out.gpkg", "gpkg").path
    assert list(geopandas.list_layers(path).name) == ["photo_labels"]
    assert np.allclose(geopandas.read_file(path).total_bounds, (118.0002, 30.0006, 118.0007, 30.0009), 0, 1e-8)
