"""supervision: LabelMe files to a YOLO set, split 8:1:1. Usage: supervision_convert.py FOLDER OUT"""

import sys

import supervision as sv

folder, out = sys.argv[1:]
train, rest = sv.DetectionDataset.from_labelme(folder, folder).split(0.8, random_state=0)
for name, part in zip(("train", "val", "test"), (train, *rest.split(0.5, random_state=0)), strict=True):
    part.as_yolo(f"{out}/images/{name}", f"{out}/labels/{name}", f"{out}/data.yaml")
