"""Time `pwd-models predict` beside SAHI on 7952×5304 photos, as whole processes, with the same YOLOv10 weights.

    pwd-models train --model yolov10 --scale 1 --run RUN -d DATASET
    python benchmarks/predict.py RUN DATASET WORK_FOLDER

The photos are patched together from the dataset's val images, whose boxes give the mAP50. WORK_FOLDER keeps them and
SAHI's own environment, which borrows this one's PyTorch, Ultralytics and OpenVINO so that both run the same builds.
"""

import argparse
import contextlib
import io
import json
import os
import subprocess
import sys
import sysconfig
import time
import venv
from pathlib import Path

import numpy as np
import pandas as pd

from pwd_data.boxes import areas, clip
from pwd_data.dataset import Dataset
from pwd_data.imagery.jpeg import encode_jpeg, read_jpeg

WIDTH, HEIGHT = 7952, 5304
OURS = "pwd-models predict"
SAHI = Path(__file__).resolve().parent / "peers" / "sahi_predict.py"
TOOL = Path(sys.executable).with_name("pwd-models")
SPEED_THRESHOLD, MAP_THRESHOLD = 0.25, 0.02


def sahi_python(work: Path) -> Path:
    python, ready = work / "sahi" / "bin" / "python", work / "sahi" / "ready"
    if not ready.exists():
        venv.create(work / "sahi", with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "-q", "--no-deps", "sahi", "fire", "termcolor"], check=True)
        (packages,) = (work / "sahi").glob("lib/*/site-packages")
        (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        ready.touch()
    return python


def write_photos(dataset: Path, folder: Path, count: int) -> None:
    with Dataset.open(dataset) as opened:
        samples, names = opened.samples("val"), opened.class_names()
    side = max(max(sample.width, sample.height) for sample in samples)
    order, truth = np.random.default_rng(0).permutation(len(samples)), []
    folder.mkdir(parents=True)
    for number in range(count):
        pixels = np.zeros((HEIGHT + side, WIDTH + side, 3), np.uint8)
        for y, x in np.mgrid[0:HEIGHT:side, 0:WIDTH:side].reshape(2, -1).T:
            sample, order = samples[order[0]], np.roll(order, -1)
            pixels[y : y + sample.height, x : x + sample.width] = read_jpeg(sample.path)
            boxes = clip(np.add(sample.boxes, (x, y, x, y)), (0, 0, WIDTH, HEIGHT))
            shown = areas(boxes) >= 0.3 * areas(sample.boxes)
            truth += [
                (f"{number}.jpg", names[c], *box) for c, box in zip(sample.classes[shown], boxes[shown], strict=True)
            ]
        (folder / f"{number}.jpg").write_bytes(encode_jpeg(pixels[:HEIGHT, :WIDTH], "422"))
    pd.DataFrame(truth, columns=["source", "class", "xmin", "ymin", "xmax", "ymax"]).to_csv(folder.with_suffix(".csv"))


def map50(truth_file: Path, found_file: Path) -> float:
    from pycocotools.coco import COCO
    from pycocotools.cocoeval import COCOeval

    truth = pd.read_csv(truth_file)
    names = sorted(set(truth["class"]))

    def annotations(rows: pd.DataFrame) -> list[dict]:
        return [
            {"id": index + 1, "image_id": int(Path(row["source"]).stem), "category_id": names.index(row["class"])}
            | {"bbox": [row["xmin"], row["ymin"], row["xmax"] - row["xmin"], row["ymax"] - row["ymin"]]}
            | {"score": row.get("score"), "area": 1, "iscrowd": 0}
            for index, row in enumerate(rows[rows["class"].isin(names)].to_dict("records"))
        ]

    with contextlib.redirect_stdout(io.StringIO()):
        coco = COCO()
        coco.dataset = {"info": {}, "annotations": annotations(truth)}
        coco.dataset["images"] = [{"id": index} for index in range(truth.source.nunique())]
        coco.dataset["categories"] = [{"id": index} for index in range(len(names))]
        coco.createIndex()
        scores = COCOeval(coco, coco.loadRes(annotations(pd.read_csv(found_file))), "bbox")
        # COCO's limit of 100 detections an image would cut a whole photo short.
        scores.params.maxDets, scores.params.iouThrs, scores.params.areaRng = [10**6], [0.5], [[0, 1e10]]
        scores.evaluate()
        scores.accumulate()
    return float(scores.eval["precision"].mean())


def contenders(run: Path, work: Path, photos: Path, out: Path, threshold: float) -> dict[str, list]:
    ours = [TOOL, "predict", photos, "--run", run, "-o", out, "--overwrite", "--threshold", str(threshold)]
    sahi, rest = [sahi_python(work), SAHI], [run, photos, out, str(threshold)]
    return {
        OURS: ours,
        "SAHI, defaults": [*sahi, work / "yolo.pt", *rest, "default"],
        "SAHI, tuned": [*sahi, work / "yolo.pt", *rest, "tuned"],
        "SAHI, tuned, on an OpenVINO export": [*sahi, work / "yolo_openvino_model", *rest, "tuned"],
    }


def seconds(command: list, work: Path) -> float:
    start = time.perf_counter()
    with (work / "last.log").open("wb") as log:
        subprocess.run(command, stdout=log, stderr=log, check=True, env=os.environ | {"YOLO_CONFIG_DIR": str(work)})
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("run", "dataset", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("--photos", type=int, default=3)
    parser.add_argument("--map", action="store_true", help=f"score at a threshold of {MAP_THRESHOLD}, and do not time")
    arguments = parser.parse_args()
    run, work = arguments.run, arguments.work
    photos, out = work / f"photos-{arguments.photos}", work / "found.csv"
    if not photos.exists():
        write_photos(arguments.dataset, photos, arguments.photos)
    # Both sides export once, before the clock starts.
    marker, settings = work / "prepared.json", json.dumps([str(run), (run / "best.safetensors").stat().st_mtime])
    if not marker.exists() or marker.read_text() != settings:
        seconds([sahi_python(work), SAHI, "prepare", run, work], work)
        print(f"Our export, once: {seconds([TOOL, 'export', '--to', 'openvino', '--run', run], work):.1f} s")
        marker.write_text(settings)
    times = {}
    print("| Tool | mAP50 |\n|---|---|" if arguments.map else "| Tool | Seconds a photo | Times ours |\n|---|---|---|")
    for name, command in contenders(
        run, work, photos, out, MAP_THRESHOLD if arguments.map else SPEED_THRESHOLD
    ).items():
        times[name] = seconds(command, work) / arguments.photos
        if arguments.map:
            print(f"| {name} | {map50(photos.with_suffix('.csv'), out):.3f} |", flush=True)
        else:
            print(f"| {name} | {times[name]:.2f} | {times[name] / times[OURS]:.2f} |", flush=True)


if __name__ == "__main__":
    main()
