"""Simulate the annotation loop on a labelled set, whose labels stand in for the person.

    python benchmarks/annotation.py curve SET WORK     `suggest` against random choice, at equal numbers of tiles
    python benchmarks/annotation.py opinion SET WORK   the second opinion, after a tenth of train's boxes were removed

SET is anything that `pwd-data convert` reads, with a train and a val split. Finished parts in WORK are not repeated.
"""

import argparse
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
from harness import PWD_DATA, PWD_MODELS

from pwd_data import Dataset, boxes
from pwd_data.dataset import Sample

REMOVED_SHARE = 0.1
POOL = 300  # tiles that `suggest` rates in a round


def ask(*command: object) -> dict:
    """Run an installed command, and return its result."""
    return json.loads(subprocess.run([*map(str, command), "--json"], stdout=subprocess.PIPE, check=True).stdout)


def train(dataset: Path, run: Path, epochs: float, seed: int = 0) -> float:
    # These labels have no stages to describe.
    return ask(PWD_MODELS, "train", "-d", dataset, "--run", run, "--epochs", epochs, "--seed", seed, "--no-text")[
        "map50"
    ]


def draw(image: Path, crowns: np.ndarray) -> None:
    shapes = [{"label": "tree", "shape_type": "rectangle", "points": box.reshape(2, 2).tolist()} for box in crowns]
    image.with_suffix(".json").write_text(json.dumps({"shapes": shapes}))


def build(folder: Path, truth: list[Sample], train_boxes: dict[int, np.ndarray]) -> Path:
    """A dataset in which val is labelled, and of train only the images in `train_boxes`."""
    shutil.rmtree(folder, ignore_errors=True)
    for sample in truth:
        copy = folder / "source" / str(sample.split) / f"{sample.id}.jpg"
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sample.path, copy)
        if sample.split != "train" or sample.id in train_boxes:
            draw(copy, train_boxes.get(sample.id, sample.boxes))
    ask(PWD_DATA, "convert", folder / "source", "-d", folder / "dataset")
    return folder / "dataset"


def label_rounds(folder: Path, truth: list[Sample], seed: int, sizes: list[int], passes: float, guided: bool) -> list:
    """The val mAP50 after each round. Every model gets the same number of steps."""
    dataset, by_id, scores = build(folder, truth, {}), {sample.id: sample for sample in truth}, []
    with Dataset.open(dataset) as store:
        pool = [sample.file for sample in store.all_samples() if not sample.checked]
    pool, run = np.random.default_rng(seed).permutation(pool).tolist(), []
    for done, size in zip([0, *sizes], sizes, strict=False):
        suggest = PWD_MODELS, "suggest", "-d", dataset, "--count", size - done, "--seed", seed, "--pool", POOL, *run
        for file in ask(*suggest)["tiles"] if guided else pool[done:size]:
            draw(dataset / "images" / file, by_id[int(Path(file).stem)].boxes)
        ask(PWD_DATA, "convert", dataset / "images", "-d", dataset)
        run = ["--run", folder / f"run-{size}"]
        scores.append(train(dataset, run[1], passes / size, seed))
    return scores


def curve(truth: list[Sample], work: Path, sizes: list[int], passes: float) -> None:
    results: dict[str, list] = {"random": [], "suggest": []}
    for seed in range(3):
        for way, scores in results.items():
            kept = work / f"{way}-{seed}.json"
            if not kept.exists():
                kept.write_text(json.dumps(label_rounds(work / "loop", truth, seed, sizes, passes, way == "suggest")))
            scores.append(json.loads(kept.read_text()))
    print("| Tiles | Random | `suggest` |\n|---|---|---|")
    for size, *ways in zip(sizes, *(np.transpose(scores) for scores in results.values()), strict=True):
        print(f"| {size} |", " | ".join(f"{s.mean():.3f} ({s.min():.3f} to {s.max():.3f})" for s in ways), "|")


def opinion(truth: list[Sample], work: Path, epochs: float, seed: int) -> None:
    labelled = [sample for sample in truth if sample.split == "train"]
    counts = [len(sample.boxes) for sample in labelled]
    total = round(REMOVED_SHARE * sum(counts))
    is_removed = np.split(np.random.default_rng(seed).permutation(sum(counts)) < total, np.cumsum(counts)[:-1])
    folder = work / f"opinion-{seed}"
    dataset, run = folder / "dataset", folder / "run"
    if not (run / "curves.png").exists():
        build(folder, truth, {s.id: s.boxes[~out] for s, out in zip(labelled, is_removed, strict=True)})
        train(dataset, run, epochs)
    doubts = ask(PWD_MODELS, "suggest", "--review", "-d", dataset, "--run", run, "--count", total)["doubts"]
    listed = [doubt for doubt in doubts if doubt["kind"] == "missing"]
    found = np.zeros(2, int)
    for sample, out in zip(labelled, is_removed, strict=True):
        doubted = boxes.as_boxes([doubt["box"] for doubt in listed if Path(doubt["image"]).stem == str(sample.id)])
        found += (boxes.iou(sample.boxes[out], doubted).max(axis=1, initial=0)[:, None] >= (0.3, 0.5)).sum(axis=0)
    print(f"Of {total} removed boxes, a list of {total} holds {found[0]} at IoU 0.3 and {found[1]} at IoU 0.5.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["curve", "opinion"])
    parser.add_argument("set", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 20, 40], help="labelled tiles after each round")
    parser.add_argument("--passes", type=float, default=120, help="tiles' worth of pixels that each model trains on")
    parser.add_argument("--epochs", type=float, default=5, help="for the second opinion's model")
    parser.add_argument("--seed", type=int, default=0, help="chooses the boxes to remove")
    arguments = parser.parse_args()
    arguments.work = arguments.work.resolve()
    ask(PWD_DATA, "convert", arguments.set, "-d", arguments.work / "truth")
    os.chdir(arguments.work)  # where `suggest` finds no earlier run
    with Dataset.open(arguments.work / "truth") as store:
        truth = store.samples()
    if arguments.part == "curve":
        curve(truth, arguments.work, arguments.sizes, arguments.passes)
    else:
        opinion(truth, arguments.work, arguments.epochs, arguments.seed)


if __name__ == "__main__":
    main()
