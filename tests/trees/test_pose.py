"""Where a photo's pixels land, from its tags or a POS table."""

import subprocess
import sys

import numpy as np
import pytest
import shapely
from pyproj import Transformer

from pwd_data.errors import InputError
from pwd_data.imagery import read_frame
from pwd_data.imagery.pose import PoseOptions, PoseReader

PLACE = (-71.25, -36.5)
EAST = {"RelativeAltitude": 100, "GimbalYawDegree": 90, "GimbalPitchDegree": -90, "FlightYawDegree": 88}


@pytest.fixture
def read(kit, tmp_path):
    """The pose of a 360×240 photo with a 36 mm lens: from 100 m, it shows 100 m by 66.7 m."""

    def pose(options=None, lonlat=PLACE, focal=36, name="DSC01.JPG", **tags):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        path = kit.save_photo(tmp_path / name, np.zeros((240, 360, 3), np.uint8), lonlat, 600, focal, **tags)
        return PoseReader(options).read_all({path: read_frame(path)}, None)[path]

    return pose


def bearing_and_distance(kit, pose, pixel):
    bearing, _, distance = kit.earth.inv(*PLACE, *pose.to_lonlat(pixel))
    return pytest.approx((bearing, distance), abs=0.02)


@pytest.mark.parametrize(
    "tags",
    [
        EAST,
        EAST | {"GimbalYawDegree": -90, "GimbalRollDegree": 180},
        EAST | {"GimbalRollDegree": 180},
        EAST | {"GimbalYawDegree": 0, "GimbalPitchDegree": 0, "FlightYawDegree": 90},
    ],
    ids=["plain", "roll and yaw turned round", "roll alone turned round", "gimbal not recorded"],
)
def test_dji_tags(kit, read, tags):
    pose = read(**tags)
    assert pose.gsd == pytest.approx(100 / 360)
    assert bearing_and_distance(kit, pose, (180, 0)) == (90, 33.33)
    assert bearing_and_distance(kit, pose, (0, 120)) == (0, 50)


@pytest.mark.parametrize(("orientation", "sensor_top"), [(3, (180, 240)), (6, (240, 180)), (8, (0, 180))])
def test_exif_rotation(kit, read, orientation, sensor_top):
    assert bearing_and_distance(kit, read(orientation=orientation, **EAST), sensor_top) == (90, 33.33)


def test_a_tilted_camera_looks_ahead(kit, read):
    assert bearing_and_distance(kit, read(**EAST | {"GimbalPitchDegree": -45}), (180, 120)) == (90, 100)


def test_options_override_the_tags(read):
    assert read(PoseOptions(flight_height=50, focal_35mm=72), **EAST).gsd == pytest.approx(50 / 720)
    assert read(PoseOptions(ground_elevation=420), **EAST).gsd == pytest.approx(0.5)


@pytest.mark.parametrize("lonlat", [None, (0, 0)])
def test_no_position_gives_no_pose(read, lonlat):
    assert read(lonlat=lonlat, **EAST) is None


@pytest.mark.parametrize(
    ("lacking", "remedy"),
    [
        ({"RelativeAltitude": 100}, "--pos"),
        (EAST | {"RelativeAltitude": -20}, "--flight-height"),
        (EAST | {"focal": None}, "--focal-35mm"),
    ],
)
def test_what_is_unknown_gives_a_safe_cover_and_no_coordinates(read, caplog, lacking, remedy):
    boxes = [(0, 0, 60, 60), (200, 100, 300, 200)]
    true, pose = read(**EAST).footprints(boxes), read(**lacking)
    assert shapely.covers(shapely.polygons(pose.footprints(boxes)), shapely.polygons(true)).all()
    assert np.isnan(pose.to_lonlat((10, 10))).all()
    assert remedy in caplog.text


EASTING, NORTHING = Transformer.from_crs(4326, 32719, always_xy=True).transform(*PLACE)


@pytest.mark.parametrize(
    "text",
    [
        "photo,longitude,latitude,altitude,yaw,pitch,roll\nDSC01.JPG,-71.25,-36.5,300,90,0,0",
        "Flight 3\n\nName;Lat;Lon;AGL (m);Yaw;Pitch\r\ndsc01;-36,5;-71,25;100;90;-90",
        "照片名 经度 纬度 高程 航向角\nD:\\flight\\DSC01.ARW 71°15′W 36°30′S 300 90",
        f"image\tX\tY\tZ\tomega\tphi\tkappa\nDSC01.jpg\t{NORTHING}\t{EASTING}\t300\t0\t0\t-90",
    ],
)
def test_pos_tables(kit, read, tmp_path, text):
    (tmp_path / "pos.txt").write_text(text, encoding="utf-8-sig")
    elevation = None if "AGL" in text else 200
    pose = read(PoseOptions(tmp_path / "pos.txt", ground_elevation=elevation, crs="EPSG:32719"), lonlat=None)
    assert bearing_and_distance(kit, pose, (180, 0)) == (90, 33.33)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("DSC01.JPG,-71.25,-36.5,300", "no header"),
        ("photo,lon,lat\nDSC01.JPG,31.2,118.5", "swapped"),
        ("photo,easting,northing\nDSC01.JPG,298000,5958000", "unknown CRS"),
        ("photo,lon,lat\nDSC01.JPG,118.5,31.2\nDSC01.JPG,118.6,31.2", "lines 2 and 3"),
    ],
)
def test_an_ambiguous_pos_table_is_refused(read, tmp_path, text, cause):
    (tmp_path / "pos.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read(PoseOptions(tmp_path / "pos.csv"))


def test_folders_tell_apart_photos_of_one_name(read, tmp_path):
    (tmp_path / "pos.csv").write_text("photo,lon,lat\na/DSC01.JPG,118.5,31.2\nb/DSC01.JPG,118.6,31.2")
    assert read(PoseOptions(tmp_path / "pos.csv"), name="b/DSC01.JPG").longitude == 118.6


def test_reading_tags_loads_no_heavy_library(read, tmp_path):
    read(**EAST)
    code = (
        "import sys, pathlib; from pwd_data.imagery import pose, read_frame; path = pathlib.Path(sys.argv[1]); "
        "pose.PoseReader().read_all({path: read_frame(path)}, None)[path].footprints([0, 0, 9, 9]); "
        "sys.exit(bool({'pandas', 'rasterio', 'pyproj', 'shapely', 'scipy'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code, tmp_path / "DSC01.JPG"], check=True)
