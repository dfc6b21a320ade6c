import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

from pycocotools.coco import COCO

from pwd_data import tile

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_examples_run(here, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example", "0.25"])
    for name in ("build_dataset.py", "train_and_predict.py"):
        runpy.run_path(str(EXAMPLES / name))
    printed = capsys.readouterr().out
    assert "labels are targets" in printed and "mAP50 on val" in printed
    assert Path("trees.csv").read_text(encoding="utf-8-sig").startswith("id,longitude,latitude")


def test_stock_ultralytics_trains_from_a_moved_dataset(make, here):
    make.image("a.png", 400, 300, make.crowns(400, 300, 60))
    tile("a.png", size=64)
    shutil.move("dataset", "moved")
    script = """
from ultralytics.models.yolo.detect import DetectionTrainer
settings = dict(model="yolov10n.yaml", data="moved/data.yaml", epochs=1, imgsz=64, device="cpu", plots=False, amp=False)
trainer = DetectionTrainer(overrides=settings | dict(workers=0, pretrained=False, save=False))
trainer.train()
for loader in (trainer.train_loader, trainer.test_loader):
    print(sum(len(each["cls"]) for each in loader.dataset.labels))
"""
    # It would otherwise download a font for its plots.
    Path("settings/Ultralytics").mkdir(parents=True)
    Path("settings/Ultralytics/Arial.ttf").touch()
    offline = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(here / "settings")}
    ran = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | offline, capture_output=True, encoding="utf-8"
    )
    assert ran.returncode == 0, ran.stderr
    expected = [len(COCO(f"moved/annotations/instances_{split}.json").anns) for split in ("train", "val")]
    assert [int(word) for word in ran.stdout.split()[-2:]] == expected and all(expected)
