"""`tile` and `convert` are killed, run out of disk, or meet each other. Running again gives the usual result."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from pwd_data import ImageOptions, convert, stats, tile
from pwd_data.imagery.raster import Raster
from pwd_data.intake import jobs, storing

# Runs a command in one forked process for each moment, counted in changes to the disk, and stops it there.
STOPPING = """
import errno, json, os, signal, sys
import pwd_data.intake.storing
from pwd_cli.data import main
import cv2, filelock, pyproj, shapely, yaml, PIL.JpegImagePlugin, pwd_data.imagery.raster, pwd_data.dataset.views

how, tries, *arguments = sys.argv[1:]
pwd_data.dataset.store._SAVE_SECONDS = pwd_data.intake.storing._SMALL_PIXELS = 0

def run(dataset, moment):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    changes = []

    def count(event, details):
        writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in ("os.rename", "os.remove", "os.mkdir")) and dataset in str(details[0]):
            changes.append(event)
            if len(changes) >= moment and how == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if len(changes) >= moment and writes:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    sys.addaudithook(count)
    try:
        main([*arguments, "-d", dataset])
    except SystemExit as end:
        with open("changes", "w") as file:
            file.write(str(len(changes)))
        os._exit(end.code or 0)

run("undisturbed", 10**9)
with open("changes") as file:
    total = int(file.read())
codes = [run(f"stopped{n}", 1 + n * (total - 6) // (int(tries) - 1)) for n in range(int(tries))]
print(json.dumps(codes))
"""


class KilledError(BaseException):
    pass


def die(*_, **__):
    raise KilledError


@pytest.fixture
def survey(make):
    Path("survey").mkdir()
    bands = np.random.default_rng(0).integers(100, 900, (4, 400, 200), np.uint16)
    bands[:, :70, :70] = 0
    make.raster("survey/scene.tif", bands, make.crowns(200, 400, 60), nodata=0)
    for number in range(3):
        make.image(f"survey/{number}.jpg", 100, 64, [(5, 5, 20, 20 + number)])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("command", "how", "tries"), [("tile", "kill", 8), ("convert", "kill", 4), ("tile", "fill", 3)]
)
def test_stopped_at_any_moment_it_finishes_with_the_same_result(survey, pwd_data, snapshot, command, how, tries):
    arguments = [command, "survey", *(["--size", "64"] if command == "tile" else [])]
    ran = subprocess.run([sys.executable, "-c", STOPPING, how, str(tries), *arguments], capture_output=True, text=True)
    assert "Traceback" not in ran.stderr
    codes = json.loads(ran.stdout.splitlines()[-1])
    assert set(codes[:-1]) == {-9 if how == "kill" else 1}
    assert how == "kill" or "No space left" in ran.stderr
    for number in range(tries):
        dataset = f"stopped{number}"
        if number % 2 and Path(dataset, "dataset.sqlite").exists():
            assert stats(dataset).scenes <= 4
        pwd_data(*arguments, "-d", dataset)
        assert snapshot(dataset) == snapshot("undisturbed")


@pytest.fixture
def cut(monkeypatch):
    """The windows that are cut, in pieces of four. A None in the list makes the lower pieces fail."""
    windows, cut_piece = [], jobs.cut_piece

    def counting(piece):
        if None in windows and min(window.y for window in piece.files) > 200:
            raise KilledError
        windows.extend(piece.files)
        return cut_piece(piece)

    monkeypatch.setattr(Raster, "pieces", lambda _, some, workers: [some[n : n + 4] for n in range(0, len(some), 4)])
    monkeypatch.setattr(jobs, "cut_piece", counting)
    return windows


@pytest.mark.parametrize("moment", ["cutting", "storing", "splitting", "reclaiming"])
def test_finished_rows_of_a_scene_are_not_cut_again(survey, cut, snapshot, monkeypatch, moment):
    tile("survey/scene.tif", "undisturbed", size=64)
    needed = sorted(cut)
    cut[:] = [None] if moment == "cutting" else []
    with monkeypatch.context() as patch, pytest.raises(KilledError):
        if moment != "cutting":
            step = {"storing": "put_scenes", "splitting": "assign_splits", "reclaiming": "add_images"}[moment]
            patch.setattr(storing, step, die)
        tile("survey/scene.tif", size=64)
    cut[:] = filter(None, cut)
    assert cut
    assert tile("survey/scene.tif", size=64).scenes[0].status == "added"
    assert sorted(cut) == needed and snapshot() == snapshot("undisturbed")


def test_finished_images_are_not_converted_again(survey, monkeypatch):
    monkeypatch.setattr("pwd_data.dataset.store._SAVE_SECONDS", 0)
    monkeypatch.setattr(storing, "_SCENES_AT_ONCE", 1)
    with monkeypatch.context() as patch, pytest.raises(KilledError):
        patch.setattr(storing.Storer, "_tell", Mock(side_effect=[None, None, KilledError]))
        convert("survey")
    done, cut_piece = [], jobs.cut_piece
    monkeypatch.setattr(jobs, "cut_piece", lambda piece: done.append(piece.scene.path.name) or cut_piece(piece))
    assert convert("survey").stats.scenes == 4
    assert sorted(done) == ["2.jpg", "scene.tif"]


@pytest.mark.parametrize("change", ["scene", "tile", "receipt"])
def test_waiting_work_is_not_trusted_after_a_change(survey, make, cut, snapshot, change):
    cut.append(None)
    with pytest.raises(KilledError):
        tile("survey/scene.tif", size=64)
    cut.clear()
    if change == "scene":
        make.raster("survey/scene.tif", (200, 400))
    for file in Path("dataset/.scratch").rglob({"scene": "none", "tile": "*.jpg", "receipt": "*.done"}[change]):
        file.write_bytes(file.read_bytes()[:300])
    tile("survey/scene.tif", size=64)
    tile("survey/scene.tif", "undisturbed", size=64)
    assert snapshot() == snapshot("undisturbed")


def test_half_written_pieces_do_not_pile_up(survey, monkeypatch):
    monkeypatch.setattr(jobs, "write_receipt", die)
    left = []
    for _ in range(2):
        with pytest.raises(KilledError):
            tile("survey/scene.tif", size=64)
        left.append(set(Path("dataset/.scratch").iterdir()))
    assert left[0] and not left[0] & left[1]


def test_a_killed_replacement_is_not_taken_for_the_earlier_version(survey, snapshot, monkeypatch):
    tile("survey", size=64)
    before = snapshot()
    with monkeypatch.context() as patch, pytest.raises(KilledError):
        patch.setattr(storing.Storer, "_put", die)
        tile("survey", imagery=ImageOptions(bands=(2, 1, 3)))
    tile("survey")
    assert snapshot() == before


def test_a_killed_command_leaves_no_stray_tiles(survey, snapshot, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KilledError):
        patch.setattr(storing.Storer, "_put", die)
        tile("survey", size=64)
    convert("survey/0.jpg")
    assert [name for name in snapshot() if name.startswith(("images/", ".scratch"))] == ["images/survey/0.jpg"]


def test_a_folder_called_test_means_the_same_the_second_time(survey, snapshot, monkeypatch):
    Path("test").mkdir()
    for name in ("scene.tif", "scene.json"):
        shutil.move(f"survey/{name}", "test")
    tile(["survey", "test"], "undisturbed", size=64)
    with monkeypatch.context() as patch, pytest.raises(KilledError):
        put = storing.Storer._put
        patch.setattr(storing.Storer, "_put", lambda self, plans: die(put(self, plans[:1]), self.dataset.db.commit()))
        tile(["survey", "test"], size=64)
    tile(["survey", "test"], size=64)
    assert snapshot() == snapshot("undisturbed")


def test_two_at_once_do_the_work_once(survey, snapshot):
    tile("survey", "undisturbed", size=64)
    with ThreadPoolExecutor(2) as both:
        results = list(both.map(lambda _: tile("survey", size=64), range(2)))
    assert sorted(result.scenes[0].status for result in results) == ["added", "unchanged"]
    assert snapshot() == snapshot("undisturbed")
