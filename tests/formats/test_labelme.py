import base64

import numpy as np
import pytest
from PIL import Image, ImageOps

from pwd_data.dataset import Dataset
from pwd_data.errors import InputError
from pwd_data.imagery import Frame

DIAMOND = [[60, 20], [100, 50], [85, 70], [45, 40]]


@pytest.fixture(autouse=True)
def photo(site):
    site.photos("a.jpg")


@pytest.mark.parametrize(
    ("kind", "points", "box", "outlined"),
    [
        ("rectangle", [[70, 30], [20, 60]], (20, 30, 70, 60), False),
        ("rectangle", [[20, 30], [70, 30], [70, 60], [20, 60]], (20, 30, 70, 60), False),
        ("rectangle", [[-12, -8], [40, 30]], (-12, -8, 40, 30), False),
        ("circle", [[80, 60], [92, 76]], (60, 40, 100, 80), False),
        ("mask", [[20, 30], [69, 59]], (20, 30, 70, 60), False),
        *[
            (k, DIAMOND, (45, 20, 100, 70), True)
            for k in ("polygon", None, "oriented_rectangle", "rotation", "quadrilateral")
        ],
    ],
)
def test_every_shape_gives_its_box(site, kind, points, box, outlined):
    site.labelme(shapes=[site.shape(points, kind)])
    (label,) = site.read().labels
    assert label.box == box
    assert label.polygons == ((tuple(map(tuple, points)),) if outlined else ())


def test_shapes_without_area_are_accounted_for(site):
    others = [([[1, 1]], "point"), (DIAMOND[:2], "line"), (DIAMOND, "linestrip"), ([], "polygon"), (DIAMOND, "cuboid")]
    site.labelme(shapes=[site.shape(), site.shape(label=" "), *(site.shape(*other) for other in others)])
    annotation = site.read()
    assert (len(annotation.labels), len(annotation.left_out), annotation.area) == (1, 6, None)


def test_an_image_whose_marks_all_fail_is_no_negative(site):
    site.labelme(shapes=[site.shape(DIAMOND[:2], "line")])
    assert site.read().area == ()
    site.labelme(shapes=[])
    assert (site.read().labels, site.read().area) == ([], None)


def test_points_need_a_crown_size_and_a_resolution(site):
    site.labelme(shapes=[site.shape([[80, 60]], "point")])
    assert site.labels(crown_size=4, gsd=0.1) == [("dead", (60, 40, 100, 80))]
    with pytest.raises(InputError, match="--crown-size"):
        site.read()
    with pytest.raises(InputError, match="--source-gsd"):
        site.read(crown_size=4)


def test_a_group_is_one_tree_per_label(site):
    parts = [site.shape(DIAMOND, "polygon", group_id=0), site.shape(group_id=0, label="Dead")]
    site.labelme(shapes=[*parts, site.shape(label="sick", group_id=0), site.shape(), site.shape()])
    assert site.labels() == [("dead", (20, 20, 100, 70)), ("sick", site.box), ("dead", site.box), ("dead", site.box)]
    assert len(site.read().labels[0].polygons) == 2


@pytest.mark.parametrize(
    ("marks", "stage"),
    [
        ({"flags": {"early": False, "late": True}}, "late"),
        ({"flags": {"early": True, "late": True}}, None),
        ({"flags": {"early": True}, "description": "beside a dead one"}, "early"),
        ({"description": "中期"}, "middle"),
        ({"description": "late stage, by the road"}, "late"),
        ({"description": "checked late in the day"}, None),
        ({"attributes": {"stage": "초기"}}, "early"),
        ({"flags": None, "description": None}, None),
    ],
)
def test_stage(site, marks, stage):
    site.labelme(shapes=[site.shape(**marks)])
    assert site.read().labels[0].stage == stage


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("tool", ["labelme 3.6", "labelme 2", "X-AnyLabeling", "labelme 5"])
def test_exif_rotation_follows_the_pixels(site, orientation, tool):
    site.photos("a.jpg", orientation=orientation)
    stored = Image.new("L", (160, 120))
    stored.paste(255, site.box)
    stored.getexif()[0x0112] = orientation
    upright = ImageOps.exif_transpose(stored)
    box = upright.getbbox()
    if tool == "labelme 5":
        site.labelme(
            shapes=[site.shape(np.reshape(box, (2, 2)).tolist())], imageWidth=upright.width, imageHeight=upright.height
        )
    elif tool == "labelme 2":
        site.write("a.json", {"shapes": [site.shape()]})
    elif tool == "labelme 3.6":
        site.labelme(version="3.6.16")
    else:
        site.labelme(shapes=[site.shape(difficult=False)], version="4.0.0")
    assert site.labels() == [("dead", box)]


@pytest.mark.parametrize("size", [(320, 240), (120, 160)])
def test_labels_of_another_size_are_refused(site, size):
    site.labelme(imageWidth=size[0], imageHeight=size[1])
    with pytest.raises(InputError, match=f"{size[0]}×{size[1]}"):
        site.read()


@pytest.mark.parametrize(("encoding", "name"), [("gbk", "枯死松树"), ("cp949", "고사목"), ("cp932", "被害木")])
def test_a_code_page_must_be_named(site, encoding, name):
    file = site.labelme(shapes=[site.shape(label=name)])
    text = file.read_text("utf-8")
    file.write_text(text, "utf-8-sig")
    assert site.labels() == [(name, site.box)]
    file.write_text(text, encoding)
    assert site.labels(encoding=encoding) == [(name, site.box)]
    with pytest.raises(InputError, match=f"--encoding {encoding}"):
        site.read()


def test_the_only_copy_of_an_image_may_be_inside(site):
    data = base64.b64encode(site.jpeg()).decode()
    site.labelme(imageData=data)
    site.labelme("train/b.json", imageData=data)
    beside, inside = site.find().items
    assert (beside.embedded, inside.embedded, inside.image.name, inside.split) == (False, True, "b.json", "train")
    assert inside.image_bytes() == site.jpeg()
    assert inside.read(Frame(160, 120)).labels[0].box == site.box


def test_convert_keeps_an_embedded_image_and_no_false_negative(site, pwd_data):
    site.labelme(shapes=[site.shape(DIAMOND[:2], "line")])
    site.labelme("b.json", imageData=base64.b64encode(site.jpeg(orientation=3)).decode())
    account = pwd_data("convert", ".", "--json").json["labels"]
    assert (account["kept"], account["left_out"]) == (1, {"a line has no area": 1})
    with Dataset.open() as dataset:
        assert [sample.boxes.tolist() for sample in dataset.samples()] == [[list(site.box)]]
