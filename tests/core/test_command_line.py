"""What the commands say when something is amiss."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio

import pwd_data as api
from pwd_data.imagery import read_frame
from pwd_data.imagery.datums import lacks_shift
from pwd_data.intake.storing import Storer


def test_after_ctrl_c_every_command_says_that_tiling_is_unfinished(make, pwd_data, monkeypatch):
    make.raster("scene.tif", (200, 200), make.crowns(200, 200, 9))

    def interrupt(_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patched:
        patched.setattr(Storer, "split", interrupt)
        assert "Run the same command again" in pwd_data("tile", "scene.tif", "--size", 64, code=130).err
    said = pwd_data("stats").err
    assert "has not finished" in said and "Next: the `pwd-data tile`" in said
    assert "has not finished" in pwd_data("check").err
    pwd_data("tile", "scene.tif", "--size", 64)
    assert "not finish" not in pwd_data("stats").err


def test_a_tile_that_a_power_cut_left_empty_is_cut_again(make, pwd_data):
    make.raster("scene.tif", (200, 200), [])
    pwd_data("tile", "scene.tif", "--size", 64)
    tile = next(Path("dataset/images").rglob("*.jpg"))
    whole = tile.read_bytes()
    tile.write_bytes(b"")
    pwd_data("tile", "scene.tif")
    assert tile.read_bytes() == whole


def test_a_mistyped_labels_path_adds_nothing(make, pwd_data):
    make.image("a.jpg", 80, 80, [(5, 5, 20, 20)])
    said = pwd_data("tile", "a.jpg", "--labels", "a.json", "--labels", "b.jsn", code=1).err
    assert "b.jsn: there is no such file" in said and not Path("dataset").exists()


def test_a_label_file_of_another_name_is_taken_with_a_warning(make, pwd_data):
    make.image("a.jpg", 80, 80)
    make.labels("other.jpg", [(5, 5, 20, 20)])
    outcome = pwd_data("convert", "a.jpg", "--labels", "other.json", "--json")
    assert "other.json does not name a.jpg" in outcome.err and outcome.json["labels"]["kept"] == 1


@pytest.mark.parametrize(
    ("given", "stored"), [("UAV ", "uav"), ("drone", "uav"), ("卫星", "satellite"), ("uav2", "uav2")]
)
def test_platforms_have_one_name(given, stored):
    assert api.ImageOptions(platform=given).platform == stored


@pytest.mark.parametrize(("given", "meant"), [("satelite", "satellite"), ("uva", "uav"), ("drones", "uav")])
def test_a_mistyped_platform_is_refused(pwd_data, given, meant):
    assert f"--platform {meant}?" in pwd_data("tile", "a.jpg", "--platform", given, code=2).err


def test_check_prints_long_names_whole(make, pwd_data):
    name = "a_very_long_name_" * 9
    make.image(f"{name}.jpg", 80, 80, [(5, 5, 6, 6)])
    pwd_data("convert", f"{name}.jpg")
    assert f"{name}.jpg" in pwd_data("check", code=1).out


def test_the_api_takes_paths_as_text_and_logs_what_it_could_not_use(make, caplog):
    make.image("a.jpg", 80, 80, [(5, 5, 20, 20)])
    shutil.move("a.json", "labels.json")
    Path("empty.jpg").touch()
    result = api.convert(["a.jpg", "empty.jpg"], labels=api.LabelOptions(labels="labels.json"))
    assert result.labels.kept == 1 and "empty.jpg: the file is empty" in caplog.text


def test_a_pos_table_has_an_encoding_of_its_own(make, pwd_data):
    make.image("a.jpg", 80, 80, [("枯死", 5, 5, 20, 20)])
    Path("pos.csv").write_text("照片,经度,纬度\na.jpg,118.5,31.2\n", encoding="gbk")
    assert "--pos-encoding gbk" in pwd_data("convert", "a.jpg", "--pos", "pos.csv", code=1).err
    result = pwd_data("convert", "a.jpg", "--pos", "pos.csv", "--pos-encoding", "gbk", "--json").json
    assert (result["stats"]["class_names"], result["scenes"][0]["platform"]) == (["枯死"], "uav")


@pytest.mark.filterwarnings("ignore:Truncated File Read")
@pytest.mark.parametrize("layout", [{}, {"bigtiff": "yes"}, {"endianness": "big"}])
def test_a_geotiff_cut_short_in_its_tags_does_not_just_lose_its_place(make, layout):
    make.raster("a.tif", (64, 64), crs=None, transform=None, **layout)
    with rasterio.open("a.tif", "r+") as raster:  # this appends the tags
        raster.crs, raster.transform = "EPSG:32650", rasterio.Affine(0.1, 0, 500_000, 0, -0.1, 3_000_000)
    assert read_frame(Path("a.tif")).georeference.crs
    whole = Path("a.tif").read_bytes()
    for lost in (1, 40, 100, 140):
        Path("a.tif").write_bytes(whole[:-lost])
        with pytest.raises(api.InputError, match="cut short"):
            read_frame(Path("a.tif"))


def test_damaged_erdas_files_give_no_traceback(here):
    with rasterio.open("whole.img", "w", "HFA", 64, 64, 3, "EPSG:32650", rasterio.Affine.scale(0.1), "uint8"):
        pass
    random = np.random.default_rng(0)
    for number in range(60):
        data = np.fromfile("whole.img", np.uint8)
        data[random.integers(3500, size=6)] = random.integers(128, 256, 6)
        data.tofile(f"{number}.img")
    ran = subprocess.run(
        [sys.executable, "-c", "from pwd_cli.data import main; main(['tile', '.'])"], capture_output=True
    )
    assert b"Error: " in ran.stderr and b"Traceback" not in ran.stderr and b"UnicodeDecodeError" not in ran.stderr


@pytest.mark.parametrize(
    ("crs", "place", "lacks"),
    [
        ("EPSG:4548", (118, 31), False),  # CGCS2000
        ("EPSG:2384", (118, 31), True),  # Xian 1980
        ("EPSG:2436", (118, 31), True),  # Beijing 1954, which has a shift only for some oil fields
        ("EPSG:2433", (108.5, 37), False),
        ("EPSG:5174", (127, 37), False),  # Korean 1985
        ("+proj=tmerc +lon_0=117 +x_0=500000 +ellps=krass +towgs84=16,-154,-82", (118, 31), False),
    ],
)
def test_which_datums_have_a_shift_to_wgs84(crs, place, lacks):
    assert lacks_shift(crs, "EPSG:4326", *place) == lacks
