"""Every command that writes, killed, on a full disk, beside another one and repeated."""

import json
import logging
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import pwd_data as api
from pwd_data.dataset import Dataset
from pwd_data.describing import looking, save_templates
from pwd_data.expanding import Mosaic
from pwd_data.sampling import paint_forest, write_photo, write_scene
from pwd_data.staging import stage

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, file size limits and /dev/full")

COMMANDS = {
    "split": ["split", "--ratios", "0.5,0.3,0.2"],
    "classes": ["classes", "--rename", "worst=first", "--background", "middle"],
    "build-text": ["build-text"],
    "expand": ["expand", "--shrink", "1"],
    "remove": ["remove", "{source}/scene.tif", "{source}/3.jpg"],
    "export": ["export", "out", "--to", "yolo"],
    "geopackage": ["export", "out.gpkg", "--to", "gpkg"],
    "report": ["report"],
    "templates": ["build-text", "--save-templates", "mine.yaml"],
}
KILLS = 4


@pytest.fixture(scope="module")
def runner():
    script = Path(__file__).with_name("troubled_runner.py")
    with subprocess.Popen(
        [sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield process


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A folder with sources and their dataset, in which some crowns have no stage."""
    folder = tmp_path_factory.mktemp("original")
    for number in range(10):
        write_photo(folder / f"source/{number}.jpg", paint_forest(240, 240, number, crowns=3))
    write_scene(folder / "source/scene.tif", paint_forest(300, 240, 10, crowns=3))
    api.tile(folder / "source", folder / "dataset", size=240)
    api.classes(folder / "dataset", rename={"late": "worst"}, stage={"early": None})
    api.check(folder / "dataset")  # so that no report compares the images again
    return folder


@pytest.fixture
def fresh(original, here):
    """Puts the dataset in the working folder, as it was before any command."""

    def restore():
        for entry in here.iterdir():
            shutil.rmtree(entry) if entry.is_dir() else entry.unlink()
        shutil.copytree(original / "dataset", "dataset")

    restore()
    return restore


@pytest.fixture
def run(runner, original, here):
    def ask(arguments, **fault):
        arguments = [part.format(source=original / "source") for part in arguments]
        print(json.dumps({"folder": str(here), "arguments": arguments, **fault}), file=runner.stdin, flush=True)
        return json.loads(runner.stdout.readline())

    return ask


def files(read=Path.read_bytes, store=False):
    paths = (path for path in Path().rglob("*") if path.is_file() and path.name not in (".lock", "lock"))
    return {path: read(path) for path in paths if store or not path.name.startswith("dataset.sqlite")}


def views():
    return {path: content for path, content in files().items() if path.suffix in (".txt", ".json", ".yaml")}


def assert_views_are_current():
    """They are what the store gives when nothing is kept from before."""
    before = views()
    for folder in ("labels", "annotations"):
        shutil.rmtree(f"dataset/{folder}")
    with Dataset.edit() as dataset:
        dataset.db.execute("DELETE FROM cache")
    assert views() == before


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_a_command_killed_at_any_change_is_finished_by_running_it_again(fresh, run, command):
    before = files()
    code, said, changes = run(command)
    wanted = files()
    assert code == 0 and wanted != before, said
    for turn, change in enumerate(np.unique(np.linspace(0, changes - 1, KILLS).astype(int)).tolist()):
        fresh()
        assert run(command, kill_at=change)[0] == -signal.SIGKILL
        if turn % 2:
            api.stats()
            assert_views_are_current()
        assert run(command)[0] == 0
        assert files() == wanted


@pytest.mark.parametrize("command", COMMANDS.values(), ids=COMMANDS)
def test_a_full_disk_gives_a_message_and_repeating_changes_nothing(fresh, run, command):
    run(command)
    wanted = files()
    fresh()
    before = files()
    code, said, _ = run(command, size_limit=2000)
    assert code == 1 and "space" in said and "Traceback" not in said
    assert api.stats().images and not list(Path().rglob("*.partial"))
    assert [path for path, content in files().items() if content not in (before.get(path), wanted.get(path))] == []
    assert run(command)[0] == 0 and files() == wanted
    stamps = files(lambda path: (path.stat().st_mtime_ns, path.stat().st_ino), store=True)
    assert run(command)[0] == 0
    assert files(lambda path: (path.stat().st_mtime_ns, path.stat().st_ino), store=True) == stamps


def test_a_disk_that_fills_after_the_commit_leaves_no_new_list_beside_an_old_one(fresh, pwd_data):
    before = {path: content for path, content in views().items() if "labels" not in path.parts}
    for command, code, message in ((COMMANDS["split"], 1, "No space left"), (["stats"], 0, "out of date")):
        Path("dataset/.test.txt.partial").symlink_to("/dev/full")
        assert message in pwd_data(*command, code=code).err
        assert before.items() <= files().items()
    pwd_data("stats")
    assert not before.items() <= files().items()
    assert_views_are_current()


def test_a_change_that_is_undone_after_a_kill_leaves_no_label_file_behind(fresh, run):
    before = views()
    assert run(["classes", "--background", "early"], kill_at=12)[0] == -signal.SIGKILL
    api.classes(target=["early"])
    assert views() == before


def test_a_label_file_that_a_kill_left_empty_is_written_again(fresh, run):
    before = views()
    shutil.rmtree("dataset/labels")
    assert run(["classes", "--target", "early"], kill_at=0)[0] == -signal.SIGKILL
    assert [path.read_bytes() for path in Path("dataset/labels").rglob("*.txt")] == [b""]
    api.stats()
    assert views() == before


def test_a_killed_expand_that_is_not_repeated_leaves_no_mosaic_behind(fresh, monkeypatch):
    before = files()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("pwd_data.expanding.storing._put", Mock(side_effect=KeyboardInterrupt))
        api.expand()
    assert files() != before
    api.stats()
    assert files() == before


def test_a_killed_sample_is_finished(run, here):
    assert run(["sample", "survey"], kill_at=4)[0] == -signal.SIGKILL
    assert run(["sample", "survey"])[::2] == [0, 16]  # each of the other eight files is opened and renamed
    assert len(files()) == 10


@pytest.mark.parametrize(
    ("command", "owner", "step"), [(api.build_text, looking, "read_jpeg"), (api.expand, Mosaic, "paint")]
)
def test_finished_pixel_work_is_not_done_again(fresh, monkeypatch, command, owner, step):
    work, done, allowed = getattr(owner, step), [], None

    def watched(subject):
        if len(done) == allowed:
            raise KeyboardInterrupt
        done.append(subject)
        return work(subject)

    monkeypatch.setattr(owner, step, watched)
    monkeypatch.setattr("pwd_data.dataset.store._SAVE_SECONDS", 0)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    command()
    once, allowed, done = len(done), 1, []
    fresh()
    with pytest.raises(KeyboardInterrupt):
        command()
    allowed = None
    command()
    command()
    assert len(done) == once > 1


@pytest.mark.parametrize(
    ("holder", "command"),
    [
        (Dataset.edit, lambda: api.split(ratios=(0.5, 0.5))),
        (Dataset.edit, lambda: api.classes(background=["middle"])),
        (Dataset.edit, api.build_text),
        (Dataset.edit, api.expand),
        (Dataset.edit, lambda: api.remove("/")),
        (lambda: stage([Path("out/.pwd-data-export")]), lambda: api.export("out", "voc")),
        (lambda: stage([Path("out.gpkg")]), lambda: api.export("out.gpkg", "gpkg")),
        (lambda: stage([Path("mine.yaml")]), lambda: save_templates("mine.yaml")),
        (lambda: stage([Path("page.html")]), lambda: api.report(output="page.html")),
        (lambda: stage([Path("a.jpg")]), lambda: write_photo(Path("a.jpg"), paint_forest(64, 64))),
    ],
    ids=["split", "classes", "build-text", "expand", "remove", "export", "geopackage", "templates", "report", "sample"],
)
def test_a_second_command_waits_for_the_first(fresh, caplog, holder, command):
    caplog.set_level(logging.INFO, "pwd_data")
    before = files()
    with ThreadPoolExecutor(1) as pool:
        with holder():
            second = pool.submit(command)
            while "Waiting for another command" not in caplog.text and not second.done():
                time.sleep(0.01)
            assert not second.done() and files() == before
        second.result()
    assert files() != before


def test_a_reader_leaves_the_views_to_the_command_that_is_at_work(fresh):
    before = views()
    with Dataset.edit() as dataset:
        dataset.db.execute("UPDATE images SET split = 'test'")
        dataset.db.commit()
        assert api.stats().splits["train"].images == 0 and views() == before
    assert views() != before


def test_an_export_names_a_broken_image_and_is_finished_once_that_is_mended(fresh, pwd_data):
    with Dataset.open() as dataset:
        image = dataset.samples()[0].path
    sound = image.read_bytes()
    image.write_bytes(sound[:-2000])
    (problem,) = pwd_data("export", "out", "--to", "coco", "--json", code=1).json["problems"]
    assert problem["file"] == str(image) and not Path("out/images", image.name).exists()
    image.write_bytes(sound)
    assert api.export("out", "coco").files_written == 1


def test_export_says_that_tiling_is_unfinished(fresh, original, monkeypatch, pwd_data):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("pwd_data.intake.storing.assign_splits", Mock(side_effect=KeyboardInterrupt))
        api.tile(original / "source/0.jpg")
    assert "has not finished" in pwd_data("export", "out", "--to", "yolo").err
