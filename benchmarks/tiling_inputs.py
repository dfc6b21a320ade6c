"""Large inputs for the tiling benchmark, patched together from real canopy so that they compress as real ones do.

Usage: tiling_inputs.py TEXTURE_FOLDER OUT SCENE_SIDE
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin
from rasterio.windows import Window

PHOTOS, PHOTO_SIZE, PATCH = 8, (7952, 5304), 512
random = np.random.default_rng(0)


def patchwork(patches: list[np.ndarray], width: int, height: int) -> np.ndarray:
    def row() -> np.ndarray:
        return np.hstack([patches[index] for index in random.integers(len(patches), size=-(-width // PATCH))])

    return np.vstack([row() for _ in range(-(-height // PATCH))])[:height, :width]


def write_scene(path: Path, patches: list[np.ndarray], side: int) -> None:
    place = {"crs": "EPSG:4326", "transform": from_origin(111.3, 30.7, 5e-6, 5e-6)}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    with rasterio.open(path, "w", "GTiff", side, side, 4, dtype="uint16", **place, **layout) as scene:
        for top in range(0, side, PATCH):
            rows = min(PATCH, side - top)
            bands = patchwork(patches, side, rows).transpose(2, 0, 1)[[0, 1, 2, 1]].astype(np.uint16) * 8 + 200
            scene.write(
                bands + random.integers(8, size=bands.shape, dtype=np.uint16), window=Window(0, top, side, rows)
            )


def main(texture: Path, out: Path, side: int) -> None:
    images = (cv2.imread(str(path)) for path in sorted(texture.rglob("*.[jJ][pP][gG]"))[:200])
    patches = [image[:PATCH, :PATCH] for image in images if min(image.shape[:2]) >= PATCH]
    if not patches:
        sys.exit(f"{texture} holds no JPEG of {PATCH} pixels or more.")
    (out / "photos").mkdir(parents=True, exist_ok=True)
    for number in range(PHOTOS):
        photo = out / "photos" / f"DSC{number:05}.jpg"
        cv2.imwrite(str(photo), patchwork(patches, *PHOTO_SIZE), [cv2.IMWRITE_JPEG_QUALITY, 92])
    write_scene(out / "scene.partial", patches, side)
    (out / "scene.partial").replace(out / "scene.tif")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
