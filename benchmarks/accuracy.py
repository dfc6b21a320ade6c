"""Val mAP50 for a given wall time, ours or stock Ultralytics YOLOv10n's, both scored by pycocotools.

    python benchmarks/accuracy.py DATASET --minutes 5 [more options for pwd-models train]
    python benchmarks/accuracy.py DATASET --minutes 5 --stock

DATASET is a folder made by pwd-data. The truth is its own COCO file.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def ours(dataset: Path, minutes: float, run: Path, more: list[str]) -> tuple[float, list[dict]]:
    """The minutes that the whole command took, and its detections on val."""
    started = time.monotonic()
    command = [sys.executable, "-c", "from pwd_cli.models import main; main()", "train", "-d", str(dataset)]
    subprocess.run([*command, "--minutes", str(minutes), "--run", str(run), *more], check=True)
    took = (time.monotonic() - started) / 60

    from pwd_data.dataset import Dataset
    from pwd_models.evaluation.coco import Boxes
    from pwd_models.evaluation.detecting import detect_samples
    from pwd_models.run import Run

    with Dataset.open(dataset) as store:
        samples = store.samples("val")
    trained = Run.open(run)
    found = Boxes.found(detect_samples(trained.load_detector(), samples, trained.imagery), runners_up=True)
    return took, [row | {"file": samples[row["image_id"]].path.name} for row in found.annotations()]


def stock(dataset: Path, minutes: float, run: Path) -> tuple[float, list[dict]]:
    """As `ours`. Stock gets all cores and cached images, and its start and its validation are not charged to it."""
    os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", OMP_NUM_THREADS=str(os.cpu_count()))
    import torch
    from ultralytics import YOLO

    model, marks = YOLO("yolov10n.yaml"), []
    model.add_callback("on_train_start", lambda _: torch.set_num_threads(os.cpu_count()))
    for event in ("on_train_start", "on_train_batch_end"):
        model.add_callback(event, lambda _: marks.append(time.monotonic()))
    common = {"data": str(dataset.resolve() / "data.yaml"), "device": "cpu", "plots": False, "project": str(run)}
    model.train(**common, time=minutes / 60, cache="ram", val=False)
    folder = model.val(**common, save_json=True).save_dir
    path = Path(folder) / "predictions.json"  # Not written when nothing is found.
    rows = json.loads(path.read_bytes()) if path.exists() else []
    return (marks[-1] - marks[0]) / 60, [
        row | {"file": row["file_name"], "category_id": row["category_id"] - 1} for row in rows
    ]


def score(dataset: Path, detections: list[dict]) -> dict[str, float]:
    truth = COCO(dataset / "annotations" / "instances_val.json")
    images = {Path(image["file_name"]).name: image["id"] for image in truth.imgs.values()}
    if len(images) < len(truth.imgs):
        sys.exit("Two val images have the same file name, and Ultralytics' results cannot tell them apart.")
    if not detections:
        return {"map50": 0, "map50_95": 0}
    categories = sorted(truth.cats)
    rows = [
        row | {"image_id": images[row["file"]], "category_id": categories[row["category_id"]]} for row in detections
    ]
    evaluation = COCOeval(truth, truth.loadRes(rows), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return {"map50": round(evaluation.stats[1], 4), "map50_95": round(evaluation.stats[0], 4)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--minutes", type=float, required=True)
    parser.add_argument("--stock", action="store_true", help="train stock YOLOv10n, from random weights")
    parser.add_argument("--run", type=Path, help="keep the run in this folder")
    arguments, more = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        given = arguments.dataset, arguments.minutes, (arguments.run or Path(scratch) / "run").resolve()
        took, detections = stock(*given) if arguments.stock else ours(*given, more)
        scores = score(arguments.dataset, detections)
    print(json.dumps({"stock": arguments.stock, "options": more, "minutes": round(took, 2), **scores}))


if __name__ == "__main__":
    main()
