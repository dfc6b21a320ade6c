import contextlib
import json
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pwd_data.errors import InputError, UsageError
from pwd_data.formats import drawing, xml_files

ENTITY = '<!DOCTYPE a [<!ENTITY e "dead">]>'


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("scene.json", "", "the file is empty"),
        ("scene.json", '{"shapes": [{"label": "de', "cut short"),
        ("scene.json", '{"shapes": [{"points": [[NaN, 1]]}]}', "NaN"),
        ("scene.json", '{"shapes": [{"points": [["nan", 1]]}]}', "shape 1"),
        ("scene.json", '{"shapes": [{"points": [[1e300, 1]]}]}', "shape 1"),
        ("scene.json", '{"shapes": null}', "malformed"),
        pytest.param("scene.json", "[" * 5000 + "]" * 5000, "not valid JSON", id="nested JSON"),
        ("scene.xml", "", "not valid XML"),
        ("scene.xml", "<annotation><object>", "not valid XML"),
        ("scene.xml", f"{ENTITY}<annotation><object><name>&e;</name></object></annotation>", "entities"),
        ("scene.xml", "<annotations><image/></annotations>", "CVAT"),
        ("scene.kml", f"{ENTITY}<kml>&e;</kml>", "entities"),
        ("scene.kmz", "text", "cannot be read"),
        ("scene.gpkg", "<OGRVRTDataSource/>", "not a GeoPackage"),
        ("scene.geojson", '{"type": "Point", "coordinates": [1]}', "feature 1"),
        ("data.yaml", "names: [a]\nkpt_shape: [2, 2]", "keypoints"),
        ("scene.xlsx", "text", "workbook"),
        ("scene.csv", "lon,lat\n30,118", "swapped"),
        pytest.param("data.yaml", "names: " + "[" * 1000, "data.yaml", id="nested YAML"),
    ],
)
def test_bad_files_are_named_with_their_cause(site, name, content, cause):
    site.scene()
    site.write(name, content)
    with pytest.raises(InputError, match=cause) as raised:
        site.read()
    assert raised.value.path.name == name


def test_limits(site, monkeypatch):
    site.photos("a.jpg", "b.jpg")
    with Path("a.xml").open("wb") as file:
        file.truncate(xml_files.MAX_XML_BYTES + 1)
    with pytest.raises(InputError, match="limit of 64 MB"):
        site.read("a.jpg")
    monkeypatch.setattr(drawing, "MAX_LABELS", 2)
    site.labelme("b.json", [site.shape()] * 3)
    with pytest.raises(InputError, match="limit of 2"):
        site.read("b.jpg")


@pytest.mark.parametrize(
    "options", [{"encoding": "chinese-ish"}, {"encoding": "hex"}, {"crown_size": 0}, {"crown_size": float("nan")}]
)
def test_impossible_options(site, options):
    with pytest.raises(UsageError):
        site.find(**options)


def test_no_name_in_a_file_brings_in_an_image_from_elsewhere(site, here):
    site.photos("private/p.jpg")
    site.labelme("given/a.json", imagePath="../private/p.jpg")
    site.coco("given/all.json", str(here / "private/p.jpg"), "../private/p.jpg")
    site.write("given/data.yaml", f"path: {here}\ntrain: ../private\nval: val.txt\nnames: [dead]")
    site.write("given/val.txt", "../private/p.jpg")
    for source in ("given", "given/a.json", "given/all.json", "given/data.yaml"):
        inputs = site.find(source)
        assert not inputs.items
        assert inputs.problems


def test_photos_load_no_gis_library(site):
    site.photos("a.jpg")
    site.labelme()
    site.write("pos.csv", "photo,lon,lat\na.jpg,118,30")
    code = (
        "import sys, pathlib, pwd_data.formats as f; f.find_inputs([pathlib.Path('.')], f.LabelOptions());"
        "print(*{'shapely', 'pyogrio', 'pandas', 'pyproj', 'rasterio', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.split() == []


def _places(value):
    for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
        yield value, key
        yield from _places(value[key])


@pytest.mark.parametrize("kind", ["labelme", "coco", "createml", "geojson"])
@pytest.mark.parametrize("value", [None, True, -1, 1e308, "", "a\0", [], [[]], [None], {}, {"a": []}])
def test_any_value_anywhere_is_read_or_refused(site, kind, value):
    site.scene("a.tif")
    point = {
        "type": "Feature",
        "properties": {"label": "a"},
        "geometry": {"type": "Point", "coordinates": [500_009, 3_299_990]},
    }
    file = {
        "labelme": lambda: site.labelme(description="early"),
        "coco": lambda: site.coco("all.json", "a.tif"),
        "createml": lambda: site.write(
            "a.json",
            [
                {
                    "image": "a",
                    "annotations": [{"label": "a", "coordinates": dict.fromkeys(("x", "y", "width", "height"), 9)}],
                }
            ],
        ),
        "geojson": lambda: site.write("a.geojson", {"type": "FeatureCollection", "features": [point]}),
    }[kind]()
    assert len(site.read(crown_size=4).labels) == 1
    document = json.loads(file.read_bytes())
    for parent, key in list(_places(document)):
        kept, parent[key] = parent[key], value
        site.write(file, document)
        parent[key] = kept
        with contextlib.suppress(InputError):
            assert all(abs(v) < 1e10 for label in getattr(site.read(crown_size=4), "labels", ()) for v in label.box)


@pytest.mark.parametrize("value", ["", "nan", "1e999", "九"])
@pytest.mark.parametrize("edge", range(4))
def test_a_voc_box_without_four_numbers_is_refused(site, edge, value):
    site.photos("a.jpg")
    site.voc(box=[value if index == edge else number for index, number in enumerate(site.box)])
    with pytest.raises(InputError, match="object 1 is malformed"):
        site.read()


@pytest.mark.parametrize("name", ["a.xml", "a.txt", "a.csv", "data.yaml"])
@given(data=st.data())
def test_damaged_text_is_read_or_refused(site, name, data):
    image = "a.tif" if name == "a.csv" else "a.jpg"
    (site.scene if name == "a.csv" else site.photos)(image)
    texts = {"a.txt": site.row, "a.csv": "x,y,label\n500009,3299990,a\n", "data.yaml": "train: .\nnames: {0: a}"}
    clean = texts[name].encode() if name in texts else site.voc().read_bytes()
    start, length = data.draw(st.integers(0, len(clean))), data.draw(st.integers(0, 6))
    site.write(name, clean[:start] + data.draw(st.binary(max_size=3)) + clean[start + length :])
    with contextlib.suppress(InputError):
        assert list(site.read_all(crown_size=4)) == [image]
