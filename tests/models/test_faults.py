"""What a run survives, and what it refuses."""

import errno
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path
from unittest.mock import Mock

import pytest

from pwd_data.dataset import Dataset
from pwd_data.errors import InputError
from pwd_models.evaluation.evaluating import evaluate
from pwd_models.run import Run, locked
from pwd_models.training import fitting, validating
from pwd_models.training import train as verb
from pwd_models.training.train import resume, train

from .making import QUICK, Killed, add_forests, kill_at, log_rows, weights

BRIEF = replace(QUICK, model="retinanet", epochs=0.4)


def test_a_run_stopped_at_any_write_is_finished_by_resuming(tmp_path, forest, monkeypatch):
    """A file appears whole or not at all, so these are all the states that a kill can leave."""
    real, states, names = Path.replace, [], set()

    def copying(partial, path):
        moved = real(partial, path)
        names.add(path.name)
        states.append(shutil.copytree(path.parent, tmp_path / str(len(states)), ignore=lambda *_: [".lock"]))
        return moved

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", copying)
        whole = train(forest, BRIEF, tmp_path / "whole")
    assert len(states) >= 10 and names >= {path.name for path in whole.run.glob("[!.]*")}
    monkeypatch.setattr(fitting, "draw_curves", lambda *_: None)  # It takes longer than the training.
    for folder in states:
        assert replace(resume(run=folder), run=whole.run, minutes=whole.minutes) == whole
        assert (weights(folder), log_rows(folder)) == (weights(whole.run), log_rows(whole.run))
        assert Run.open(folder).trained_on(_samples(forest)) == 9
        assert not (folder / "resume.safetensors").exists()


def test_best_weights_from_after_the_last_checkpoint_keep_their_scores_and_threshold(tmp_path, forest, monkeypatch):
    def killed(*_):
        raise Killed

    lucky = validating.Validation(dict.fromkeys(("map50", "map50_95", "precision", "recall", "f1"), 1.0), 0.77, "luck")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(validating.Validator, "_score", lambda *_: lucky)
        patch.setattr(validating.Validation, "applied", killed)
        train(forest, BRIEF, tmp_path / "run")
    result = resume(run=tmp_path / "run")
    assert (result.map50, result.threshold, Run.open(result.run).threshold) == (1, 0.77, 0.77)


def test_training_says_that_tiling_is_unfinished(here, forest, monkeypatch, caplog):
    shutil.copytree(forest, "dataset")
    monkeypatch.setattr("pwd_data.intake.storing.assign_splits", Mock(side_effect=Killed))
    monkeypatch.setattr(verb, "plan_run", Mock(side_effect=Killed))
    for stopped in (lambda: add_forests(here / "dataset", {"train": 1}, seed=50), lambda: train("dataset", BRIEF)):
        assert "has not finished" not in caplog.text
        with pytest.raises(Killed):
            stopped()
    assert "has not finished" in caplog.text


def test_a_full_disk_says_how_to_go_on(tmp_path, forest, monkeypatch):
    real, writes = Path.replace, count()

    def filling(partial, path):
        if next(writes) >= 5:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(partial, path)

    with monkeypatch.context() as patch, pytest.raises(InputError, match=r"No space.*--resume"):
        patch.setattr(Path, "replace", filling)
        train(forest, QUICK, tmp_path / "run")
    assert resume(run=tmp_path / "run").epochs == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("folder", ["run", None])
def test_two_trainings_at_once_never_share_a_folder(here, forest, monkeypatch, folder):
    def overtaken(*arguments):
        monkeypatch.undo()
        monkeypatch.chdir(here)
        others.append(train(forest, replace(BRIEF, seed=5), folder))
        return verb.first_weights(*arguments)

    others = []
    monkeypatch.setattr(verb, "first_weights", overtaken)
    if folder:
        with pytest.raises(InputError, match="in use"):
            train(forest, BRIEF, folder)
    else:
        assert train(forest, BRIEF).run != others[0].run
    assert Run.open(others[0].run).training["options"]["seed"] == 5


def test_nothing_else_changes_a_run_while_it_trains(tmp_path, forest, monkeypatch):
    def meddle(*_):
        monkeypatch.undo()
        for command in (resume, lambda **where: evaluate(forest, best_f1=True, **where)):
            with pytest.raises(InputError, match="another command"):
                command(run=tmp_path / "run")
        raise Killed

    monkeypatch.setattr(fitting, "draw_curves", meddle)
    with pytest.raises(Killed):
        train(forest, BRIEF, tmp_path / "run")
    with locked(tmp_path / "run"):
        assert evaluate(forest, tmp_path / "run").images == 3


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_corrupt_tile_is_named_and_the_run_goes_on_once_it_is_restored(here, forest, pwd_models, monkeypatch, split):
    shutil.copytree(forest, "dataset")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        kill_at(patch, 0)
        train("dataset", replace(BRIEF, epochs=3))
    tile = _samples("dataset", split)[0].path
    whole = tile.read_bytes()
    tile.unlink()
    tile.write_bytes(whole[: len(whole) // 2])
    message = pwd_models("train", "--resume", code=1).err
    assert all(words in message for words in (tile.name, "cannot be read", "pwd-data"))
    tile.write_bytes(whole)
    assert pwd_models("train", "--resume", "--json").json["images"] == 3


def _samples(root, split="train"):
    with Dataset.open(root) as dataset:
        return dataset.samples(split)
