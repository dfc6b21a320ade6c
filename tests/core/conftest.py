import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.transform import from_origin

from pwd_data.dataset import Dataset


class Make:
    """Small scenes and label files in the working folder."""

    count = 0

    def pixels(self, width, height):
        """Smooth colours that JPEG keeps, and that differ from call to call."""
        self.count += 1
        coarse = np.random.default_rng(self.count).integers(30, 220, (height // 40 + 2, width // 40 + 2, 3), np.uint8)
        return np.array(Image.fromarray(coarse).resize((width, height), Image.Resampling.BILINEAR))

    def image(self, name, width, height, boxes=None, **saving):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        pixels = self.pixels(width, height)
        Image.fromarray(pixels).save(name, **saving)
        self.labels(name, boxes)
        return pixels

    def raster(self, name, bands, boxes=None, *, corner=(500_000, 3_400_000), pixel=0.1, **profile):
        """`bands` is (count, height, width), or a size for an 8-bit colour scene."""
        if isinstance(bands, tuple):
            bands = self.pixels(*bands).transpose(2, 0, 1)
        profile = {"crs": "EPSG:32649", "transform": from_origin(*corner, pixel, pixel), **profile}
        count, height, width = bands.shape
        with rasterio.open(name, "w", "GTiff", width, height, count, dtype=bands.dtype, **profile) as raster:
            raster.write(bands)
        self.labels(name, boxes)
        return bands

    def labels(self, image, boxes):
        """Boxes are (xmin, ymin, xmax, ymax), with a label name in front unless it is "sick"."""
        if boxes is not None:
            named = [box if isinstance(box[0], str) else ("sick", *box) for box in boxes]
            shapes = [
                {"label": name, "shape_type": "rectangle", "points": [[float(a), float(b)], [float(c), float(d)]]}
                for name, a, b, c, d in named
            ]
            Path(image).with_suffix(".json").write_text(json.dumps({"shapes": shapes, "imagePath": Path(image).name}))

    def crowns(self, width, height, count, side=12, seed=0):
        corners = np.random.default_rng(seed).uniform(0, (width - side, height - side), (count, 2)).round(1)
        return np.hstack([corners, corners + side]).tolist()


@pytest.fixture
def make(here):
    return Make()


@pytest.fixture
def images():
    """Every image of a dataset, listed or not."""

    def read(root="dataset"):
        with Dataset.open(root) as dataset:
            return list(dataset.all_samples())

    return read


@pytest.fixture
def snapshot():
    """The content of a dataset's images and views."""

    def read(root="dataset"):
        files = (path for path in Path(root).rglob("*") if path.is_file() and path.suffix != ".sqlite")
        return {path.relative_to(root).as_posix(): path.read_bytes() for path in files if path.name != ".lock"}

    return read
