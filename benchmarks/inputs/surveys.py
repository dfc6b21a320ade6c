"""Photos and scenes patched together from a YOLO set's val images, with their boxes in `truth.csv`."""

from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import yaml

from pwd_data.boxes import areas, clip
from pwd_data.imagery.jpeg import encode_jpeg, read_jpeg

BOX = ["xmin", "ymin", "xmax", "ymax"]
PLACE = {"crs": "EPSG:32650", "transform": rasterio.Affine(0.1, 0, 640_000, 0, -0.1, 3_452_000)}


def write_survey(labelled: Path, folder: Path, names: list[str], width: int, height: int) -> None:
    """The images go in `images/`. A name's extension makes it a JPEG or a GeoTIFF."""
    classes = yaml.safe_load((labelled / "data.yaml").read_bytes())["names"]
    images = np.random.default_rng(0).permutation(sorted((labelled / "images" / "val").iterdir()))
    side, truth = len(read_jpeg(images[0])), []
    (folder / "images").mkdir()
    for name in names:
        pixels = np.zeros((height + side, width + side, 3), np.uint8)
        for y, x in np.mgrid[0:height:side, 0:width:side].reshape(2, -1).T:
            image, images = images[0], np.roll(images, -1)
            pixels[y : y + side, x : x + side] = read_jpeg(image)
            rows = np.loadtxt(labelled / "labels" / "val" / f"{image.stem}.txt", ndmin=2).reshape(-1, 5)
            whole = np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2]) * side + (x, y, x, y)
            boxes = clip(whole, (0, 0, width, height))
            shown = areas(boxes) >= 0.3 * areas(whole)
            truth += [(name, classes[int(row[0])], *box) for row, box in zip(rows[shown], boxes[shown], strict=True)]
        _write(folder / "images" / name, pixels[:height, :width])
    pd.DataFrame(truth, columns=["source", "class", *BOX]).to_csv(folder / "truth.csv")


def _write(path: Path, pixels: np.ndarray) -> None:
    if path.suffix == ".jpg":
        path.write_bytes(encode_jpeg(pixels, "422"))
        return
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1}
    with rasterio.open(path, "w", "GTiff", *pixels.shape[1::-1], 3, dtype="uint8", **PLACE, **layout) as scene:
        scene.write(pixels.transpose(2, 0, 1))
