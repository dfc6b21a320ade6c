"""Datasets of many images: one that is all labels, and one of real canopy."""

import shutil
from itertools import cycle, islice, pairwise
from pathlib import Path

import numpy as np

from pwd_data import Dataset, convert
from pwd_data.dataset.entries import BoxEntry, ImageEntry, SceneEntry
from pwd_data.dataset.writing import put_scenes
from pwd_data.labels import Label
from pwd_data.splitting.assigning import assign_splits
from pwd_data.stages import STAGES

BOXES_PER_IMAGE = 7.5
_SIDE, _FOLDERS = 640, 10


def write_labels_only(root: Path, images: int) -> None:
    """As `convert` leaves staged boxes on photos in ten folders, less the photos, which no timed command opens."""
    random, count = np.random.default_rng(0), int(images * BOXES_PER_IMAGE)
    corners = random.uniform(0, _SIDE - 110, (count, 2))
    boxes = np.hstack([corners, corners + random.uniform(15, 110, (count, 2))]).round(2)
    stages = random.choice(STAGES, count)
    starts = [0, *np.sort(random.integers(count, size=images - 1)), count]

    def scene(number: int, start: int, end: int) -> SceneEntry:
        folder = f"flight{number * _FOLDERS // images}"
        file = f"{folder}/DSC{number:06}.jpg"
        labels = list(map(Label, stages[start:end].tolist(), boxes[start:end].tolist()))
        shown = [BoxEntry(index, label.box) for index, label in enumerate(labels)]
        image = ImageEntry(file, _SIDE, _SIDE, (0, 0, _SIDE, _SIDE), True, shown)
        entry = SceneEntry(f"/survey/{file}", "whole", folder, _SIDE, _SIDE, "uav", 0.1, digest=f"{number:032x}")
        entry.images, entry.labels = [image], labels
        return entry

    scenes = (scene(number, *span) for number, span in enumerate(pairwise(starts)))
    with Dataset.edit(root, create=True) as dataset:
        while batch := list(islice(scenes, 1000)):
            put_scenes(dataset, batch)
        assign_splits(dataset)


def write_canopy(folder: Path, labelled: Path, images: int) -> None:
    """`source/` and its `dataset/`, from a YOLO set's images. If it has too few, they come round again."""
    (source := folder / "source").mkdir()
    (source / "classes.txt").write_text("middle\n")
    for number, tile in enumerate(islice(cycle(sorted((labelled / "images").rglob("*.jpg"))), images)):
        # A byte-identical source would be passed over, and decoders ignore what follows a JPEG's end.
        (source / f"{number}.jpg").write_bytes(tile.read_bytes() + b"%d" % number)
        shutil.copyfile(labelled / "labels" / tile.parent.name / f"{tile.stem}.txt", source / f"{number}.txt")
    convert(source, folder / "dataset")
