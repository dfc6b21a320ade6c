"""Damaged and oversized inputs give an InputError, which the command line prints without a traceback."""

import json
import time
from contextlib import suppress
from decimal import Decimal

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from pwd_data.errors import InputError
from pwd_data.imagery import Frame
from pwd_data.imagery.pose import PoseOptions, PoseReader
from pwd_data.trees import ScanOptions, open_survey, read_compartments

from .test_pose import EAST, PLACE

ODD_NUMBERS = [0, -1, 90, -90, 180, 1e-300, 1e300, 10**400, -(10**9), 0.001]
ODD_CELLS = [
    "",
    "nan",
    "inf",
    "-inf",
    "1e999",
    "1e308",
    "-",
    "1,5",
    "北",
    "=1+1",
    '"',
    "\0",
    "91°",
    "0",
    "90",
    "1e-320",
]
TABLE = [
    ["photo", "lon", "lat", "altitude", "agl", "yaw", "pitch", "roll"],
    ["a.jpg", "118.5", "31.2", "300", "100", "90", "-90", "0"],
    ["b.jpg", "118.5", "31.2002", "300", "100", "90", "-90", "0"],
]
mutations = st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=6)


def mutated(data, changes, within=None):
    data = bytearray(data)
    for place, value in changes:
        data[int(place * (within or len(data)))] = value
    return bytes(data)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@pytest.fixture(scope="module")
def pixels():
    pixels = np.full((60, 90, 3), 80, np.uint8)
    pixels[20:34, 30:44] = 230, 40, 40
    return pixels


def assert_sane(found):
    """Whatever could be read, no tree lies off the Earth."""
    places = found.trees[["longitude", "latitude"]].dropna().to_numpy()
    assert (np.abs(places) <= (181, 90)).all()
    assert len(found.views) + len(found.problems) == 1


def test_bad_files_are_named_with_cause_and_remedy_and_the_others_go_on(kit, here):
    (survey := here / "调查 조사 1").mkdir()
    good = kit.write_crowns(survey / "好 scene.tif", [(20, 20, 50, 50)], (300, 300))
    noise = np.random.default_rng(0).integers(0, 255, (200, 300, 3), np.uint8)
    photo = kit.save_photo(here / "whole.jpg", noise).read_bytes()
    bad = {
        "cut.tif": good.read_bytes()[:150_000],
        "cut.jpg": photo[: len(photo) // 2],
        "empty.jpg": b"",
        "text.tif": b"hi",
    }
    for name, data in bad.items():
        (survey / name).write_bytes(data)
    found = kit.run_survey([survey, here / "missing.tif"])
    assert sorted(problem.path.name for problem in found.problems) == sorted([*bad, "missing.tif"])
    assert all(problem.cause and problem.remedy for problem in found.problems)
    assert found.trees.xmin.tolist() == [20]
    assert [view.path for view in found.views] == [good]


@pytest.mark.parametrize("side", [8_200, 100_000])
def test_too_many_tiles_are_refused_quickly(here, side):
    band = '<VRTRasterBand dataType="Byte" band="1"/>'
    (here / "huge.vrt").write_text(f'<VRTDataset rasterXSize="{side}" rasterYSize="{side}">{band}</VRTDataset>')
    started = time.process_time()
    (problem,) = open_survey([here / "huge.vrt"], ScanOptions(size=128, overlap=120)).problems
    assert "limit of 1,000,000" in problem.cause
    assert time.process_time() - started < 3


@settings(max_examples=80)
@given(mutations)
def test_fuzzed_tags(kit, folder, pixels, changes):
    photo = kit.save_photo(folder / "a.jpg", pixels, PLACE, 600, 36, **EAST)
    data = photo.read_bytes()
    photo.write_bytes(mutated(data, changes, data.index(b"\xff\xdb")))
    if pose := PoseReader().read(photo, Frame(90, 60)):
        assert np.isfinite(pose.footprints([0, 0, 90, 60])).all()


@settings(max_examples=30)
@given(
    st.dictionaries(
        st.sampled_from([*EAST, "GimbalRollDegree", "AbsoluteAltitude"]), st.sampled_from(ODD_NUMBERS), min_size=1
    )
)
def test_odd_numbers_in_tags(kit, folder, pixels, tags):
    photo = kit.save_photo(folder / "a.jpg", pixels, PLACE, 600, 36, **EAST | {k: Decimal(v) for k, v in tags.items()})
    assert_sane(kit.run_survey([photo], kit.red_crowns))


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 7), st.sampled_from(ODD_CELLS)), min_size=1, max_size=3),
    st.booleans(),
)
def test_fuzzed_pos_tables(kit, folder, pixels, changes, on_grid):
    rows = [list(row) for row in TABLE]
    if on_grid:
        rows[0][1:3], rows[1][1:3], rows[2][1:3] = ["X", "Y"], ["3452000", "640000"], ["3452020", "640000"]
    for row, column, cell in changes:
        rows[row][column] = cell
    (folder / "pos.csv").write_text("\n".join(map(";".join, rows)), encoding="utf-8")
    photo = kit.save_photo(folder / "a.jpg", pixels, focal_35mm=36)
    with suppress(InputError):
        assert_sane(kit.run_survey([photo], kit.red_crowns, pose=PoseOptions(folder / "pos.csv", crs="EPSG:32650")))


@pytest.fixture(scope="module")
def found(kit, folder):
    return kit.run_survey([kit.write_crowns(folder / "scene.tif", [(20, 20, 50, 50)], (100, 100))])


def assert_counted_or_refused(path, found):
    with suppress(InputError):
        counts = read_compartments(path).summarise(found.trees, found.surveyed)
        assert counts.trees.sum() <= 1
        assert counts.share_surveyed.between(0, 1).all()


@settings(max_examples=40)
@given(st.sampled_from([".shp", ".dbf", ".prj", ".shx"]), mutations)
def test_fuzzed_compartment_files(folder, found, part, changes):
    outlines = [shapely.box(640_000 + x, 3_451_990, 640_008 + x, 3_452_000) for x in (0, 8)]
    gpd.GeoDataFrame({"code": ["007", "008"]}, geometry=outlines, crs=32650).to_file(folder / "stands.shp")
    file = folder / f"stands{part}"
    file.write_bytes(mutated(file.read_bytes(), changes))
    assert_counted_or_refused(folder / "stands.shp", found)


corners = st.tuples(
    st.sampled_from([118.46, 118.47, 118.48, 0, -180, 1e-300, 640_000]), st.sampled_from([31.19, 31.2, 90, 0])
)
codes = st.sampled_from([None, "", "007", 7, 1.5, 1e300, True, [1], {"a": 1}, "<b>"])


@settings(max_examples=50)
@given(st.lists(st.tuples(codes, st.none() | st.lists(corners, max_size=5)), max_size=3))
def test_odd_compartments(folder, found, stands):
    features = [
        {
            "type": "Feature",
            "properties": {"code": code},
            "geometry": ring and {"type": "Polygon", "coordinates": [ring + ring[:1]]},
        }
        for code, ring in stands
    ]
    (folder / "stands.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    assert_counted_or_refused(folder / "stands.geojson", found)
