import json
import socket
import sqlite3
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.transform import from_origin

from pwd_data import tile
from pwd_data.errors import MissingExtraError, PwdError
from pwd_data.workers import pool

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@pytest.fixture
def survey(here):
    """One tall 16-bit scene with a corner of nodata, five photos and a damaged one."""
    random, folder = np.random.default_rng(0), here / "林 班"
    folder.mkdir()
    bands = random.integers(100, 900, (4, 1500, 300), np.uint16)
    bands[:, :200, :200] = 0
    place = {"crs": "EPSG:32649", "transform": from_origin(500_000, 3_400_000, 0.1, 0.1), "nodata": 0}
    with rasterio.open(folder / "scene.tif", "w", "GTiff", 300, 1500, 4, dtype="uint16", **place) as raster:
        raster.write(bands)
    corners = random.uniform(0, (280, 1480), (150, 2)).round()
    shapes = [{"label": "sick", "shape_type": "rectangle", "points": [c.tolist(), (c + 14).tolist()]} for c in corners]
    (folder / "scene.json").write_text(json.dumps({"shapes": shapes}))
    for number in range(6):
        Image.fromarray(random.integers(0, 255, (200, 300, 3), np.uint8)).save(folder / f"{number}.jpg")
    (folder / "5.jpg").write_bytes((folder / "5.jpg").read_bytes()[:-2000])
    return folder.name


def content(root):
    files = {path.relative_to(root): path.read_bytes() for path in Path(root).rglob("[!.]*.*") if path.is_file()}
    del files[Path("dataset.sqlite")]
    with closing(sqlite3.connect(Path(root, "dataset.sqlite"))) as db:
        return files, [db.execute(f"SELECT * FROM {table}").fetchall() for table in ("scenes", "images", "boxes")]


def test_a_cluster_gives_the_dataset_that_threads_give(survey, cluster, dask_client, pwd_data):
    expected = tile(survey, "threads", size=128)
    before = sum(dask_client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    outcome = pwd_data("tile", survey, "--size", 128, "--cluster", cluster, "--json", code=1).json
    assert sum(dask_client.run(lambda dask_worker: dask_worker.state.executed_count).values()) - before >= 6 + 2
    assert [problem["file"] for problem in outcome["problems"]] == [str(expected.problems[0].path)]
    assert content("dataset") == content("threads")


def test_a_killed_worker_changes_nothing(survey, cluster, killing_a_worker):
    tile(survey, "threads", size=128)
    with killing_a_worker():
        tile(survey, size=128, cluster=cluster)
    assert content("dataset") == content("threads")


def test_files_that_workers_cannot_see_are_named(here, cluster):
    with pytest.raises(PwdError, match=r"cannot read .*only here.tif"), pool(cluster, [Path("only here.tif")]):
        pass


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that leads each process elsewhere")
def test_a_dataset_folder_that_is_not_shared_is_refused(here, cluster):
    with pytest.raises(PwdError, match="does not see"), pool(cluster, writes=Path("/proc/self/cwd/dataset")):
        pass


def test_another_version_on_the_workers_is_refused(cluster, monkeypatch):
    monkeypatch.setattr("pwd_data.cluster._VERSION", "99")
    with pytest.raises(PwdError, match="without version 99"), pool(cluster):
        pass


def test_no_scheduler_no_workers_and_no_address(survey, pwd_data, monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("pwd_data.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        assert "does not answer" in pwd_data("tile", survey, "--cluster", address, code=1).err
    for wrong in ("", "127.0.0.1:port"):
        assert "--cluster must be" in pwd_data("tile", survey, "--cluster", wrong, code=2).err
    monkeypatch.setattr("pwd_data.cluster.CONNECT_SECONDS", 2)
    with distributed.LocalCluster(n_workers=0, **LOCAL) as empty:
        assert "dask worker tcp://" in pwd_data("tile", survey, "--cluster", empty.scheduler_address, code=1).err
    assert not Path("dataset").exists()


def test_a_scheduler_that_goes_away_gives_one_message(monkeypatch):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr("pwd_data.cluster.CONNECT_SECONDS", 2)
    with (
        pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "1s"}),
        distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp://", **LOCAL) as local,
        pytest.raises(PwdError, match="went away"),
        pool(local.scheduler_address) as workers,
    ):
        piece = workers.executor.submit(time.sleep, 0.5)
        local.sync(local.scheduler.close)
        piece.result()


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "pwd_data.cluster", raising=False)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(MissingExtraError, match=r"\[cluster\]"), pool("127.0.0.1:0"):
        pass
