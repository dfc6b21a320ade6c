import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from pwd_data import Dataset, InputError, split, stats, tile
from pwd_data.counting import count


def test_a_missing_dataset_says_how_to_make_one(pwd_data):
    assert "pwd-data tile" in pwd_data("stats", code=1).err
    pwd_data("split", code=1)
    assert not Path("dataset").exists()


@pytest.mark.parametrize("name", ["data.yaml", "train.txt", "labels/b/b.txt", "annotations/instances_train.json"])
@pytest.mark.parametrize(
    "store", [None, "", "CREATE TABLE mine (a)", "CREATE TABLE images (a); PRAGMA user_version = 1"]
)
def test_a_users_folder_is_never_taken_over(make, pwd_data, snapshot, name, store):
    make.image("b.png", 64, 64, [])
    Path("dataset", name).parent.mkdir(parents=True)
    Path("dataset", name).write_text("mine")
    if store is not None:
        with closing(sqlite3.connect("dataset/dataset.sqlite")) as db:
            db.executescript(store)
    for command in (["tile", "b.png"], ["split"], ["build-text"], ["report"]):
        assert "--dataset" in pwd_data(*command, code=1).err
    assert snapshot() == {name: b"mine"}


def test_a_newer_or_damaged_store_is_refused(make):
    make.image("a.png", 64, 64, [])
    tile("a.png")
    with closing(sqlite3.connect("dataset/dataset.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    for command in (stats, split, lambda: tile("a.png")):
        with pytest.raises(InputError, match=r"format 99.*Upgrade"):
            command()
    Path("dataset/dataset.sqlite").write_text("something else" * 20)
    with pytest.raises(InputError, match="cannot be read"):
        stats()


def test_damage_deep_in_the_store_gives_a_message(make, pwd_data):
    make.image("a.png", 64, 64, [(1, 1, 9, 9)])
    tile("a.png")
    with closing(sqlite3.connect("dataset/dataset.sqlite")) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'labels'").fetchone()
    with Path("dataset/dataset.sqlite").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert "cannot be read" in pwd_data("stats", code=1).err


def test_a_count_sees_one_state_of_the_store(make):
    make.image("a.png", 64, 64, [(1, 1, 9, 9)])
    tile("a.png")
    with Dataset.open() as dataset, closing(sqlite3.connect("dataset/dataset.sqlite", timeout=0)) as writer:
        refused = []

        def interfere(statement):
            if "FROM left_out" in statement:
                try:
                    writer.executescript("DELETE FROM labels")
                except sqlite3.OperationalError:
                    refused.append(statement)

        dataset.db.set_trace_callback(interfere)
        assert count(dataset).labels.kept == 1 and refused


def test_an_error_undoes_an_edit(make):
    make.image("a.png", 64, 64, [(1, 1, 9, 9)])
    tile("a.png")
    with pytest.raises(ZeroDivisionError), Dataset.edit() as dataset:
        dataset.db.execute("DELETE FROM scenes")
        raise ZeroDivisionError
    assert stats().boxes == 1


def test_two_commands_at_once_both_finish(make):
    for name in "ab":
        make.image(f"{name}.png", 600, 500, [(1, 1, 9, 9)])
    scripts = [f"import pwd_data; pwd_data.tile('{name}.png', size=64)" for name in "ab"]
    processes = [subprocess.Popen([sys.executable, "-c", script]) for script in scripts]
    assert [process.wait() for process in processes] == [0, 0]
    counted = stats()
    assert counted.scenes == 2
    assert len(Path("dataset/train.txt").read_text().splitlines()) == counted.splits["train"].images
