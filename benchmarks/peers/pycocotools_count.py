"""Count images, and boxes by class and COCO size, in each split. Usage: pycocotools_count.py DATASET"""

import sys
from collections import Counter

from pycocotools.coco import COCO

for split in ("train", "val", "test"):
    coco = COCO(f"{sys.argv[1]}/annotations/instances_{split}.json")
    sizes = Counter((box["area"] >= 32**2) + (box["area"] > 96**2) for box in coco.anns.values())
    print(split, len(coco.imgs), len(coco.imgToAnns), {key: len(coco.catToImgs[key]) for key in coco.cats}, sizes)
