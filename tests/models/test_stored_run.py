"""A run that was trained with the first release must go on finding what it found then."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from pwd_models.run import FORMAT_VERSION, Run
from pwd_models.suppression import suppress

from .stored_run import SIDE, picture

STORED = Path(__file__).parents[1] / "stored"
PICTURE = picture([(30, 90), (85, 40)])


def test_every_format_has_a_stored_example():
    assert all((STORED / f"run-{version}").is_dir() for version in range(1, FORMAT_VERSION + 1))


def test_a_run_of_format_1_detects_as_it_did():
    run = Run.open(STORED / "run-1")
    boxes, scores = run.load_detector()(torch.tensor(np.array(PICTURE))[None])
    found = suppress(boxes[0].numpy(), scores[0].numpy(), SIDE, SIDE, run.threshold)
    assert [run.class_stages[index] for index in found.classes] == ["early", "late"]
    np.testing.assert_allclose(found.boxes, [[19.62, 79.82, 39.43, 100.12], [75.3, 30.01, 94.03, 49.41]], atol=0.05)
    assert found.scores.tolist() == pytest.approx([0.807, 0.787], abs=0.002)


def test_the_commands_take_a_run_of_format_1(here, pwd_models):
    shutil.copytree(STORED / "run-1", "runs/old")
    PICTURE.save("photo.png")
    pwd_models("predict", "photo.png", "-o", "trees.csv")
    with Path("trees.csv").open(encoding="utf-8-sig") as file:
        lefts = {row["class"]: float(row["xmin"]) for row in csv.DictReader(file)}
    assert lefts == pytest.approx({"early": 20, "late": 75}, abs=1.5)
    assert pwd_models("train", "--resume", "--json").json["steps"] == 237
