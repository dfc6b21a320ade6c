"""`predict` through kills, full disks, changed inputs and second commands. A perfect detector stands in for a run."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio.shutil
import shapely

from pwd_data.errors import InputError
from pwd_data.trees import write_trees
from pwd_models import prediction, tile_detector

from .making import make_settings

BOXES = [(20 + 9 * row, 70 * row + 10, 50 + 9 * row, 70 * row + 40) for row in range(14)]
SIZE, TILES = (196, 1012), 28  # two columns, in four pieces
OUTPUTS = ["trees.csv", "trees.html", "trees.shp"]


class Stopped(BaseException):
    pass


@pytest.fixture
def job(kit, here, monkeypatch):
    """Calls `predict`. Its `tiles` counts those that the last call detected in; `meanwhile` runs before each batch."""

    def predict(outputs=OUTPUTS, scenes="survey", folder="out", meanwhile=None, **options):
        predict.tiles, predict.meanwhile = 0, meanwhile
        return prediction.predict(scenes, [Path(folder, name) for name in outputs], "run", runtime="torch", **options)

    def detect(_, tiles):
        if predict.meanwhile:
            predict.meanwhile()
        predict.tiles += len(tiles)
        return kit.numbered_crowns(tiles)

    make_settings(here / "run").best_weights.write_bytes(b"weights")
    (here / "survey").mkdir()
    kit.write_crowns(here / "survey" / "林区 숲.tif", BOXES, SIZE)
    monkeypatch.setattr(tile_detector.TileDetector, "__call__", detect)
    monkeypatch.setattr("pwd_data.workers.worker_count", lambda: 1)
    return predict


def contents(folder):
    return {file.name: file.is_file() and file.read_bytes() for file in Path(folder).iterdir()}


def stop_midway(job, **options):
    def stop():
        if job.tiles >= TILES // 2:
            raise Stopped

    with pytest.raises(Stopped):
        job(meanwhile=stop, **options)
    assert not list(Path("out").glob("trees.*"))
    return job.tiles


def test_a_stopped_job_goes_on_and_leaves_only_its_outputs(job):
    assert (job(folder="whole").trees, job.tiles) == (len(BOXES), TILES)
    done = stop_midway(job)
    job()
    assert job.tiles == TILES - done
    assert contents("out") == contents("whole")
    assert not list(Path("out").glob(".*"))


KILLED = """
import os, signal, sys
import numpy as np
from pwd_data.trees import Journal
from pwd_models import predict, suppression, tile_detector

def put(*piece, put=Journal.put):
    put(*piece)
    os.kill(os.getpid(), signal.SIGKILL)

found = suppression.Detections(np.array([[1, 1, 9, 9]]), np.ones((1, 2)))
tile_detector.TileDetector.__call__ = lambda _, tiles: [found] * len(tiles)
Journal.put = put
predict("survey", "out/trees.csv", "run", runtime="torch")
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs POSIX")
def test_a_killed_process_leaves_its_finished_pieces_and_no_lock(job):
    assert subprocess.run([sys.executable, "-c", KILLED]).returncode == -signal.SIGKILL
    job(["trees.csv"])
    assert 0 < job.tiles < TILES
    assert list(contents("out")) == ["trees.csv"]


@pytest.mark.parametrize("moves", [1, 6, 7])
def test_a_job_stopped_between_two_files_finishes_without_overwrite(job, monkeypatch, moves):
    def replace(file, target, move=Path.replace):
        if len(list(Path("out").glob("trees.*"))) == min(moves, 6):
            if moves == 7:
                move(file, target)
            raise Stopped
        return move(file, target)

    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Path, "replace", replace)
        job()
    assert Path("out/trees.shp").exists() == (moves == 7)
    assert (job().trees, job.tiles, len(contents("out"))) == (len(BOXES), 0, 7)


@pytest.mark.parametrize("change", ["scene", "sheet of a mosaic", "weights", "threshold", "overlap", "bands"])
def test_work_is_not_taken_up_after_a_change(job, kit, here, change):
    (scene,) = (here / "survey").iterdir()
    rasterio.shutil.copy(scene, "mosaic.vrt", driver="VRT")
    scenes = "mosaic.vrt" if "mosaic" in change else "survey"
    stop_midway(job, scenes=scenes)
    if change == "weights":
        (here / "run" / "best.safetensors").write_bytes(b"WEIGHTS")
    elif change in ("scene", "sheet of a mosaic"):
        before = scene.stat()
        kit.write_crowns(scene, BOXES[2:], SIZE)
        if os.name != "nt":  # where nothing else dates a change
            os.utime(scene, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert scene.stat().st_size == before.st_size
    options = {"threshold": {"threshold": 0.3}, "overlap": {"overlap": 61}, "bands": {"bands": (1, 3, 2)}}
    job(scenes=scenes, **options.get(change, {}))
    assert job.tiles >= TILES


def test_after_a_bad_file_is_put_right_only_that_file_is_read(job, kit, here):
    (bad := here / "survey" / "bad.tif").touch()
    assert [problem.path for problem in job().problems] == [bad]
    kit.write_crowns(bad, [], (100, 100))
    assert (job().problems, job.tiles) == ([], 1)
    assert not list(Path("out").glob(".*"))


def test_a_list_that_the_user_has_filled_in_is_no_longer_the_job_s_own(job, here):
    (here / "survey" / "bad.tif").touch()
    job(["trees.csv"])
    with pytest.raises(InputError, match="exists already"):
        job(["trees.csv"], threshold=0.9)
    Path("out/trees.csv").write_text("confirmed")
    with pytest.raises(InputError, match="exists already"):
        job(["trees.csv"])
    assert Path("out/trees.csv").read_text() == "confirmed"


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_work(job):
    with pytest.raises(InputError, match="exists already"):
        job(["trees.csv"], meanwhile=lambda: Path("out/trees.csv").write_text("mine"))
    assert Path("out/trees.csv").read_text() == "mine"
    assert (job(["trees.csv"], overwrite=True).trees, job.tiles) == (len(BOXES), 0)


def test_repeating_changes_nothing(job):
    first = job()
    before, times = contents("out"), [file.stat().st_mtime_ns for file in Path("out").iterdir()]
    assert job() == replace(first, repeated=True)
    assert ([file.stat().st_mtime_ns for file in Path("out").iterdir()], job.tiles) == (times, 0)
    job(overwrite=True)
    assert contents("out") == before


@pytest.mark.parametrize("change", ["scene", "new scene", "weights", "threshold", "output", "part of an output"])
def test_a_list_is_not_called_up_to_date_after_a_change(job, kit, here, change):
    job()
    if "scene" in change:
        kit.write_crowns(here / "survey" / ("林区 숲.tif" if change == "scene" else "more.tif"), BOXES[2:], SIZE)
    elif change == "weights":
        (here / "run" / "best.safetensors").write_bytes(b"WEIGHTS")
    elif "output" in change:
        Path("out/trees.html" if change == "output" else "out/trees.prj").write_text("mine")
    with pytest.raises(InputError, match="exists already" if "output" in change else "out of date"):
        job(**{"threshold": 0.3} if change == "threshold" else {})


@pytest.mark.parametrize("name", ["trees.csv", "trees.xlsx"])
def test_a_crew_s_verdicts_are_never_overwritten(job, name):
    job([name])
    job([name], overwrite=True)
    rows = (pd.read_csv if "csv" in name else pd.read_excel)(path := Path("out", name)).astype({"status": object})
    rows.loc[3, "status"], rows["source"] = "确认", "林区.tif"
    rows.to_csv(path, encoding="gbk") if "csv" in name else rows.to_excel(path)
    before = path.read_bytes()
    with pytest.raises(InputError, match="verdicts"):
        job([name], overwrite=True)
    assert path.read_bytes() == before


XIAN_1980 = {"crs": "EPSG:2384", "transform": rasterio.Affine(0.1, 0, 640_000, 0, -0.1, 3_452_000)}


def test_a_scene_on_a_datum_without_a_shift_gives_its_own_grid_and_no_gps_position(job, kit, here):
    kit.write_crowns(here / "old.tif", BOXES[:1], SIZE, **XIAN_1980)
    job(["trees.csv", "trees.gpkg", "trees.html"], "old.tif")
    (row,) = pd.read_csv("out/trees.csv").itertuples()
    assert (row.easting, row.northing, row.crs) == (640_003.5, 3_451_997.5, "EPSG:2384") and np.isnan(row.longitude)
    points = gpd.read_file("out/trees.gpkg")
    assert (points.crs.to_epsg(), points.geometry.x.tolist()) == (2384, [640_003.5])
    assert "E 640003.5, N 3451997.5" in Path("out/trees.html").read_text(encoding="utf-8")
    for outputs, scenes, crs in (["a.kml"], "old.tif", None), (["a.csv"], "old.tif", "4548"), (["a.csv"], ".", None):
        with pytest.raises(InputError, match="Xian 1980"):
            job(outputs, scenes, crs=crs)


def test_compartments_and_grids_on_such_a_datum_fit_only_its_own_scenes(job, kit, here):
    stand = gpd.GeoDataFrame({"code": ["7"]}, geometry=[shapely.box(640_000, 3_451_990, 640_010, 3_452_000)], crs=2384)
    stand.to_file("stands.gpkg")
    for options in {"compartments": "stands.gpkg"}, {"crs": "EPSG:2384"}:
        with pytest.raises(InputError, match="Xian 1980"):
            job(["trees.csv"], **options)
    kit.write_crowns(here / "old.tif", BOXES[:1], SIZE, **XIAN_1980)
    assert job(["trees.csv"], "old.tif", compartments="stands.gpkg").compartments[0]["trees"] == 1


def test_a_second_command_waits_for_the_first(job, caplog):
    caplog.set_level("INFO")
    started = threading.Event()

    def until_the_second_waits():
        started.set()
        deadline = time.monotonic() + 20
        while "Waiting" not in caplog.text and time.monotonic() < deadline:
            time.sleep(0.01)

    with ThreadPoolExecutor() as threads:
        first = threads.submit(job, meanwhile=until_the_second_waits)
        started.wait(60)
        assert job(OUTPUTS[::-1]).repeated
    assert first.result().trees == len(pd.read_csv("out/trees.csv")) == len(BOXES)
    assert "Waiting" in caplog.text
    assert not list(Path("out").glob(".*"))


@contextmanager
def files_limited_to(size):
    """Writes fail as on a full disk."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_disk_that_fills_during_the_scan(job):
    job(folder="whole")
    with pytest.raises(InputError, match="free disk space"), files_limited_to(100_000):
        job()
    job()
    assert 0 < job.tiles < TILES
    assert contents("out") == contents("whole")


@pytest.mark.parametrize("suffix", [".gpkg", ".geojson", ".shp", ".kml", ".gpx", ".csv", ".xlsx", ".html"])
def test_a_full_disk_leaves_the_old_list_as_it_was(kit, here, suffix):
    found = kit.run_survey([kit.write_crowns(here / "scene.tif", BOXES, SIZE)], pictures=True)
    write_trees(found, path := here / "out" / f"trees{suffix}")
    before = contents("out")
    for room in np.array([0.3, 0.9, 0.99]) * max(map(len, before.values())):
        with pytest.raises(InputError, match="free disk space"), files_limited_to(int(room)):
            write_trees(found, path, overwrite=True)
        assert contents("out") == before


def test_a_damaged_record_is_named(job):
    stop_midway(job)
    (record,) = Path("out").glob(".*/*.sqlite")
    record.write_bytes(b"not a database" * 100)
    with pytest.raises(InputError, match="Delete its folder"):
        job()
    shutil.rmtree(record.parent)
    assert job().trees == len(BOXES)


def test_an_input_is_never_an_output(job, pwd_models, here):
    (here / "stands.gpkg").write_text("mine")
    options = "--compartments", "stands.gpkg", "-o", here / "stands.gpkg", "--overwrite", "--run", "run"
    assert "one of the inputs" in pwd_models("predict", "survey", *options, code=2).err
