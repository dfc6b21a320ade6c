"""Hostile and unlucky input through the whole command: refused quickly, in little memory, and kept in its folder."""

import base64
import io
import json
import os
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from random import Random

import geopandas
import pytest
import shapely
from openpyxl import Workbook

from pwd_data import LabelOptions, convert, stats
from pwd_data.errors import InputError
from pwd_data.formats import drawing
from pwd_data.text import MB

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits, links and permissions")
CAPPED = """
import json, resource, sys
from pathlib import Path
import geopandas, openpyxl, pyogrio, rasterio, pwd_data.tiling
size = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (size + 2**30,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
def cause(folder):
    labels = pwd_data.LabelOptions([*Path(folder).iterdir()], crown_size=4)
    tiling = {"size": 32, "overlap": 31} if folder in ("boxes", "overlaps") else {}
    return " ".join(each.cause for each in pwd_data.tile("scene.tif", labels=labels, **tiling).problems)
print(json.dumps({folder: cause(folder) for folder in sys.argv[1:]}))
"""


def sparse(name, size):
    Path(name).parent.mkdir()
    with Path(name).open("wb") as file:
        file.truncate(size)


def crowns(name):
    frame = geopandas.GeoDataFrame({"label": ["dead"]}, geometry=[shapely.box(500_005, 3_299_985, 500_017, 3_299_992)])
    frame.set_crs(32650).to_file(name, "LIBKML" if name.endswith(".kml") else None)


@linux_only
def test_past_each_limit_the_refusal_is_quick_and_small(site):
    site.scene()
    for name, size in {
        "json/a.json": 1025,
        "xml/a.xml": 65,
        "txt/a.txt": 65,
        "kml/a.kml": 257,
        "csv/a.csv": 257,
        "xlsx/a.xlsx": 257,
        "yaml/a.yaml": 2,
    }.items():
        sparse(name, size * MB)
    site.write("nested/a.json", "[" * 100_000 + "]" * 100_000)
    site.write(
        "deep/a.xml", "<annotation>" + "<a>" * 100_000 + "</a>" * 100_000 + "<object><bndbox/></object></annotation>"
    )
    site.write("deeper/a.kml", "<kml>" + "<Folder>" * 100_000 + "</Folder>" * 100_000 + "</kml>")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    site.write("laughs/a.xml", f'<!DOCTYPE a [<!ENTITY e0 "ha">{laughs}]><annotation>&e10;</annotation>')
    aliases = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
    site.write("aliases/a.yaml", f"a0: &a0 x\n{aliases}names: *a12")
    site.write("rows/a.txt", "0 0 0 0 0\n" * 1_000_001)
    site.write("wide/a.csv", "lon,lat" + ",a" * 998 + "\n" + "1\n" * 1_000_000)
    properties = [{"properties": dict.fromkeys(map(str, range(1000)))}, *[{}] * 500_000]
    site.write("fields/a.geojson", {"type": "FeatureCollection", "features": properties})
    site.labelme("boxes/a.json", [site.shape(((0, 0), (160 - n / 1000, 120))) for n in range(3000)])
    site.labelme("names/a.json", [site.shape(((1, 1), (2, 2)), label=f"tree {n}") for n in range(1001)])
    site.labelme("overlaps/a.json")
    site.write("long/a.csv", "lon,lat" + "\n" * 1_048_576 + "118,30")
    for name in ("bomb/a.kmz", "book/a.xlsx"):
        Path(name).parent.mkdir()
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("doc.kml", "<kml/>")
            archive.filelist[0].file_size = 3000 * MB
    expected = dict.fromkeys(("kml", "csv", "xlsx", "bomb", "book"), "limit of 256 MB")
    expected |= dict.fromkeys(("xml", "txt"), "limit of 64 MB")
    expected |= dict.fromkeys(("wide", "fields"), "limit of 20,000,000 cells")
    expected |= dict.fromkeys(("deep", "deeper"), "limit of 100 levels")
    expected |= {
        "json": "limit of 1,024 MB",
        "yaml": "limit of 1 MB",
        "rows": "labels are past the limit of 1,000,000",
        "long": "limit of 1,048,576 rows",
        "names": "names on one image are past the limit of 1,000",
        "nested": "not valid JSON",
        "boxes": "boxes on tiles",
        "overlaps": "overlapping tiles",
        "laughs": "entities",
        "aliases": "data.yaml",
    }
    settings = os.environ | {"MALLOC_ARENA_MAX": "2"}
    ran = subprocess.run(
        [sys.executable, "-X", "faulthandler", "-c", CAPPED, *expected], capture_output=True, text=True, env=settings
    )
    assert ran.returncode == 0, ran.stderr
    assert {name: cause for name, cause in json.loads(ran.stdout).items() if expected[name] not in cause} == {}


@pytest.mark.parametrize("name", ["labelme.json", "coco.json", "createml.json", "a.xml", "a.geojson", "a.gpkg"])
def test_each_reader_counts_its_labels(site, monkeypatch, name):
    site.scene("a.tif")
    if name == "a.xml":
        site.voc(filename="a.tif")
    elif name == "labelme.json":
        site.labelme(name, imagePath="a.tif")
    elif name == "coco.json":
        site.coco(name, "a.tif")
    elif name == "createml.json":
        box = {"label": "dead", "coordinates": dict.fromkeys(("x", "y", "width", "height"), 9)}
        site.write(name, [{"image": "a.tif", "annotations": [box]}])
    else:
        crowns(name)
    monkeypatch.setattr(drawing, "MAX_LABELS", 1)
    assert site.counts("a.tif", labels=[name]) == {"a.tif": 1}
    monkeypatch.setattr(drawing, "MAX_LABELS", 0)
    with pytest.raises(InputError, match="labels are past the limit"):
        site.read("a.tif", labels=[name])


def test_limits_on_classes_and_their_names(site):
    site.photos("a.jpg", "b.jpg")
    site.labelme("b.json", [site.shape(label="松" * 200)])
    assert site.labels("b.jpg") == [("松" * 200, site.box)]
    site.labelme("b.json", [site.shape(label="松" * 201)])
    with pytest.raises(InputError, match="at most 200 characters"):
        site.read("b.jpg")

    site.write("a.txt", "10000" + site.row[1:])
    with pytest.raises(InputError, match="class number below 10,000"):
        site.read("a.jpg")
    site.write("a.txt", site.row)
    site.write("classes.txt", "dead\n" * (MB // 5 + 1))
    with pytest.raises(InputError, match="limit of 1 MB"):
        site.read("a.jpg")
    site.write("data.yaml", "names: {0: dead, 20000: far}")
    with pytest.raises(InputError, match="limit of 10,000 classes"):
        site.read("a.jpg")


def test_folders_are_followed_to_a_depth_of_64(site):
    site.photos("d/" * 64 + "a.jpg", "d/" * 65 + "b.jpg")
    inputs = site.find()
    assert [item.image.name for item in inputs.items] == ["a.jpg"]
    assert [problem.cause for problem in inputs.problems] == ["folders are nested past 64 levels"]


def test_a_workbooks_entities_are_not_expanded(site):
    site.scene()
    book = Workbook()
    for row in (("easting", "northing"), (500_009, 3_299_990)):
        book.active.append(row)
    book.save(clean := io.BytesIO())
    with zipfile.ZipFile(clean) as parts, zipfile.ZipFile("a.xlsx", "w") as archive:
        for name in parts.namelist():
            text = parts.read(name).replace(b"<worksheet ", b'<!DOCTYPE a [<!ENTITY e "500009">]><worksheet ')
            archive.writestr(name, text.replace(b"<v>500009", b"<v>&e;"))
    with pytest.raises(InputError, match="not a readable workbook"):
        site.read("scene.tif", labels=["a.xlsx"], crown_size=4)


@linux_only
def test_unreadable_folders_and_files_are_named(site):
    # Root reads everything, unless it gives up that right.
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    if prefix and (not shutil.which("setpriv") or subprocess.run([*prefix, "true"]).returncode):
        pytest.skip("root cannot give up its rights here")
    for number, name in enumerate(("in/good.jpg", "in/locked.jpg", "in/b.jpg", "in/shut/a.jpg", "set/images/a.jpg")):
        site.photos(name, size=(160, 120 + number))
    site.labelme("in/b.json")
    site.labelme("set/labels/a.json")
    locked = ["in/b.json", "in/locked.jpg", "in/shut", "set/labels"]
    for name in locked:
        Path(name).chmod(0)
    command = [*prefix, sys.executable, "-c", "from pwd_cli.data import main; main()"]
    ran = subprocess.run([*command, "convert", "in", "set/images", "--json"], capture_output=True, text=True)
    for name in locked:
        Path(name).chmod(0o700)
    problems = json.loads(ran.stdout)["problems"]
    assert ran.returncode == 1 and sorted(os.path.relpath(each["file"]) for each in problems) == locked
    assert all("Permission denied" in each["cause"] for each in problems)


@linux_only
def test_no_link_leads_a_name_out_of_the_folder(site, here):
    site.photos("private/p.jpg", "given/images/own.jpg")
    Path("given/images/p.jpg").symlink_to(here / "private/p.jpg")
    Path("given/more").symlink_to(here / "private")
    site.coco("given/all.json", "images/p.jpg", "more/p.jpg", "images/own.jpg")
    site.write("given/data.yaml", "train: [images, more]\nnames: [dead]")
    for source in ("given/all.json", "given/data.yaml"):
        inputs = site.find(source)
        assert [site.name(item) for item in inputs.items] == ["given/images/own.jpg"]
        assert ["a link leads it out" in problem.cause for problem in inputs.problems] == [True, True]


@linux_only
def test_a_link_to_a_device_is_not_read(site):
    site.photos("a.jpg")
    Path("a.txt").symlink_to(os.devnull)
    assert site.counts() == {"a.jpg": None}


def test_names_in_a_label_file_never_choose_where_we_write(site, here):
    inside = base64.b64encode(site.jpeg()).decode()
    site.labelme("in/a.json", [site.shape(label="../../x")], imagePath="../../../out.jpg", imageData=inside)
    assert convert("in", "deep/er/dataset").stats.boxes == 1
    written = {path for path in here.rglob("*") if path.is_file()} - {here / "in/a.json"}
    assert all(path.is_relative_to(here / "deep/er/dataset") for path in written)
    assert [path.name for path in written if path.suffix == ".jpg"] == ["a.jpg"]


POINTING = {
    "link.kml": "<kml><Document><NetworkLink><Link><href>{url}</href></Link></NetworkLink>"
    "<Placemark><styleUrl>{url}#a</styleUrl></Placemark></Document></kml>",
    "schema.kml": '<kml xmlns:gml="http://www.opengis.net/gml" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
    'xsi:schemaLocation="a {url}?SERVICE=WFS&amp;REQUEST=DescribeFeatureType&amp;TYPENAME=a">'
    "<gml:featureMember/></kml>",
    "service.gpx": '<gpx><WFS_Capabilities version="1.0.0"><Capability><Request><GetCapabilities><DCPType><HTTP>'
    '<Get onlineResource="{url}"/></HTTP></DCPType></GetCapabilities></Request></Capability></WFS_Capabilities></gpx>',
    "virtual.kml": "<kml><OGRVRTDataSource><OGRVRTLayer name='a'><SrcDataSource>{url}</SrcDataSource>"
    "</OGRVRTLayer></OGRVRTDataSource></kml>",
    # GDAL, given any of these, does call the address.
    **dict.fromkeys(
        ("named.kml", "named.gpx", "named.shp", "named.gpkg"),
        "<OGRVRTDataSource><OGRVRTLayer name='a'><SrcDataSource>{url}</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>",
    ),
    "crs.geojson": '{{"type": "FeatureCollection", "crs": {{"type": "link", "properties": {{"href": "{url}"}}}}, '
    '"features": []}}',
    "type.xml": '<!DOCTYPE annotation SYSTEM "{url}"><annotation/>',
}


def test_no_label_file_reaches_the_network(site, monkeypatch):
    site.scene()
    for companion in ("named.shx", "named.dbf"):
        site.write(companion, "")
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    monkeypatch.setenv("no_proxy", "*")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for name, text in POINTING.items():
            site.write(name, text.format(url=f"http://127.0.0.1:{server.getsockname()[1]}/a.kml"))
            assert not (convert("scene.tif", labels=LabelOptions([Path(name)])).stats or stats()).boxes
            with pytest.raises(BlockingIOError):
                print(name, server.accept())


@pytest.mark.parametrize("name", ["松 林/소나무 1", "a!b#c;d?e%20f"[: None if os.name == "posix" else 7]])
@pytest.mark.parametrize("suffix", [".gpkg", ".shp"])
def test_any_path_takes_a_layer(site, name, suffix):
    site.scene("made/a.tif")
    crowns(f"made/a{suffix}")
    Path(name).parent.mkdir(exist_ok=True)
    for file in Path("made").iterdir():
        file.rename(name + file.suffix)
    assert convert(f"{name}.tif").stats.boxes == 1


@pytest.mark.parametrize(
    "boxes", [[(900, 30, 950, 60)], [(20, 30, 70, 60), *[(200, y, 250, y + 9) for y in (1, 20, 40)]]]
)
def test_labels_for_a_larger_image_are_refused(site, boxes):
    site.photos("a.jpg")
    site.labelme(shapes=[site.shape((box[:2], box[2:])) for box in boxes], imageWidth=None)
    result = convert(".")
    assert "outside its image" in result.problems[0].cause and not result.scenes


def test_an_image_with_only_flat_boxes_is_no_negative(site):
    site.photos("a.jpg")
    site.labelme(shapes=[site.shape(((20, 30), (20, 60)))])
    assert convert(".").stats.unchecked == 1


def test_an_encoding_meant_for_other_files_does_not_garble_those_already_read(site):
    for stem, (label, encoding) in {"a": ("健康", "utf-8"), "b": ("枯死松树", "gbk"), "c": ("sick", "ascii")}.items():
        site.photos(f"{stem}.jpg")
        file = site.labelme(f"{stem}.json", [site.shape(label=label)])
        file.write_bytes(file.read_bytes().decode().encode(encoding))
    (problem,) = convert(".").problems
    assert problem.path.name == "b.json" and "--encoding gbk" in problem.remedy
    result = convert(".", labels=LabelOptions(encoding="gbk"))
    (problem,) = result.problems
    assert problem.path.name == "a.json" and "read as UTF-8 before" in problem.cause
    assert result.stats.class_names == ["sick", "枯死松树"] and result.stats.labels.background == 1


@pytest.mark.parametrize("name", ["a.gpkg", "a.shp", "a.dbf", "a.prj", "a.kml", "a.kmz", "a.xlsx"])
def test_damaged_layers_are_read_or_refused(site, name):
    site.scene("a.tif")
    if name == "a.xlsx":
        book = Workbook()
        for row in (("easting", "northing"), (500_009, 3_299_990)):
            book.active.append(row)
        book.save(name)
    else:
        crowns({"a.dbf": "a.shp", "a.prj": "a.shp", "a.kmz": "a.kml"}.get(name, name))
    if name == "a.kmz":
        with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.write("a.kml")
        Path("a.kml").unlink()
    clean = Path(name).read_bytes()
    assert len(site.read(crown_size=4).labels) == 1

    random = Random(0)
    for _ in range(int(os.environ.get("FUZZ", 20))):
        start = random.randrange(len(clean))
        Path(name).write_bytes(clean[:start] + random.randbytes(2) + random.choice([clean[start + 2 :]] * 4 + [b""]))
        try:
            assert list(site.read_all(crown_size=4)) == ["a.tif"]
        except InputError as error:
            assert error.path.stem == "a"
