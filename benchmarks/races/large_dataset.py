"""The commands that work on a whole dataset, each at two sizes a factor of ten apart."""

import json
import shutil
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from harness import PEERS, PWD_DATA, Bench, Command, Race, api
from inputs.datasets import BOXES_PER_IMAGE, write_canopy, write_labels_only
from inputs.surveys import write_survey

import pwd_data

_SCENE_SIZE = (4224, 3200)


def coco_scale(bench: Bench) -> Iterator[Race]:
    scene = bench.once("large-scene", partial(_write_scene, bench)) / "images" / "scene.tif"
    for images in (12_000, 120_000):
        folder = bench.once(f"large-labels-{images}", partial(_write_labels, images))
        race = partial(_race, folder, f"{images:,} images and {images * BOXES_PER_IMAGE:,.0f} boxes")
        peer = bench.peer("pycocotools", "pycocotools"), PEERS / "pycocotools_count.py", folder / "dataset"
        yield race("stats --coco-sizes", "stats(given[0])", pycocotools=peer)
        yield race("split --ratios 0.7,0.2,0.1", "split(given[0], ratios=(0.7, 0.2, 0.1))")
        yield race("build-text", "build_text(given[0])", state="without-text")
        yield race("tile", "tile(given[1], given[0])", scene)
        yield race("classes --rename late=dead", "classes(given[0], rename={'late': 'dead'})")
        yield race("remove /survey/flight3", "remove('/survey/flight3', given[0])")


def copying(bench: Bench) -> Iterator[Race]:
    def copied() -> str:
        return f"{len(list(bench.out.rglob('*.jpg'))):,} images, {len(list(bench.out.rglob('*.xml'))):,} XML files"

    for images in (300, 3_000):
        folder = bench.once(f"large-canopy-{images}", partial(_write_canopy, bench, images, False))
        race = partial(_race, folder, f"{images:,} images of real canopy")
        python = bench.peer("supervision", "supervision", "opencv-python-headless")
        peer = python, PEERS / "supervision_export.py", folder / "dataset", bench.out
        yield race("export --to voc", "export(given[1], 'voc', given[0])", bench.out, outcome=copied, supervision=peer)
        yield race("expand", "expand(given[0])")


def checking(bench: Bench) -> Iterator[Race]:
    """On no more images than the labelled set has, so that only those that really overlap are pairs."""
    for images in (90, 900):
        folder = bench.once(f"large-canopy-{images}", partial(_write_canopy, bench, images, True))
        race = partial(_race, folder, f"{images:,} images of real canopy", outcome=partial(_links, folder / "dataset"))
        check = race("check", "check(given[0])")
        (command,) = check.tools["pwd-data check"]
        check.tools["pwd-data check"] = [["sh", "-c", '"$@"; [ $? -le 1 ]', "sh", *command]]  # 1: it found faults
        yield check
        yield race("report", "report(given[0])", state="checked")


def sample(bench: Bench) -> Iterator[Race]:
    tools = {
        "pwd-data sample": [[PWD_DATA, "sample", bench.out]],
        "pwd_data.sample": [api("pwd_data.sample(given[0])", bench.out)],
    }
    yield Race("`sample`, which has one size", tools, lambda: f"{len(list(bench.out.rglob('*.*')))} files", repeats=1)


def _race(
    folder: Path,
    size: str,
    words: str,
    call: str,
    *paths: Path,
    state: str = "saved",
    outcome: Callable[[], str] | None = None,
    **peers: Command,
) -> Race:
    """`words` and `call` are the command and its Python form, which gets the dataset and `paths` in `given`."""
    dataset = folder / "dataset"
    tools = {
        f"pwd-data {words.split()[0]}": [[PWD_DATA, *words.split(), *paths, "-d", dataset]],
        f"pwd_data.{call.partition('(')[0]}": [api(f"pwd_data.{call}", dataset, *paths)],
    } | {name: [command] for name, command in peers.items()}
    return Race(
        f"`{words}` on {size}", tools, outcome or partial(_outcome, dataset), partial(_restore, folder, state), 1
    )


def _outcome(dataset: Path) -> str:
    with closing(sqlite3.connect(dataset / "dataset.sqlite")) as db:
        counts = db.execute("SELECT count(*), sum(split = 'train'), count(caption) FROM listed").fetchone()
    return "{:,} images, {:,} in train, {:,} with text".format(*counts)


def _links(dataset: Path) -> str:
    with closing(sqlite3.connect(dataset / "dataset.sqlite")) as db:
        (stored,) = db.execute("SELECT value FROM settings WHERE key = 'content_check'").fetchone()
    return f"{json.loads(stored)[1]:,} pairs on the same ground"


def _write_scene(bench: Bench, folder: Path) -> None:
    write_survey(bench.labelled, folder, ["scene.tif"], *_SCENE_SIZE)
    table = (folder / "truth.csv").read_text().splitlines()[1:]
    boxes = [list(map(float, row.split(",")[-4:])) for row in table]
    shapes = [{"label": "middle", "shape_type": "rectangle", "points": [box[:2], box[2:]]} for box in boxes]
    (folder / "images" / "scene.json").write_text(json.dumps({"shapes": shapes, "imagePath": "scene.tif"}))


def _write_labels(images: int, folder: Path) -> None:
    write_labels_only(folder / "dataset", images)
    _save(folder, "without-text")
    pwd_data.build_text(folder / "dataset")
    _save(folder, "saved")


def _write_canopy(bench: Bench, images: int, also_checked: bool, folder: Path) -> None:
    write_canopy(folder, bench.labelled, images)
    pwd_data.build_text(folder / "dataset")
    _save(folder, "saved")
    if also_checked:
        pwd_data.check(folder / "dataset")
        _save(folder, "checked")


def _save(folder: Path, state: str) -> None:
    shutil.copytree(folder / "dataset", folder / state, ignore=shutil.ignore_patterns("images", "labels"))


def _restore(folder: Path, state: str) -> None:
    dataset = folder / "dataset"
    for added in ("images/scene", "labels/scene", "images/mosaics", "labels/mosaics"):
        shutil.rmtree(dataset / added, ignore_errors=True)
    shutil.copytree(folder / state, dataset, dirs_exist_ok=True)
    with pwd_data.Dataset.edit(dataset):
        pass  # which writes the label files that a run has removed


RACES = [coco_scale, copying, checking, sample]
