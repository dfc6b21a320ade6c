import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from pwd_data import Dataset, InputError, stats, tile


def test_a_missing_dataset_says_how_to_make_one(pwd_data):
    assert "pwd-data tile" in pwd_data("stats", code=1).err
    pwd_data("split", code=1)
    assert not Path("dataset").exists()


def test_a_users_folder_is_never_taken_over(make, pwd_data):
    make.image("dataset/a.png", 64, 64, [])
    make.image("b.png", 64, 64, [])
    Path("dataset/data.yaml").write_text("mine")
    assert "--dataset" in pwd_data("tile", "b.png", code=1).err
    assert Path("dataset/data.yaml").read_text() == "mine"


def test_a_newer_or_damaged_store_is_refused(make):
    make.image("a.png", 64, 64, [])
    tile("a.png")
    with closing(sqlite3.connect("dataset/dataset.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="Upgrade"):
        stats()
    Path("dataset/dataset.sqlite").write_text("something else" * 20)
    with pytest.raises(InputError, match="cannot be read"):
        stats()


def test_an_error_undoes_an_edit(make):
    make.image("a.png", 64, 64, [(1, 1, 9, 9)])
    tile("a.png")
    with pytest.raises(ZeroDivisionError), Dataset.edit() as dataset:
        dataset.db.execute("DELETE FROM scenes")
        raise ZeroDivisionError
    assert stats().boxes == 1


@pytest.mark.parametrize(
    "step",
    [
        "intake.jobs.put_scene",
        "intake.storing.assign_splits",
        "intake.storing.reclaiming_windows",
        "dataset.views._write",
    ],
)
def test_a_killed_command_is_finished_by_running_it_again(make, snapshot, step):
    make.image("in/a.png", 600, 500, make.crowns(600, 500, 120))
    tile("in", "whole", size=64)
    module, name = f"pwd_data.{step}".rsplit(".", 1)
    script = (
        f"import os, pwd_data, {module}; {module}.{name} = lambda *_, **__: os._exit(9); pwd_data.tile('in', size=64)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 9
    stats()
    tile("in", size=64)
    assert snapshot() == snapshot("whole")


def test_two_commands_at_once_both_finish(make):
    for name in "ab":
        make.image(f"{name}.png", 600, 500, [(1, 1, 9, 9)])
    scripts = [f"import pwd_data; pwd_data.tile('{name}.png', size=64)" for name in "ab"]
    processes = [subprocess.Popen([sys.executable, "-c", script]) for script in scripts]
    assert [process.wait() for process in processes] == [0, 0]
    counted = stats()
    assert counted.scenes == 2
    assert len(Path("dataset/train.txt").read_text().splitlines()) == counted.splits["train"].images
