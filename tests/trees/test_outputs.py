"""The files for crews, read back as GDAL, Excel and a browser read them."""

import codecs
import json
import os
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely

from pwd_data.errors import InputError, UsageError
from pwd_data.formats import LabelOptions, find_inputs
from pwd_data.trees import ScanOptions, open_survey, read_compartments, read_truth, score_trees, write_trees

BOXES = [(20, 20, 60, 50), (110, 100, 140, 130), (250, 150, 280, 190)]
SUFFIXES = [".gpkg", ".geojson", ".shp", ".kml", ".gpx", ".csv", ".xlsx"]
NAME = "=马尾松 소나무 &.tif" if os.name == "nt" else "=马尾松 소나무 <b>&.tif"


def grid_box(left, top, right, bottom):
    return shapely.box(640_000 + left / 10, 3_452_000 - bottom / 10, 640_000 + right / 10, 3_452_000 - top / 10)


@pytest.fixture
def found(kit, here):
    return kit.run_survey([kit.write_crowns(here / NAME, BOXES, (400, 200))], crs="EPSG:4548", pictures=True)


@pytest.fixture
def stands(here):
    outlines = [(0, 0, 200, 200), (200, 0, 300, 400), (300, 0, 400, 200), (350, 0, 450, 1), (900, 0, 1000, 100)]
    codes = {"小班号": ["007", "008", "009", "010", "<i>소반</i>"]}
    layer = gpd.GeoDataFrame(codes, geometry=[grid_box(*box) for box in outlines], crs=32650)
    layer.to_crs(4490).to_file(here / "stands.shp")
    return read_compartments(here / "stands.shp")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_format_opens_in_gdal_with_its_text_intact(found, stands, here, suffix):
    write_trees(found, here / f"树 list{suffix}", stands)
    layer = {".gpx": "waypoints", ".gpkg": "trees", ".xlsx": "trees"}.get(suffix)
    rows = gpd.read_file(here / f"树 list{suffix}", layer=layer, encoding="utf-8" if suffix == ".csv" else None)
    rows.columns = [name.removeprefix("ogr_") for name in rows.columns]
    assert rows["class"].tolist() == ["疫木", "고사목", "疫木"]
    assert rows["stage"].tolist() == ["early", "late", "early"]
    assert rows[{".shp": "compart", ".gpx": "cmt"}.get(suffix, "compartment")].tolist() == ["007", "007", "008"]
    assert set(rows["source"]) == {"'" * (suffix == ".csv") + NAME}
    assert rows[["xmin", "ymin", "xmax", "ymax"]].to_numpy(float).tolist() == list(map(list, BOXES))
    assert rows["crown_m"].astype(float).tolist() == [3.5, 3, 3.5]
    if suffix not in (".kml", ".gpx"):
        assert rows["status"].fillna("").tolist() == [""] * 3
    true = gpd.GeoSeries([grid_box(*box).centroid for box in BOXES], crs=32650)
    for crs, columns, within in ((4326, ["longitude", "latitude"], 1e-8), (4548, ["easting", "northing"], 1e-3)):
        assert rows[columns].to_numpy(float) == pytest.approx(shapely.get_coordinates(true.to_crs(crs)), abs=within)
    if suffix not in (".csv", ".xlsx"):
        assert rows.crs.to_epsg() == (4548 if suffix in (".gpkg", ".shp") else 4326)
        assert rows.to_crs(32650).distance(true).max() < 0.002


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_list_beside_its_scene_is_never_taken_for_labels(found, here, suffix):
    write_trees(found, (here / NAME).with_suffix(suffix))
    (item,) = find_inputs([here / NAME], LabelOptions(crown_size=3)).items
    assert item.read(found.views[0].frame) is None


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".html"])
def test_a_healthy_forest_gives_an_empty_list(kit, here, stands, suffix):
    found = kit.run_survey([kit.write_crowns(here / "healthy.tif", [], (400, 200))], pictures=True)
    write_trees(found, here / f"none{suffix}", stands)
    if suffix == ".html":
        assert "0 suspected trees" in (here / "none.html").read_text(encoding="utf-8")
    elif suffix == ".xlsx":
        assert pd.read_excel(here / "none.xlsx").empty
    else:
        assert len(gpd.read_file(here / f"none{suffix}", layer=0)) == 0


def test_spreadsheets_keep_text_as_text(found, here):
    write_trees(found, here / "trees.xlsx")
    write_trees(found, here / "trees.csv")
    cell = openpyxl.load_workbook(here / "trees.xlsx")["trees"]["M2"]
    assert (cell.value, cell.data_type) == (NAME, "s")
    assert (here / "trees.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"id,")


@pytest.mark.parametrize(
    "label", ["＝1+1 </script><img src=x>\x01\uffff", "\t@SUM(1)'); DROP TABLE trees; --<img src=x>", "+1+1", "-1+1"]
)
def test_a_label_stays_text(found, here, label):
    found = replace(found, trees=found.trees.assign(**{"class": pd.array([label] * 3, "string")}))
    for suffix in (".html", ".csv", ".gpkg", ".kml", ".gpx", ".xlsx"):
        write_trees(found, here / f"trees{suffix}")
    assert "<img src=x" not in (here / "trees.html").read_text(encoding="utf-8")
    assert pd.read_csv(here / "trees.csv")["class"][0] == f"'{label}"
    assert gpd.read_file(here / "trees.gpkg")["class"][0] == label
    read = [pd.read_excel(here / "trees.xlsx")["class"][0]]
    for suffix in (".kml", ".gpx"):
        elements = (each for each in ElementTree.parse(here / f"trees{suffix}").iter() if each.text)
        read.append(next(each.text for each in elements if each.tag.endswith("}class") or each.get("name") == "class"))
    assert [text.strip() for text in read] == [label.strip("\t\x01\uffff")] * 3


def test_a_compartments_code_is_no_formula_in_the_file_of_counts(found, here):
    gpd.GeoDataFrame({"小班号": ["=1+1"]}, geometry=[grid_box(0, 0, 400, 200)], crs=32650).to_file("stands.gpkg")
    for file in write_trees(found, here / "trees.csv", read_compartments(here / "stands.gpkg")):
        assert set(pd.read_csv(file).compartment) == {"'=1+1"}


def test_rows_that_one_sheet_cannot_hold_go_on_the_next(found, here, monkeypatch):
    monkeypatch.setattr("pwd_data.trees.writers.EXCEL_ROWS", 2)
    write_trees(found, here / "trees.xlsx")
    sheets = pd.read_excel(here / "trees.xlsx", sheet_name=None)
    assert {name: rows.id.tolist() for name, rows in sheets.items()} == {"trees": [1, 2], "trees 2": [3]}


def test_none_found_differs_from_not_flown(found, stands, here):
    _, beside = write_trees(found, here / "trees.kml", stands)
    counts = pd.read_csv(beside, dtype={"compartment": str})
    assert counts.status.tolist() == ["trees found"] * 2 + ["none found", "none found in the part flown", "not flown"]
    assert counts.trees.tolist() == [2, 1, 0, 0, 0]
    assert counts.share_surveyed.tolist() == [1, 0.5, 1, 0.5, 0]
    assert counts.trees_per_ha.tolist() == pytest.approx([50, 50, 0, 0, np.nan], rel=0.002, nan_ok=True)


@pytest.mark.parametrize("mine", ["trees.dbf", "trees.qix"])
def test_files_are_not_replaced_unasked(found, here, mine):
    (here / mine).write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        write_trees(found, here / "trees.shp")
    assert (here / mine).read_text() == "mine"
    write_trees(found, here / "trees.shp", overwrite=True)
    assert len(gpd.read_file(here / "trees.shp")) == 3 and not (here / "trees.qix").exists()
    with pytest.raises(UsageError, match="extension"):
        write_trees(found, here / "trees.docx")


@pytest.mark.parametrize("crs", ["EPSG:32650", None])
def test_scoring_counts_trees_one_to_one(kit, here, crs):
    scene = kit.write_crowns(here / "scene.tif", BOXES, (400, 200), crs)
    labels = [("dead", BOXES[0]), ("dead", (30, 20, 70, 50)), ("dead", BOXES[1]), ("Notree", BOXES[2])]
    shapes = [{"label": name, "points": [box[:2], box[2:]], "shape_type": "rectangle"} for name, box in labels]
    (here / "scene.json").write_text(json.dumps({"shapes": shapes, "imagePath": "scene.tif"}))
    truth = read_truth(open_survey([scene], ScanOptions()), LabelOptions([here / "scene.json"]))
    score = score_trees(kit.run_survey([scene]), truth)
    assert (score.true_trees, score.found, score.false_alarms, score.precision, score.recall) == (3, 2, 1, 2 / 3, 2 / 3)
    assert score.false_alarms_per_km2 == (pytest.approx(1 / 0.0008, rel=0.002) if crs else None)


def test_scoring_keeps_to_the_labelled_area(found, here):
    gpd.GeoSeries([grid_box(*BOXES[0]).centroid], crs=32650).to_file(here / "checked.gpkg")
    gpd.GeoSeries([grid_box(0, 0, 200, 200)], crs=32650).to_file(here / "plot.gpkg")
    options = LabelOptions([here / "checked.gpkg"], crown_size=3, area=here / "plot.gpkg")
    score = score_trees(found, read_truth(open_survey([here / NAME], ScanOptions()), options))
    assert (score.found, score.missed, score.false_alarms) == (1, 0, 1)
    assert score.area_km2 == pytest.approx(0.0004, rel=0.002)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_the_page_in_a_browser(found, stands, here):
    from playwright.sync_api import sync_playwright

    write_trees(found, here / "map.html", stands)
    with sync_playwright() as playwright:
        page, errors, requests = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((here / "map.html").as_uri())
        assert page.evaluate("[...document.images].map(image => image.naturalWidth)") == [112] * 3
        assert NAME in page.inner_text("aside") and "<i>소반</i>" in page.inner_text("table")
        picture, mark = page.locator("image").bounding_box(), page.locator("circle").first.bounding_box()
        assert (mark["x"] + mark["width"] / 2 - picture["x"]) / picture["width"] == pytest.approx(0.1, abs=0.01)
        page.locator("circle").nth(1).click()
        assert "고사목" in page.inner_text("article.chosen")
        page.get_by_label("early").uncheck()
        assert page.locator("article:visible").count() == page.locator("circle:visible").count() == 1
    assert not errors
    assert [url for url in requests if not url.startswith("data:")] == [(here / "map.html").as_uri()]
