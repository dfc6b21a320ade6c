"""Training on a CPU beside stock Ultralytics, and `train` and `evaluate` on ten times the images."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from pathlib import Path

from harness import PEERS, PWD_MODELS, Bench, Race, api
from steady import images_per_second

from pwd_data import convert

SIZE, BATCH, STEPS = 608, 8, 6
TENFOLD = (48, 480)
STOCK = "ultralytics-opencv-headless"


def _dataset(bench: Bench, count: int) -> Path:
    """`count` train images, and a quarter as many in val."""

    def build(folder: Path) -> None:
        (source := folder / "source").mkdir()
        shutil.copy(bench.labelled / "data.yaml", source)
        for split, wanted in (("train", count), ("val", count // 4)):
            for image in sorted((bench.labelled / "images" / split).iterdir())[:wanted]:
                for file in (image, bench.labelled / "labels" / split / f"{image.stem}.txt"):
                    (copy := source / file.relative_to(bench.labelled)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, copy)
        convert(source, folder / "dataset")

    return bench.once(f"training-{count}", build) / "dataset"


def yolov10n(bench: Bench) -> Iterator[Race]:
    dataset, run = _dataset(bench, BATCH * STEPS), bench.out / "run"
    python = bench.peer("ultralytics", bare=[f"{STOCK}=={version(STOCK)}"], borrow=True)
    equal = ["--batch", str(BATCH), "--epochs", "1"]
    ours = [PWD_MODELS, "train", "-d", dataset, "--run", run, "--model", "yolov10", "--weights", "none", *equal]
    ours += ["--backbone", "yolov10n", "--scale", "1", "--crop", str(SIZE), "--device", "cpu"]
    stock = [python, PEERS / "ultralytics_train.py", dataset, run, *equal, "--size", str(SIZE), "--speed-only"]
    steady = [sys.executable, PEERS.parent / "steady.py", run / "log.csv", str(BATCH)]
    yield Race(
        f"Training YOLOv10n on whole {SIZE} px images, {BATCH} a step: steady seconds for 100 images",
        {
            "pwd-models train --preset paper (both heads)": [[*ours, "--preset", "paper"], steady],
            "pwd-models train (no one-to-one head)": [ours, steady],
            "Ultralytics (both heads)": [stock, steady],
        },
        outcome=lambda: f"{images_per_second(run / 'log.csv', BATCH):.2f} images/s",
        repeats=1,
        self_timed=True,
    )


def tenfold(bench: Bench) -> Iterator[Race]:
    def train(count: int, run: Path) -> list:
        """The default model, for the same number of steps whatever the count."""
        return [
            PWD_MODELS,
            "train",
            "-d",
            _dataset(bench, count),
            "--run",
            run,
            "--no-text",
            "--epochs",
            str(TENFOLD[0] / count),
        ]

    def result(file: str) -> dict:
        return json.loads((run / file).read_bytes())

    run = bench.out / "run"
    trained = bench.once("training-run", lambda folder: subprocess.run(train(TENFOLD[0], folder), check=True))
    for count in TENFOLD:
        dataset = _dataset(bench, count)
        options = f"models.TrainOptions(text=False, epochs={TENFOLD[0] / count})"
        code = f"import pwd_models as models; models.train(given[0], {options}, given[1])"
        yield Race(
            f"Training on {count} images for a fixed number of steps",
            {"pwd-models train": [train(count, run)], "train()": [api(code, dataset, run)]},
            outcome=lambda: f"{result('settings.json')['training']['result']['steps']} steps",
            repeats=1,
        )
        yield Race(
            f"Evaluating {count // 4} images",
            {
                "pwd-models evaluate": [[PWD_MODELS, "evaluate", "-d", dataset, "--run", run]],
                "evaluate()": [api("import pwd_models; pwd_models.evaluate(*given)", dataset, run)],
            },
            outcome=lambda: f"{result('evaluation/val/scores.json')['images']} images",
            before=partial(shutil.copytree, trained, run),
            repeats=1,
        )


def ablation(bench: Bench) -> Iterator[Race]:
    for count in TENFOLD:
        options = "--model", "spw-fen", "--rows", "1,3", "--epochs", str(TENFOLD[0] / count / 4), "--run", bench.out
        yield Race(
            f"Two rows of an ablation on {count} images, for a fixed number of steps",
            {"pwd-models ablate": [[PWD_MODELS, "ablate", "-d", _dataset(bench, count), *options]]},
            outcome=lambda: f"{len(list(bench.out.glob('*/evaluation')))} rows",
            repeats=1,
        )


RACES = [yolov10n, tenfold, ablation]
