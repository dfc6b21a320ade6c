"""Many small images of real canopy, all different, each with a LabelMe file as labelme saves one."""

import json
from itertools import cycle
from pathlib import Path

import cv2
import numpy as np

SIDE, MOST_SHAPES = 320, 14
_NAMES = ("early", "middle", "late")


def write_labelme_files(folder: Path, texture: Path, count: int) -> None:
    random = np.random.default_rng(0)
    images = (cv2.imread(str(path)) for path in sorted(texture.rglob("*.[jJ][pP][gG]"))[:200])
    for number, image in zip(range(count), cycle(each for each in images if min(each.shape[:2]) > SIDE)):
        top, left = random.integers(np.subtract(image.shape[:2], SIDE))
        path = folder / f"tile_{number:05}.jpg"
        cv2.imwrite(str(path), image[top : top + SIDE, left : left + SIDE], [cv2.IMWRITE_JPEG_QUALITY, 85])
        shapes = [_shape(random) for _ in range(random.integers(MOST_SHAPES) + 1)]
        document = {"version": "5.5.0", "flags": {}, "shapes": shapes, "imagePath": path.name, "imageData": None}
        size = {"imageHeight": SIDE, "imageWidth": SIDE}
        path.with_suffix(".json").write_text(json.dumps(document | size, indent=2))


def _shape(random: np.random.Generator) -> dict[str, object]:
    corner = random.uniform(0, SIDE - 60, 2)
    return {
        "label": _NAMES[random.integers(len(_NAMES))],
        "points": [corner.tolist(), (corner + random.uniform(15, 60, 2)).tolist()],
        "group_id": None,
        "description": "",
        "shape_type": "rectangle",
        "flags": {},
        "mask": None,
    }
