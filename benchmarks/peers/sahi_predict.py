"""SAHI's sliced prediction with the weights of a plain YOLOv10 run.

Usage: sahi_predict.py prepare RUN FOLDER
       sahi_predict.py MODEL RUN PHOTOS OUT.csv THRESHOLD default|tuned
"""

import csv
import json
import os
import sys
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
sys.modules["openvino_telemetry"] = None

import torch  # noqa: E402

run = Path(sys.argv[2])
settings = json.loads((run / "settings.json").read_bytes())
architecture, size = settings["architecture"], settings["imagery"]["tile_size"]
input_size = round(size * architecture["scale"] / 32) * 32


def prepare(folder: Path) -> None:
    from safetensors.torch import load_file
    from ultralytics import YOLO
    from ultralytics.nn.tasks import DetectionModel

    model = DetectionModel(f"{architecture['backbone']}.yaml", nc=architecture["classes"], verbose=False)
    weights = {name.removeprefix("body.stock."): value for name, value in load_file(run / "best.safetensors").items()}
    missing, extra = model.load_state_dict(weights, strict=False)
    assert not extra and all("one2one" in name for name in missing), "train the run with --model yolov10"
    model.names, model.end2end = dict(enumerate(settings["class_names"])), architecture["one_to_one"]
    torch.save({"model": model.eval(), "train_args": {"task": "detect", "imgsz": input_size}}, folder / "yolo.pt")
    YOLO(folder / "yolo.pt").export(format="openvino", imgsz=input_size)


def predict(path: str, photos: Path, out: Path, threshold: float, tuned: bool) -> None:
    import numpy as np
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    model = AutoDetectionModel.from_pretrained(
        "ultralytics", model_path=path, confidence_threshold=threshold, image_size=input_size, device="cpu"
    )
    options = {}
    if tuned:
        model.perform_inference(np.zeros((size, size, 3), np.uint8))
        torch.set_num_threads(len(os.sched_getaffinity(0)))  # Ultralytics leaves a core idle
        options = {"perform_standard_pred": False, "postprocess_type": "NMS", "postprocess_class_agnostic": True}
    with out.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["source", "class", "score", "xmin", "ymin", "xmax", "ymax"])
        for photo in sorted(photos.glob("*.jpg")):
            found = get_sliced_prediction(str(photo), model, size, size, verbose=0, **options).object_prediction_list
            rows.writerows([photo, each.category.name, each.score.value, *each.bbox.to_xyxy()] for each in found)


if sys.argv[1] == "prepare":
    prepare(Path(sys.argv[3]))
else:
    predict(sys.argv[1], Path(sys.argv[3]), Path(sys.argv[4]), float(sys.argv[5]), sys.argv[6] == "tuned")
