import pytest

from pwd_data.dataset import Dataset
from pwd_data.errors import InputError


@pytest.fixture(autouse=True)
def photo(site):
    site.photos("a.jpg")


@pytest.mark.parametrize("box", [(20.5, 30, 70, 60), (70, 60, 20.5, 30), ("20,5", " 30 ", "7e1", 60)])
def test_voc_values_are_canvas_coordinates(site, box):
    site.voc(box=box, size=(0, 0), filename="stale.jpg")
    assert site.labels() == [("dead", (20.5, 30, 70, 60))]


def test_voc_without_a_name(site):
    site.voc(label="")
    assert site.read().left_out == [("(no name)", "it needs --default-label")]
    assert site.labels(default_label="sick") == [("sick", site.box)]


def test_rotated_boxes_turn_clockwise(site):
    box = "<cx>72.5</cx><cy>45</cy><w>50</w><h>25</h><angle>0.643501</angle>"
    site.write("a.xml", f"<annotation><object><name>dead</name><robndbox>{box}</robndbox></object></annotation>")
    corners = [(round(x), round(y)) for x, y in site.read().labels[0].polygons[0]]
    assert corners == [(60, 20), (100, 50), (85, 70), (45, 40)]


@pytest.mark.parametrize(
    ("size", "box", "upright"),
    [
        ((120, 160), (20, 30, 70, 60), (20, 30, 70, 60)),
        ((160, 120), (20, 30, 70, 60), (60, 20, 90, 70)),
        ((0, 0), (20, 30, 150, 60), (60, 20, 90, 150)),
        ((0, 0), (20, 30, 70, 150), (20, 30, 70, 150)),
    ],
)
def test_voc_size_or_extent_tells_which_way_up(site, size, box, upright):
    site.photos("a.jpg", orientation=6)
    site.voc(size=size, box=box)
    assert site.labels() == [("dead", upright)]


def test_voc_says_when_it_cannot_tell(site, caplog):
    site.photos("a.jpg", orientation=3)
    site.voc()
    assert site.labels() == [("dead", site.box)]
    assert "Assumed upright" in caplog.text


def test_createml_gives_centres_for_one_image_or_many(site):
    box = {"label": "dead\0", "coordinates": {"x": 45, "y": 45, "width": 50, "height": 30}}
    file = site.write("a.json", [{"image": "old.jpg", "annotations": [box]}])
    assert site.labels() == [("dead", site.box)]
    file.unlink()
    site.photos("b.jpg")
    site.write("all.json", [{"image": "a.jpg", "annotations": [box, box]}, {"image": "b.jpg", "annotations": []}])
    assert site.counts() == {"a.jpg": 2, "b.jpg": 0}


def test_roboflow_coco_loses_its_parent_category(site, pwd_data):
    names = [("trees", "none"), ("dead", "trees"), ("sick", "trees")]
    categories = [{"id": i, "name": name, "supercategory": parent} for i, (name, parent) in enumerate(names)]
    site.coco("_annotations.coco.json", "a.jpg", categories=categories)
    pwd_data("convert", "a.jpg")
    with Dataset.open() as dataset:
        assert dataset.class_names() == ["dead"]
    assert site.labels() == [("dead", site.box)]


def test_coco_polygons_masks_crowds_and_stages(site):
    kinds = [
        {"segmentation": [[20, 30, 70, 30, 45, 60]], "stage": "early"},
        {
            "bbox": [20, 30, 50, 30],
            "segmentation": {"counts": "a1", "size": [120, 160]},
            "stage": "late",
            "stage_estimated": True,
        },
        {"bbox": [0, 0, 160, 120], "iscrowd": 1},
    ]
    site.coco("all.json", "a.jpg", annotations=[{"image_id": 0, "category_id": 1} | kind for kind in kinds])
    annotation = site.read()
    assert [(each.box, len(each.polygons), each.stage) for each in annotation.labels] == [
        (site.box, 1, "early"),
        (site.box, 0, None),
    ]
    assert annotation.left_out == [("dead", "a crowd region is not one tree")]


def test_coco_with_an_unknown_category_is_refused(site):
    site.coco("all.json", "a.jpg", categories=[{"id": 2, "name": "dead"}])
    with pytest.raises(InputError, match=r"annotation 1 .*category 1"):
        site.read()


def test_coco_labels_without_an_image_are_counted(site):
    site.coco("all.json", "a.jpg", "gone.jpg")
    whole_folder, one_image = site.find(), site.find("a.jpg")
    assert "gone.jpg" in whole_folder.problems[0].cause
    assert not one_image.problems
    assert len(whole_folder.unplaced) == len(one_image.unplaced) == 1


@pytest.mark.parametrize("sources", [["set"], ["set/annotations"], ["set/train2017", "set/val2017"]])
def test_coco_splits_may_number_their_images_alike(site, sources):
    site.photos("set/train2017/1.jpg", "set/val2017/1.jpg")
    site.coco("set/annotations/instances_train2017.json", "1.jpg")
    site.coco("set/annotations/instances_val2017.json", "1.jpg", annotations=[])
    site.coco("set/annotations/captions_val2017.json", "1.jpg", annotations=[{"image_id": 0, "caption": "A tree."}])
    assert site.counts(*sources) == {"set/train2017/1.jpg": 1, "set/val2017/1.jpg": 0}
    assert list(site.splits(*sources).values()) == ["train", "val"]


def test_a_coco_file_named_outright_brings_only_its_images(site):
    site.photos("set/images/f1/1.jpg", "set/images/f2/1.jpg")
    file = site.coco("set/annotations/instances_val.json", "D:\\data\\f2\\1.jpg")
    assert site.splits(file) == {"set/images/f2/1.jpg": "val"}
    assert site.counts("set/images/f1") == {"set/images/f1/1.jpg": None}
    assert site.counts("set/images/f1", "set/images/f2", labels=[file]) == {
        "set/images/f1/1.jpg": None,
        "set/images/f2/1.jpg": 1,
    }
