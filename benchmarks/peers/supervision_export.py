"""Copy a dataset's images and boxes to Pascal VOC. Usage: supervision_export.py DATASET OUT"""

import sys

import supervision

dataset, out = sys.argv[1:]
for split in ("train", "val", "test"):
    images = supervision.DetectionDataset.from_coco(
        f"{dataset}/images", f"{dataset}/annotations/instances_{split}.json"
    )
    images.as_pascal_voc(f"{out}/JPEGImages", f"{out}/Annotations")
