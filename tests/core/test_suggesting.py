import json
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import DEFAULT, Mock

import numpy as np
import pytest

from pwd_data import boxes, convert, stats
from pwd_data.annotation import offering
from pwd_models.suggesting import second_opinion, suggest
from pwd_models.suggesting.adviser import Adviser
from pwd_models.suggesting.tiles import lessons
from pwd_models.suppression import Detections


@pytest.fixture
def model_finds(monkeypatch):
    """What the run detects, by image name: rows of a box and its scores for "sick" and "dead"."""
    finds = {}

    def start(self, *_):
        self.run = SimpleNamespace(folder=Path("run"), threshold=0.4, class_names=["sick", "dead"])

    def detect(_, sample):
        rows = np.reshape(finds.get(sample.path.stem, []), (-1, 6))
        return Detections(boxes.as_boxes(rows[:, :4]), rows[:, 4:])

    monkeypatch.setattr(Adviser, "__init__", start)
    monkeypatch.setattr(Adviser, "detect", detect)
    return finds


def shapes(name):
    return json.loads(next(Path("dataset/images").rglob(f"{name}.json")).read_bytes())["shapes"]


def test_a_candidate_at_the_threshold_teaches_most():
    assert lessons(np.array([0.3, 0.3]), 0.3) == pytest.approx(2)
    assert lessons(np.array([0.99] + [0.01] * 100), 0.3) == pytest.approx(0.5)


def test_the_least_certain_tiles_are_pre_labelled_but_not_trained_on(make, model_finds, pwd_models):
    for name in ("sure", "unsure", "nothing"):
        make.image(f"in/train/{name}.jpg", 64, 64)
    convert("in")
    model_finds |= {"sure": [5, 5, 20, 20, 0.99, 0], "unsure": [5, 5, 20, 20, 0, 0.42, 30, 30, 50, 50, 0.2, 0]}
    result = pwd_models("suggest", "--run", "run", "--count", 1, "--json").json
    assert (result["tiles"], result["pre_labels"]) == (["in/unsure.jpg"], 1)
    assert [(shape["label"], "model" in shape["description"]) for shape in shapes("unsure")] == [("dead", True)]
    assert convert("dataset/images").stats.images == 0


def test_a_second_opinion_names_missing_unsupported_and_misnamed_labels(make, model_finds, pwd_models):
    for name in ("right", "missing", "unsupported", "misnamed"):
        make.image(f"in/train/{name}.jpg", 64, 64, [(5, 5, 20, 20)])
    make.image("in/val/held.jpg", 64, 64, [(5, 5, 20, 20)])
    convert("in")
    agrees = [5, 5, 20, 21, 0.9, 0]
    model_finds |= {"right": agrees, "missing": [*agrees, 30, 30, 50, 50, 0.8, 0], "misnamed": [5, 5, 20, 20, 0.1, 0.7]}
    doubts = pwd_models("suggest", "--review", "--json").json["doubts"]
    assert [(Path(doubt["image"]).stem, doubt["kind"]) for doubt in doubts] == [
        ("missing", "missing"),
        ("misnamed", "other class"),
        ("unsupported", "unsupported"),
    ]
    assert len(shapes("missing")) == 2 and "no such tree" in shapes("unsupported")[0]["description"]
    convert("dataset/images")
    assert stats().boxes == 5


def test_a_lone_find_among_agreed_labels_outranks_a_field_of_look_alikes(make, model_finds):
    for name in ("overlooked", "autumn"):
        make.image(f"in/train/{name}.jpg", 128, 64, [(5, 5, 20, 20)])
    convert("in")
    agrees = [5, 5, 20, 20, 0.9, 0]
    model_finds["overlooked"] = [agrees, [30, 30, 50, 50, 0.6, 0]]
    model_finds["autumn"] = [agrees, *([x, 30, x + 15, 50, 0.7, 0] for x in (30, 50, 70, 90))]
    assert [Path(doubt.image).stem for doubt in second_opinion(count=2).doubts] == ["overlooked", "autumn"]


def test_a_killed_suggest_leaves_nothing_to_train_on_and_is_finished_by_the_next(
    make, model_finds, snapshot, monkeypatch
):
    for name in ("a", "b"):
        make.image(f"in/train/{name}.jpg", 64, 64)
        model_finds[name] = [5, 5, 20, 20, 0.5, 0]
    for dataset in ("dataset", "unbroken"):
        convert("in", dataset)
    suggest("unbroken", "run")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            offering,
            "write_atomically",
            Mock(wraps=offering.write_atomically, side_effect=[DEFAULT, KeyboardInterrupt]),
        )
        suggest("dataset", "run")
    assert len(list(Path("dataset/images").rglob("*.json"))) == 1 and convert("dataset/images").stats.boxes == 0
    suggest("dataset", "run")
    assert snapshot() == snapshot("unbroken")


def test_many_small_images_of_visited_trees_do_not_set_a_runs_tile_size(make):
    from pwd_data import Dataset
    from pwd_models.training.survey import describe_imagery

    for number, side in enumerate([320, 48, 48, 48]):
        make.image(f"in/train/{number}.jpg", side, side, [(9, 9, 39, 39)])
    convert("in")
    with Dataset.open() as dataset:
        assert describe_imagery(dataset.samples(), dataset.scenes()).tile_size == 320
