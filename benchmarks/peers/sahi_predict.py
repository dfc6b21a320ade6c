"""SAHI's sliced prediction with the weights of a plain YOLOv10 run.

Usage: sahi_predict.py prepare RUN FOLDER
       sahi_predict.py predict RUN FOLDER IMAGES OUT.csv [OVERLAP]

Without OVERLAP, in pixels, SAHI keeps its defaults. With it, SAHI is tuned for speed.
"""

import csv
import json
import os
import sys
import tempfile
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
os.environ |= {"YOLO_CONFIG_DIR": tempfile.gettempdir(), "ORT_DISABLE_TELEMETRY": "1"}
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


def predict(folder: Path, images: Path, out: Path, overlap: int | None) -> None:
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    device = "cuda:0" if torch.cuda.is_available() else "cpu"
    path = folder / ("yolo_openvino_model" if overlap and device == "cpu" else "yolo.pt")
    model = AutoDetectionModel.from_pretrained(
        "ultralytics",
        model_path=str(path),
        confidence_threshold=settings["threshold"],
        image_size=input_size,
        device=device,
    )
    options = {}
    if overlap:
        options = {"perform_standard_pred": False, "postprocess_type": "NMS", "postprocess_class_agnostic": True}
        options |= dict.fromkeys(["overlap_height_ratio", "overlap_width_ratio"], (overlap + 0.5) / size)
    if overlap and device != "cpu":
        options["batch_size"], model.model.overrides["quantize"] = 32, 16
    with out.open("w", newline="", encoding="utf-8") as file:
        rows = csv.writer(file)
        rows.writerow(["source", "class", "score", "xmin", "ymin", "xmax", "ymax"])
        for image in sorted(images.iterdir()):
            found = get_sliced_prediction(str(image), model, size, size, verbose=0, **options).object_prediction_list
            rows.writerows([image, each.category.name, each.score.value, *each.bbox.to_xyxy()] for each in found)


if sys.argv[1] == "prepare":
    prepare(Path(sys.argv[3]))
else:
    predict(*map(Path, sys.argv[3:6]), int(sys.argv[6]) if sys.argv[6:] else None)
