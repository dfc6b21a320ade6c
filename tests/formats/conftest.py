import io
import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from PIL import Image

from pwd_data.formats import LabelOptions, find_inputs
from pwd_data.imagery import read_frame


class Site:
    """Writes a user's files into the working folder, and reads them back. Images are 160×120."""

    box = (20, 30, 70, 60)
    row = "0 0.28125 0.375 0.3125 0.25\n"  # the same box

    def write(self, name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        content = json.dumps(content, ensure_ascii=False) if isinstance(content, dict | list) else content
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def jpeg(self, orientation=1, size=(160, 120)):
        exif, buffer = Image.Exif(), io.BytesIO()
        exif[0x0112] = orientation
        Image.new("RGB", size, "green").save(buffer, "JPEG", exif=exif)
        return buffer.getvalue()

    def photos(self, *names, **how):
        for name in names:
            self.write(name, self.jpeg(**how))

    def scene(self, name="scene.tif", west=500_000, north=3_300_000, crs="EPSG:32650", pixel=0.25, transform=None):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        transform = transform or rasterio.Affine(pixel, 0, west, 0, -pixel, north)
        with rasterio.open(name, "w", "GTiff", 160, 120, 3, crs, transform, "uint8") as raster:
            raster.write(np.random.default_rng(int(west)).integers(1, 255, (3, 120, 160), np.uint8))

    def shape(self, points=((20, 30), (70, 60)), kind="rectangle", label="dead", **more):
        return {"label": label, "points": points, "shape_type": kind, "group_id": None, "flags": {}} | more

    def labelme(self, name="a.json", shapes=None, **more):
        header = {"version": "5.5.0", "imagePath": f"{Path(name).stem}.jpg", "imageWidth": 160, "imageHeight": 120}
        return self.write(name, header | {"shapes": [self.shape()] if shapes is None else shapes} | more)

    def voc(self, name="a.xml", label="dead", box=box, size=(160, 120), filename="a.jpg"):
        edges = "".join(f"<{k}>{v}</{k}>" for k, v in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True))
        head = f"<filename>{filename}</filename><size><width>{size[0]}</width><height>{size[1]}</height></size>"
        return self.write(
            name, f"<annotation>{head}<object><name>{label}</name><bndbox>{edges}</bndbox></object></annotation>"
        )

    def coco(self, name, *files, **more):
        images = [{"id": i, "file_name": file, "width": 160, "height": 120} for i, file in enumerate(files)]
        boxes = [{"id": i, "image_id": i, "category_id": 1, "bbox": [20, 30, 50, 30]} for i in range(len(files))]
        return self.write(
            name, {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "dead"}]} | more
        )

    def find(self, *sources, skip=None, labels=(), **options):
        options = LabelOptions(labels=[Path(each) for each in labels], **options)
        return find_inputs([Path(each) for each in sources or ["."]], options, skip and Path(skip))

    def read_all(self, *sources, gsd=None, **options):
        """Each image's annotation by relative path. The first problem is raised."""
        inputs = self.find(*sources, **options)
        if inputs.problems:
            raise inputs.problems[0]
        return {self.name(item): item.read(read_frame(item.image), gsd) for item in inputs.items}

    def read(self, *sources, **options):
        (annotation,) = self.read_all(*sources, **options).values()
        return annotation

    def labels(self, *sources, **options):
        return [(label.name, tuple(round(v, 2) for v in label.box)) for label in self.read(*sources, **options).labels]

    def counts(self, *sources, **options):
        """None for an unchecked image."""
        return {name: each and len(each.labels) for name, each in self.read_all(*sources, **options).items()}

    def splits(self, *sources, **options):
        return {self.name(item): item.split for item in self.find(*sources, **options).items}

    def name(self, item):
        return item.image.relative_to(Path.cwd()).as_posix()


@pytest.fixture
def site(here):
    return Site()
