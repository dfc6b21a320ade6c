"""Surveys as foresters bring them: sample plots, their own column headings, and two platforms."""

from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from openpyxl import Workbook
from pyproj import Transformer

from pwd_data import ImageOptions, LabelOptions, boxes, check, classes, split, tile

WEST, NORTH = 500_000, 3_400_000  # of `make.raster`, at 0.1 m
PIXELS = np.array([(30 + 47 * number, 40 + 31 * number) for number in range(6)])
EASTINGS, NORTHINGS = WEST + PIXELS[:, 0] / 10, NORTH - PIXELS[:, 1] / 10
LONLAT = np.transpose(Transformer.from_crs(32649, 4326, always_xy=True).transform(EASTINGS, NORTHINGS))
HEALTH = ["枯死", "枯死", "健康", "枯死", "健康", "枯死"]


@pytest.fixture
def with_points(make):
    make.raster("scene.tif", (320, 240))

    def add(lonlat=LONLAT, label_field=None, **columns):
        if columns:
            pd.DataFrame({"经度": lonlat[:, 0], "纬度": lonlat[:, 1], **columns}).to_excel("points.xlsx", index=False)
        return tile("scene.tif", labels=LabelOptions("points.xlsx", crown_size=2, label_field=label_field))

    return add


@pytest.mark.parametrize("values", [HEALTH, ["阳性", "阳性", "阴性", "阳性", "阴性", "阳性"]])
def test_healthy_trees_are_known_under_any_heading(with_points, values):
    labels = with_points(树木状态=values, 类型=["马尾松"] * 6, GPS状态=["正常"] * 6).labels
    assert (labels.kept, labels.background) == (4, 2)


@pytest.mark.parametrize(
    ("heading", "sick", "sound"),
    [
        ("是否感病", "是", "否"),
        ("是否健康", "否", "是"),
        ("Infected (Y/N)", "Y", "n"),
        ("is_pwd", 1, 0),
        ("sick", True, False),
    ],
)
def test_a_yes_or_no_field_says_which_trees_are_healthy(with_points, heading, sick, sound):
    answers = [sound if each == "健康" else sick for each in HEALTH]
    labels = with_points(**{heading: answers}, 疫木是否清理=list("是否否否否否")).labels
    assert (labels.kept, labels.background) == (4, 2)
    assert with_points(**{heading: [sound] * 6}).labels.background == 6


@pytest.mark.parametrize("column", [{"病树": range(6)}, {"infected": ["x"] * 6}])
def test_numbers_and_ticks_are_no_answers(with_points, column):
    assert with_points(**column).stats.class_names == ["tree"]


def test_healthy_trees_under_a_class_that_is_a_target_are_refused(with_points):
    (problem,) = with_points(类别=["马尾松"] * 6, 树况=HEALTH).problems
    assert '"树况" says 健康' in problem.cause and with_points(label_field="树况").labels.background == 2


def test_remarks_are_not_taken_for_the_class(with_points):
    assert "--default-label" in with_points(备注=["正常", "信号差", "", "", "", ""]).problems[0].remedy
    assert tile("scene.tif", labels=LabelOptions("points.xlsx", crown_size=2, default_label="sick")).labels.kept == 6


def test_stages_are_known_under_any_heading(with_points):
    counts = with_points(感病程度=["早期", "中期", "枯死"] * 2).stats.splits["train"]
    assert counts.stages == {"early": 2, "middle": 2, "late": 2, "unknown": 0}


def test_a_heading_merged_over_two_rows_is_found(with_points):
    book = Workbook()
    for row in (["调查表"], ["序号", "坐标", None, "类别"], [None, "经度", "纬度"]):
        book.active.append(row)
    for number, name in enumerate("aabbcc"):
        book.active.append([number, *LONLAT[number], name])
    book.active.merge_cells("D2:D3")
    book.save("points.xlsx")
    assert with_points().stats.class_names == ["a", "b", "c"]


def test_a_forgotten_label_field_changes_nothing(with_points):
    with_points(label_field="k", k=list("aabbcc"))
    (problem,) = with_points().problems
    assert '--label-field "k"' in problem.cause and [each.labels for each in classes().meanings] == [2, 2, 2]


@pytest.mark.parametrize("steps", [10_000, 3600])
def test_positions_rounded_past_a_crowns_width_are_refused(with_points, steps):
    spread = LONLAT + np.arange(6)[:, None] / 1000
    (problem,) = with_points((spread * steps).round() / steps, k=list("aaaaaa")).problems
    assert "rounded" in problem.cause


@pytest.mark.parametrize("options", [{"size": 320}, {"size": 128}])
@pytest.mark.parametrize("turn", [0, 30])
def test_sample_plots_give_tiles_that_lie_inside_them(make, images, options, turn):
    plots = [shapely.affinity.rotate(shapely.box(x, 75, x + 250, 325), turn) for x in (83, 590)]
    crowns = np.array(make.crowns(960, 400, 150))
    crowns = crowns[shapely.contains_xy(shapely.union_all(plots).buffer(-25), boxes.centres(crowns))]
    make.raster("scene.tif", (960, 400), crowns.tolist())
    on_map = shapely.transform(plots, lambda xy: xy * (0.1, -0.1) + (WEST, NORTH))
    geopandas.GeoDataFrame(geometry=on_map, crs=32649).to_file("plots.gpkg")
    labels = LabelOptions(area=Path("plots.gpkg"))
    tile("scene.tif", labels=labels, **options)
    assert not check().leaks and tile("scene.tif", labels=labels).scenes[0].status == "unchanged"
    assert split(ratios=(1, 0, 0)).stats.labels.kept == len(crowns) > 20
    for image in (image for image in images() if image.checked):
        x, y, width, height = image.window
        assert (shapely.box(x, y, x + width, y + height) - shapely.union_all(plots)).area <= 0.01 * width * height
        assert all(np.isclose(crowns, np.add(box, (x, y, x, y))).any(axis=1).any() for box in image.boxes)


@pytest.mark.parametrize("gsd", [None, 0.3])
def test_small_round_plots_give_their_trees_and_their_healthy_ground(make, images, gsd):
    make.raster("scene.tif", (2000, 400), [(180, 180, 220, 220)])
    plots = shapely.buffer(shapely.points([(WEST + x, NORTH - 20) for x in (20, 100, 180)]), 14.6)
    geopandas.GeoDataFrame(geometry=plots, crs=32649).to_file("plots.gpkg")
    tile("scene.tif", labels=LabelOptions(area=Path("plots.gpkg")), imagery=ImageOptions(gsd=gsd))
    split(ratios=(1, 0, 0))
    assert sorted(len(image.boxes) for image in images() if image.checked) == [0, 0, 1]


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(("crs", "east", "refused"), [(2382, -115, True), (2382, 5000, False), (32649, -115, False)])
def test_the_same_ground_on_a_datum_with_no_shift_is_refused(make, together, crs, east, refused):
    make.raster("new.tif", (300, 200), [(10, 10, 40, 40)], crs="EPSG:4546")
    make.raster("old.tif", (300, 200), [(10, 10, 40, 40)], crs=f"EPSG:{crs}", corner=(WEST + east, NORTH))
    tile("new.tif" if not together else ["new.tif", "old.tif"])
    result = tile(["old.tif", "new.tif"])
    assert [(each.path.name, "Xian 1980" in each.cause) for each in result.problems] == [("old.tif", True)] * refused
    assert len(result.scenes) == 2 - refused


def test_tile_names_the_classes_that_it_made(make, pwd_data):
    make.raster("scene.tif", (300, 200), [("roof", 10, 10, 40, 40), ("非疫木", 50, 50, 80, 80)])
    assert "Learned as diseased: roof." in pwd_data("tile", "scene.tif").err


@pytest.mark.parametrize(("scenes", "trees"), [(1, 60), (2, 30), (3, 10)])
def test_the_only_scene_of_a_platform_is_trained_on(make, scenes, trees):
    for number in range(scenes):
        corner = (WEST + 500 * number, NORTH)
        make.raster(f"drone{number}.tif", (256, 256), make.crowns(256, 256, trees, seed=number), corner=corner)
    make.raster("satellite.tif", (64, 64), make.crowns(64, 64, 15, 4), corner=(WEST, NORTH + 5000), pixel=0.5)
    splits = tile(".", size=64).stats.splits
    assert splits["train"].platform_boxes["satellite"] == 15 and splits["val"].boxes and splits["test"].boxes
