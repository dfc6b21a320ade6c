"""Stock Ultralytics at its fastest: cached images, every core, no plots or validation, not deterministic."""

import os
import shutil
import time
from pathlib import Path

import matplotlib
from trained import parser, write_detections, write_log

options = parser()
options.add_argument("--model", default="yolov10n")
options.add_argument("--speed-only", action="store_true", help="no mosaics, and stop after the last step")
given = options.parse_args()
cores = os.cpu_count()
# With a font of this name in its settings folder, it does not try to download one.
(settings := given.out / "settings" / "Ultralytics").mkdir(parents=True)
shutil.copy(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), settings / "Arial.ttf")
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=str(settings.parent))
os.environ.setdefault("OMP_NUM_THREADS", str(cores))

import torch  # noqa: E402
from ultralytics import YOLO  # noqa: E402


def note_step(trainer):
    ends.append(time.perf_counter())
    if len(ends) == given.epochs * len(trainer.train_loader):
        write_log(given.out, ends)
        if given.speed_only:
            raise SystemExit


model, ends = YOLO(f"{given.model}.yaml"), []
# Left alone, it keeps one core idle.
model.add_callback("on_train_start", lambda _: torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"])))
model.add_callback("on_train_batch_end", note_step)
torch.backends.cudnn.benchmark = True
common = {"imgsz": given.size, "device": given.device, "project": given.out}
model.train(
    **common,
    data=given.dataset / "data.yaml",
    epochs=given.epochs,
    batch=given.batch,
    cache="ram",
    workers=cores,
    compile=given.compile or False,
    amp="bf16" if given.device != "cpu" else False,
    mosaic=0 if given.speed_only else 1,
    **dict.fromkeys(("val", "plots", "save", "deterministic"), False),
)
files = [str((given.dataset / line).resolve()) for line in (given.dataset / "val.txt").read_text().splitlines()]
write_detections(
    given.out, {file: model(file, conf=0.001, verbose=False, **common)[0].boxes.data.tolist() for file in files}
)
