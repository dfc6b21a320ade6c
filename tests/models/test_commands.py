import json
import shutil
import sys
from types import SimpleNamespace

import pytest

from pwd_data.staging import stage
from pwd_models import evaluate
from pwd_models.run import Run

from .making import add_forests

QUICK = ("--backbone", "test_resnet", "--weights", "none", "--epochs", "0.5", "--device", "cpu")


@pytest.fixture
def workspace(here, forest, trained):
    shutil.copytree(forest, here / "dataset")
    shutil.copytree(trained.run, here / "runs" / "first")
    return here


def test_train_writes_missing_text_prints_its_plan_and_becomes_the_newest_run(here, pwd_models, encoder, trained):
    add_forests(here / "dataset", {"train": 2, "val": 1})
    shutil.copytree(trained.run, here / "runs" / "zz-older")
    outcome = pwd_models("train", *QUICK, "--text-encoder", encoder, "--json")
    assert all(words in outcome.err for words in ("no description", "with text, sce, ssrm", "Budget:", "Next:"))
    assert Run.open().folder.as_posix() == outcome.json["run"].replace("\\", "/") == "runs/scpa-net-1"
    assert pwd_models("train", "--resume", "--epochs", "0.5", "--json").json == outcome.json
    assert "cannot change --epochs" in pwd_models("train", "--resume", "--epochs", "9", code=2).err
    assert "in use" in pwd_models("train", *QUICK, "--run", "runs/scpa-net-1", code=1).err


def test_a_second_evaluate_waits_for_the_first(workspace, monkeypatch):
    monkeypatch.setattr("pwd_data.staging.time", SimpleNamespace(sleep=sys.exit))
    with stage([workspace / "runs/first/evaluation/val/scores.json"]), pytest.raises(SystemExit):
        evaluate()
    assert not (workspace / "runs/first/evaluation/val/scores.json").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ("--model", "yolo"),
        ("--preset", "fast"),
        ("--epochs", "2", "--minutes", "2"),
        ("--minutes", "nan"),
        ("--epochs", "0"),
        ("--pwca",),
        ("--model", "retinanet", "--backbone", "yolov10n"),
        ("--no-text", "--oracle-text"),
        ("--device", "cuda:99"),
    ],
)
def test_wrong_usage(here, pwd_models, arguments):
    assert "Error" in pwd_models("train", *arguments, code=2).err
    assert not list(here.iterdir())


def test_nothing_to_train_on_or_to_score(here, pwd_models):
    assert "no dataset" in pwd_models("train", code=1).err
    assert "no run" in pwd_models("evaluate", code=1).err
    add_forests(here / "dataset", {"train": 1, "val": 1}, crowns=0)
    assert "no labelled tree" in pwd_models("train", code=1).err


def test_evaluate_agrees_with_training_and_needs_no_label_text(workspace, pwd_models, trained):
    import sqlite3

    shutil.rmtree(workspace / "dataset" / "cache")
    with sqlite3.connect(workspace / "dataset" / "dataset.sqlite") as db:
        db.execute("UPDATE labels SET text_id = NULL")
    db.close()
    scores = pwd_models("evaluate", "--json").json
    for name in ("map50", "map50_95", "precision", "recall", "f1"):
        assert scores[name] == pytest.approx(getattr(trained, name))
    assert scores["oracle_text"] is False
    files = {path.name for path in (workspace / scores["folder"]).iterdir()}
    assert files == {"scores.json", "pr_curves.png", "misses.jpg", "false_alarms.jpg"}
    assert "mAP50-95" in pwd_models("evaluate").out
    pwd_models("evaluate", "--oracle-text", code=2)


def test_the_threshold_is_chosen_on_val_and_stored(workspace, pwd_models, trained):
    settings = Run.open().folder / "settings.json"
    settings.write_text(json.dumps(json.loads(settings.read_bytes()) | {"threshold": 0.99}))
    assert Run.open().threshold == 0.99
    # The best F1 already finds more than a tenth of the trees, and asking for recall never finds fewer.
    on_test = pwd_models("evaluate", "--split", "test", "--recall", "0.1", "--json").json
    assert on_test["threshold_rule"] == "recall 0.1 on val"
    assert Run.open().threshold == on_test["threshold"] == pytest.approx(trained.threshold)
    assert pwd_models("evaluate", "--json").json["recall"] >= 0.1
    assert pwd_models("evaluate", "--best-f1", "--json").json["threshold"] == pytest.approx(trained.threshold)
    pwd_models("evaluate", "--recall", "90", code=2)


def test_classes_are_matched_by_name_after_the_dataset_changed(workspace, pwd_data, pwd_models):
    before = pwd_models("evaluate", "--json").json["by_class"]
    first, *others = before
    pwd_data("classes", "--background", first)
    after = pwd_models("evaluate", "--json").json["by_class"]
    assert [after[name] for name in others] == [before[name] for name in others]
    pwd_data("classes", *(part for name in others for part in ("--rename", f"{name}=oak")))
    assert "--rename" in pwd_models("evaluate", code=1).err


def test_scoring_on_images_that_were_trained_on_is_flagged(workspace, pwd_models):
    import sqlite3

    assert "too high" not in pwd_models("evaluate").err
    with sqlite3.connect(workspace / "dataset" / "dataset.sqlite") as db:
        db.execute("UPDATE images SET split = 'val' WHERE split = 'train'")
    db.close()
    assert "trained on 9 of these 12" in pwd_models("evaluate").err


def test_a_newer_or_damaged_run_is_refused(workspace, pwd_models):
    settings, best = (workspace / "runs" / "first" / name for name in ("settings.json", "best.safetensors"))
    best.write_bytes(best.read_bytes()[:5000])
    assert "best.safetensors" in pwd_models("evaluate", code=1).err
    settings.write_text(json.dumps(json.loads(settings.read_text()) | {"format_version": 99}))
    assert "Upgrade" in pwd_models("evaluate", code=1).err
    settings.write_text("{")
    assert "damaged" in pwd_models("evaluate", code=1).err


@pytest.mark.parametrize(("model", "rows", "last"), [("scpa-net", "1,9", "PPAM"), ("spw-fen", "1,6", "STE")])
def test_ablation_gives_equal_budgets_and_keeps_finished_rows(workspace, pwd_models, encoder, model, rows, last):
    command = ("ablate", *QUICK, "--model", model, "--rows", rows, "--text-encoder", encoder, "--run", "table")
    baseline, full = pwd_models(*command, "--json").json["rows"]
    assert (baseline["switches"], len(full["switches"]), baseline["steps"]) == ([], 4, full["steps"])
    plain = Run.open(baseline["scores"]["run"]).architecture
    assert not any((plain.text_size, plain.sce, plain.ssrm, plain.p2, plain.pwca))
    again = pwd_models(*command)
    assert again.err.count("finished already") == 2
    assert last in again.out
    assert "other options" in pwd_models(*command, "--seed", "5", code=1).err
