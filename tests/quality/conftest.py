import json

import numpy as np
import pytest

from pwd_data.imagery.jpeg import encode_jpeg
from pwd_data.sampling import paint_forest


@pytest.fixture(scope="session")
def forest():
    """Ground to cut pictures from."""
    return paint_forest(1920, 1280, seed=1)


@pytest.fixture
def photo(here):
    """Saves `source/<name>.jpg` with a LabelMe file. A label is a name and a box, or a name and polygon points."""

    def save(name, pixels, *labels, checked=True):
        path = here / "source" / f"{name}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encode_jpeg(np.ascontiguousarray(pixels)))
        shapes = [
            {
                "label": label,
                "points": np.reshape(shape, (-1, 2)).tolist(),
                "shape_type": "rectangle" if np.ndim(shape) == 1 else "polygon",
            }
            for label, shape, *_ in labels
        ]
        if checked:
            path.with_suffix(".json").write_text(json.dumps({"shapes": shapes, "imagePath": path.name}))
        return path

    return save


@pytest.fixture
def stands(photo):
    """Saves small, unrelated forests, with their own labels unless `name` replaces the stages."""

    def save(folder, count, seed=100, name=None):
        for number in range(count):
            stand = paint_forest(320, 320, seed + number, crowns=3)
            labels = [(name or crown.name, crown.polygons[0]) for crown in stand.crowns]
            photo(f"{folder}/{seed + number}", stand.rgb, *labels)

    return save
