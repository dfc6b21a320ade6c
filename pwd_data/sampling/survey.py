"""Saving painted forests as the files that a survey delivers."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import orjson

from pwd_data.errors import UsageError
from pwd_data.files import is_written, write_atomically
from pwd_data.imagery.georeference import WGS84
from pwd_data.imagery.jpeg import encode_jpeg
from pwd_data.sampling.forest import Forest, paint_forest
from pwd_data.staging import stage
from pwd_data.windows import Window

_SCENE_SIZE = (4224, 3200)  # eight by six tiles of the default size
# Stands with no disease, so that every split can have empty tiles: in a corner of each photo too.
_HEALTHY_STANDS = [Window(x, y, 640, 640) for x, y in ((0, 0), (3584, 0), (0, 2560), (3584, 2560), (2048, 1024))]
_PHOTOS, _PHOTO_SIZE, _PHOTO_CROWNS = 4, (1664, 1152), 45
_CORNER, _GSD = (111.3, 30.6), 0.1
# The sensor's response: haze lifts blue the most.
_DARK_LEVELS, _GAIN = {"blue": 310, "green": 240, "red": 170, "nir": 120}, 8


@dataclass(frozen=True)
class SampleResult:
    scene: Path
    photos: list[Path]
    crowns: int
    confusers: int


def sample(folder: Path | str, *, seed: int = 0) -> SampleResult:
    """Write a generated survey: `scene.tif` and four photos in `photos/`, each with a LabelMe file beside it.

    The same seed gives the same files. Raises InputError, and writes nothing, if another file is in the way.
    """
    if seed < 0:
        raise UsageError(f"--seed must be 0 or more, not {seed}.")
    scene = Path(folder) / "scene.tif"
    photos = [scene.parent / "photos" / f"photo_{number + 1}.jpg" for number in range(_PHOTOS)]
    first_seed = seed * (_PHOTOS + 1)
    forests = [paint_forest(*_SCENE_SIZE, first_seed, healthy=_HEALTHY_STANDS)]
    files = _scene_files(scene, forests[0], _CORNER, _GSD)
    for number, photo in enumerate(photos):
        stand = Window(1024 * (number % 2), 512 * (number // 2), 640, 640)
        forests.append(paint_forest(*_PHOTO_SIZE, first_seed + number + 1, _PHOTO_CROWNS, [stand]))
        files |= _photo_files(photo, forests[-1])
    _save(scene, files)
    return SampleResult(scene, photos, sum(len(f.crowns) for f in forests), sum(len(f.confusers) for f in forests))


def write_scene(path: Path, forest: Forest, corner: tuple[float, float] = _CORNER, gsd: float = _GSD) -> None:
    """Save a 16-bit B,G,R,NIR GeoTIFF in WGS84, and its boxes. `corner` is the top left longitude and latitude."""
    _save(path, _scene_files(path, forest, corner, gsd))


def write_photo(path: Path, forest: Forest) -> None:
    """Save a JPEG with no position, and its polygons."""
    _save(path, _photo_files(path, forest))


def _scene_files(path: Path, forest: Forest, corner: tuple[float, float], gsd: float) -> dict[Path, bytes]:
    from pyproj import Geod
    from rasterio import Affine, MemoryFile

    earth = Geod(ellps="WGS84")
    across, down = earth.fwd(*corner, 90, gsd)[0] - corner[0], earth.fwd(*corner, 180, gsd)[1] - corner[1]
    height, width = forest.bands.shape[:2]
    red, green, blue, infrared = cv2.split(forest.bands)
    with MemoryFile() as memory:
        with memory.open(
            driver="GTiff",
            width=width,
            height=height,
            count=4,
            dtype="uint16",
            crs=WGS84,
            transform=Affine(across, 0, corner[0], 0, down, corner[1]),
            tiled=True,
            interleave="band",
            compress="deflate",
            zlevel=1,
        ) as raster:
            for band, (plane, name) in enumerate(zip((blue, green, red, infrared), _DARK_LEVELS, strict=True), 1):
                raster.write(plane * np.uint16(_GAIN) + _DARK_LEVELS[name], band)
                raster.set_band_description(band, name)
        return {path: memory.read(), path.with_suffix(".json"): _labelme(path, forest, "rectangle")}


def _photo_files(path: Path, forest: Forest) -> dict[Path, bytes]:
    return {path: encode_jpeg(forest.rgb), path.with_suffix(".json"): _labelme(path, forest, "polygon")}


def _labelme(image: Path, forest: Forest, shape_type: str) -> bytes:
    shapes: list[dict] = [
        {
            "label": label.name,
            "points": label.polygons[0] if shape_type == "polygon" else [label.box[:2], label.box[2:]],
            "group_id": None,
            "shape_type": shape_type,
            "flags": {},
        }
        for label in forest.crowns + forest.confusers
    ]
    height, width = forest.bands.shape[:2]
    about = {"imagePath": image.name, "imageData": None, "imageHeight": height, "imageWidth": width}
    return orjson.dumps({"version": "5.5.0", "flags": {}, "shapes": shapes, **about}, option=orjson.OPT_INDENT_2)


def _save(output: Path, files: dict[Path, bytes]) -> None:
    with stage([output]):
        for path in [path for path, content in files.items() if not is_written(path, content)]:
            write_atomically(path, files[path])
