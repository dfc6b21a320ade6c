import pytest

from pwd_data.dataset import Dataset
from pwd_data.errors import InputError


@pytest.fixture
def photo(site):
    site.photos("a.jpg")
    site.write("classes.txt", "dead\r\nsick tree\r\n\r\n")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff0 0.28125 0.375 0.3125 0.25\r\n\r\n",
        "\n 0\t0.28125\t0.375  0.3125 2.5e-1 ",
        "0 0,28125 0,375 0,3125 0,25",
        "0;0,28125;0,375;0,3125;0,25",
        "0,0.28125,0.375,0.3125,0.25",
        "# class x y w h\n0.0 0.28125 0.375 0.3125 0.25",
        "0 0.125 0.25 0.4375 0.25 0.3 0.5",
    ],
)
def test_rows_as_they_are_saved(site, photo, text):
    site.write("a.txt", text)
    assert site.labels() == [("dead", site.box)]


def test_boxes_and_polygons_share_a_file(site, photo):
    site.write("a.txt", site.row * 2 + "1 0.125 0.25 0.4375 0.25 0.25 0.5")
    assert [label.polygons for label in site.read().labels] == [(), (), (((20, 30), (70, 30), (40, 60)),)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 45 45 50 30", "fractions"),
        ("2 0.5 0.5 0.1 0.1", "class 2"),
        ("0 0.5 0.5 0.1", "3 values"),
        ("0 0.5 0.5 0.1 0.1 0.87", "prediction"),
        ("0 nan 0.5 0.1 0.1", "nan"),
        ("dead 0.5 0.5 0.1 0.1", "dead"),
        ("-1 0.5 0.5 0.1 0.1", "class number"),
    ],
)
def test_a_bad_row_refuses_the_file(site, photo, row, cause):
    site.write("a.txt", f"{site.row}{row}\n")
    with pytest.raises(InputError, match=f"line 2 .*{cause}"):
        site.read()


def test_empty_is_healthy_but_notes_are_unchecked(site, photo):
    site.photos("b.jpg")
    site.write("a.txt", "")
    site.write("b.txt", "2024-09-12, flown at 120 m.\nSun low.")
    assert site.counts() == {"a.jpg": 0, "b.jpg": None}


def test_labelimgs_stock_names_make_no_classes(site, photo, pwd_data):
    site.write("classes.txt", "dog\nperson\ncat\ndead\n")
    site.write("a.txt", "3" + site.row[1:])
    pwd_data("convert", ".")
    with Dataset.open() as dataset:
        assert dataset.class_names() == ["dead"]


def test_names_in_a_code_page(site, photo):
    site.write("a.txt", site.row)
    site.write("classes.txt", "枯死松树\r\n".encode("gbk"))
    assert site.labels(encoding="gbk") == [("枯死松树", site.box)]
    with pytest.raises(InputError, match=r"classes\.txt.*--encoding"):
        site.read()


def test_numbers_stand_in_for_missing_names(site, caplog):
    site.photos("set/images/a.jpg")
    site.write("set/labels/a.txt", site.row)
    assert site.labels() == [("0", site.box)]
    assert "classes.txt" in caplog.text


@pytest.mark.parametrize("source", ["set", "set/data.yaml"])
@pytest.mark.parametrize(
    "yaml",
    [
        "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnames: [no, '007']",
        "path: D:\\pine\\set\ntrain: [train\\images]\nval: valid/images\ntest:\nnames:\n  1: 007\n  0: no",
        "train: /content/set/train\nval: held.txt\nnames: [no, 007]",
    ],
)
def test_data_yaml(site, source, yaml):
    site.photos("set/train/images/a.jpg", "set/valid/images/a.jpg")
    site.write("set/train/labels/a.txt", site.row)
    site.write("set/valid/labels/a.txt", "1" + site.row[1:])
    site.write("set/held.txt", "./valid/images/a.jpg\n")
    site.write("set/data.yaml", yaml)
    site.write("set/README.roboflow.txt", "Exported in 2023")
    assert [each.labels[0].name for each in site.read_all(source).values()] == ["no", "007"]
    assert list(site.splits(source).values()) == ["train", "val"]


def test_darknet(site):
    site.photos("data/obj/a.jpg", "data/obj/b.jpg")
    files = {"obj/a.txt": site.row, "obj/b.txt": "", "obj.names": "dead\n", "obj.data": "classes = 1"}
    for name, text in (files | {"train.txt": "data/obj/a.jpg\r\n", "valid.txt": "C:\\dn\\data\\obj\\b.jpg"}).items():
        site.write(f"data/{name}", text)
    assert site.splits("data") == {"data/obj/a.jpg": "train", "data/obj/b.jpg": "val"}
    assert site.labels("data/obj/a.jpg") == [("dead", site.box)]


def test_one_folder_for_train_and_val_is_no_split(site):
    site.photos("images/train/a.jpg")
    site.write("data.yaml", "train: images/train\nval: images/train\nnames: [dead]")
    assert site.splits() == {"images/train/a.jpg": None}


def test_the_yaml_that_is_named_gives_split_and_names(site):
    site.photos("images/train/a.jpg", "images/train/b.jpg", "images/train/c.jpg")
    site.write("labels/train/a.txt", site.row)
    site.write("data.yaml", "train: images/train\nnames: [dead]")
    site.write("other.yaml", "train: one.txt\nval: two.txt\nnames: [sick]")
    site.write("one.txt", "images/train/a.jpg")
    site.write("two.txt", "images/train/b.jpg")
    assert site.splits("other.yaml") == {"images/train/a.jpg": "train", "images/train/b.jpg": "val"}
    assert site.read_all("other.yaml")["images/train/a.jpg"].labels[0].name == "sick"
