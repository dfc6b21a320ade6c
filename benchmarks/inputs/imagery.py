"""Large photos and scenes, patched together from real canopy so that they compress as real ones do."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
import rasterio
from PIL import Image
from rasterio.transform import from_origin
from rasterio.windows import Window

from pwd_data.imagery.camera import metres_per_degree

PATCH = 512
_BLOCK_TABLES = {273, 279, 324, 325}  # the TIFF tags for the offsets and lengths of strips and of tiles
_BIGTIFF_ENTRY = np.dtype([("tag", "<u2"), ("type", "<u2"), ("count", "<u8"), ("place", "<u8")])


@cache
def _patches(texture: Path) -> list[np.ndarray]:
    images = (cv2.imread(str(path)) for path in sorted(texture.rglob("*.[jJ][pP][gG]"))[:200])
    if patches := [image[:PATCH, :PATCH] for image in images if min(image.shape[:2]) >= PATCH]:
        return patches
    raise SystemExit(f"{texture} holds no JPEG of {PATCH} pixels or more.")


def _patchwork(texture: Path, width: int, height: int, random: np.random.Generator) -> np.ndarray:
    patches = _patches(texture)
    chosen = random.integers(len(patches), size=(-(-height // PATCH), -(-width // PATCH)))
    return np.vstack([np.hstack([patches[index] for index in row]) for row in chosen])[:height, :width]


def write_photos(folder: Path, texture: Path, count: int, size: tuple[int, int]) -> None:
    random = np.random.default_rng(0)
    for number in range(count):
        pixels = _patchwork(texture, *size, random)
        cv2.imwrite(str(folder / f"DSC{number:05}.jpg"), pixels, [cv2.IMWRITE_JPEG_QUALITY, 92])


def write_flight(folder: Path, texture: Path, strips: int, photos: int) -> None:
    """1600×1200 photos from 100 m at 0.1 m a pixel, with 70% forward and 40% side overlap and 1 m of GPS noise."""
    random, (across, along) = np.random.default_rng(0), (960, 360)
    ground = _patchwork(texture, 1600 + across * (strips - 1), 1200 + along * (photos - 1), random)[..., ::-1]
    tags = b'<rdf:Description drone-dji:RelativeAltitude="100" drone-dji:GimbalYawDegree="0" '
    tags += b'drone-dji:GimbalPitchDegree="-90" drone-dji:GpsLongitude="%.8f" drone-dji:GpsLatitude="%.8f"/>'
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0xA405] = 22  # the 35 mm equivalent
    for number, (x, y) in enumerate(np.mgrid[:strips, :photos].reshape(2, -1).T * (across, along)):
        place = np.add((111.3, 30.7), random.normal((x / 10, -y / 10)) / metres_per_degree(30.7))
        photo = Image.fromarray(ground[y : y + 1200, x : x + 1600])
        photo.save(folder / f"DJI_{number:04}.JPG", quality=92, exif=exif, xmp=tags % tuple(place))


def write_scene(path: Path, texture: Path, side: int, compress: str, tiled: bool, repeat: bool = False) -> None:
    """Four bands of 11 bits in 16. `repeat` stores only the first 512 rows, and points all other blocks at those."""
    place = {"crs": "EPSG:4326", "transform": from_origin(111.3, 30.7, 5e-6, 5e-6)}
    layout = {"tiled": tiled, "compress": compress, "zlevel": 1, "bigtiff": "yes", "sparse_ok": repeat}
    random = np.random.default_rng(0)
    with rasterio.open(path, "w", "GTiff", side, side, 4, dtype="uint16", **place, **layout) as scene:
        for top in range(0, PATCH if repeat else side, PATCH):
            rows = min(PATCH, side - top)
            bands = _patchwork(texture, side, rows, random).transpose(2, 0, 1)[[0, 1, 2, 1]].astype(np.uint16) * 8 + 200
            bands += random.integers(8, size=bands.shape, dtype=np.uint16)
            scene.write(bands, window=Window(0, top, side, rows))
    if repeat:
        _repeat_blocks(path)


def _repeat_blocks(path: Path) -> None:
    file = np.memmap(path, np.uint8, "r+")
    directory = int(np.frombuffer(file, "<u8", 1, 8)[0])
    entries = np.frombuffer(file, _BIGTIFF_ENTRY, int(np.frombuffer(file, "<u8", 1, directory)[0]), directory + 8)
    for tag, kind, count, place in entries.tolist():
        if tag in _BLOCK_TABLES:
            table = np.frombuffer(file, {3: "<u2", 4: "<u4", 16: "<u8"}[kind], count, place)
            table[:] = np.resize(table[table > 0], count)
    file.flush()
