"""`predict` beside SAHI with the same YOLOv10n weights, and the default model's own rate.

Both sides use a CUDA GPU if there is one. The runs are trained for minutes, so mAP50 compares the tools, not the model.
"""

import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import PEERS, PWD_DATA, PWD_MODELS, Bench, Command, Race, api
from inputs.imagery import write_flight
from inputs.surveys import BOX, write_survey

from pwd_data import stats
from pwd_models.prediction import default_overlap
from pwd_models.run import Run

PHOTO, SCENE, SMALL = (7952, 5304), (6000, 4000), (1600, 1200)
SAHI = PEERS / "sahi_predict.py"


def photos(bench: Bench) -> Iterator[Race]:
    yield _against_sahi(bench, "two 7952×5304 photos", _survey(bench, "photos", ["0.jpg", "1.jpg"], PHOTO))


def scene(bench: Bench) -> Iterator[Race]:
    yield _against_sahi(bench, "a 6000×4000 GeoTIFF", _survey(bench, "scene", ["0.tif"], SCENE))


def small(bench: Bench) -> Iterator[Race]:
    yield _against_sahi(bench, "one 1600×1200 photo", _survey(bench, "small", ["0.jpg"], SMALL))


def tenfold(bench: Bench) -> Iterator[Race]:
    """The difference between the two times is the rate without start-up."""
    run, tools = _run(bench, "default"), {}
    for name, size in (("0.024 gigapixels", SCENE), ("0.24 gigapixels", (20_000, 12_000))):
        survey = _survey(bench, "scene" if size == SCENE else "large", ["0.tif"], size)
        tools[name] = [_command(bench, survey, run)]
    title = "Predict a GeoTIFF with the default model, and one ten times its size"
    yield Race(title, tools, lambda: f"{len(pd.read_csv(bench.out / 'trees.csv')):,} trees", repeats=1)


def flight(bench: Bench) -> Iterator[Race]:
    """Raw photos, which are matched and aligned, through to the files that a crew gets and returns."""
    run, dataset, outputs = _run(bench, "default"), bench.out / "dataset", ("trees.xlsx", "trees.kml", "trees.html")
    for strips, photos in ((2, 5), (5, 20)):
        make = partial(write_flight, texture=bench.labelled, strips=strips, photos=photos)
        folder = bench.once(f"predict-flight-{strips * photos}", make)
        predict = [PWD_MODELS, "predict", folder, "--run", run, *(f"-o{bench.out / name}" for name in outputs)]
        tile = [PWD_DATA, "tile", folder, "-d", dataset]
        title = f"A flight of {strips * photos} overlapping photos"
        yield Race(f"{title}: tiles", {"pwd-data tile": [tile]}, lambda: f"{stats(dataset).unchecked} tiles", repeats=1)
        yield Race(
            f"{title}: the crew's files",
            {"pwd-models predict": [predict]},
            lambda: f"{len(pd.read_excel(bench.out / outputs[0])):,} trees",
            repeats=1,
        )
        returned = bench.once(f"predict-returned-{strips * photos}", partial(_return_list, folder, run))
        yield Race(
            f"{title}: the returned list",
            {"pwd-data convert trees.csv": [[PWD_DATA, "convert", returned / "trees.csv", "-d", dataset]]},
            lambda: f"{stats(dataset).boxes} boxes",
            before=partial(subprocess.run, tile, check=True, capture_output=True),
            repeats=1,
        )


def _return_list(photos: Path, run: Path, folder: Path) -> None:
    subprocess.run([PWD_MODELS, "predict", photos, "--run", run, "-o", folder / "trees.csv"], check=True)
    pd.read_csv(folder / "trees.csv").assign(status="confirmed").to_csv(folder / "trees.csv", index=False)


def _against_sahi(bench: Bench, title: str, survey: Path) -> Race:
    import torch

    run, found = _run(bench, "yolov10", "--model", "yolov10", "--scale", "1"), bench.out / "trees.csv"
    python = bench.peer("sahi-predict", bare=["sahi", "fire", "termcolor"], borrow=True)
    model = bench.once(
        "predict-sahi", lambda folder: subprocess.run([python, SAHI, "prepare", run, folder], check=True)
    )
    sahi = [python, SAHI, "predict", run, model, survey / "images", found]
    best = "in fp16 batches" if torch.cuda.is_available() else "on its OpenVINO export"
    tools = {
        "pwd-models predict": [_command(bench, survey, run)],
        "pwd_models.predict": [api("import pwd_models; pwd_models.predict(*given)", survey / "images", found, run)],
        f"SAHI, tuned, {best}": [[*sahi, str(default_overlap(Run.open(run).imagery))]],
        "SAHI, defaults": [sahi],
    }
    return Race(f"Predict {title} with YOLOv10n", tools, partial(_outcome, survey / "truth.csv", found), repeats=1)


def _command(bench: Bench, survey: Path, run: Path) -> Command:
    return [PWD_MODELS, "predict", survey / "images", "--run", run, "-o", bench.out / "trees.csv"]


def _survey(bench: Bench, name: str, files: list[str], size: tuple[int, int]) -> Path:
    return bench.once(f"predict-{name}", lambda folder: write_survey(bench.labelled, folder, files, *size))


def _run(bench: Bench, name: str, *options: str) -> Path:
    def train(folder: Path) -> None:
        subprocess.run([PWD_DATA, "convert", bench.labelled], cwd=folder, check=True)
        subprocess.run([PWD_DATA, "build-text"], cwd=folder, check=True)
        subprocess.run([PWD_MODELS, "train", "--minutes", "1.5", "--run", "run", *options], cwd=folder, check=True)

    run = bench.once(f"predict-{name}", train) / "run"
    # Both sides export once, off the clock.
    subprocess.run([PWD_MODELS, "export", "--to", "openvino", "--run", run], check=True, capture_output=True)
    return run


def _outcome(truth_file: Path, found_file: Path) -> str:
    """The mAP50 of the list as it is, cut off at the run's threshold."""
    from faster_coco_eval import COCO, COCOeval_faster

    truth, found = pd.read_csv(truth_file), pd.read_csv(found_file)
    if found.empty:
        return "0 trees"
    images, names = sorted(set(truth.source)), sorted({*truth["class"], *found["class"]})

    def annotations(rows: pd.DataFrame) -> list[dict]:
        corners = rows[BOX].to_numpy()
        boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).tolist()
        return [
            {"id": index + 1, "image_id": images.index(Path(row["source"]).name), "bbox": boxes[index], "area": 1}
            | {"category_id": names.index(row["class"]), "score": row.get("score", 1), "iscrowd": 0}
            for index, row in enumerate(rows.to_dict("records"))
        ]

    lists = {key: [{"id": n} for n in range(len(items))] for key, items in (("images", images), ("categories", names))}
    coco = COCO(lists | {"annotations": annotations(truth)})
    scores = COCOeval_faster(coco, coco.loadRes(annotations(found)), "bbox")
    # COCO's limit of 100 detections an image would cut a whole photo short.
    scores.params.maxDets, scores.params.iouThrs = [len(found)], np.array([0.5])
    scores.evaluate()
    scores.accumulate()
    precision = np.asarray(scores.eval["precision"])[:, :, :, 0]
    return f"{len(found):,} trees, mAP50 {precision[precision >= 0].mean():.3f}"


RACES = [photos, scene, small, tenfold, flight]
