"""Which part of a tile shows ground."""

import warnings
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from pwd_data.imagery import Tile

# rasterio hides this of its own accord while it traces outlines, but not reliably from several threads.
warnings.filterwarnings("ignore", "Dataset has no geotransform")

_CELL_PX = 8
# Pure black or white over this many cells each way is a border that the file does not declare.
_BLANK_CELLS = np.ones((5, 5), np.uint8)


class TileCoverage(NamedTuple):
    area: shapely.Geometry  # in the scene's pixels
    colour: np.ndarray  # its mean red, green and blue


def cover(tile: Tile) -> TileCoverage | None:
    """None for a tile that is all border."""
    sample = np.ascontiguousarray(tile.pixels[::_CELL_PX, ::_CELL_PX])
    blank = cv2.add(cv2.inRange(sample, (0, 0, 0), (0, 0, 0)), cv2.inRange(sample, (255, 255, 255), (255, 255, 255)))
    if tile.valid is not None:
        blank[~tile.valid[::_CELL_PX, ::_CELL_PX]] = 255
    # Specks of shadow or glare are ground.
    ground = cv2.morphologyEx(blank, cv2.MORPH_OPEN, _BLANK_CELLS) == 0
    if not ground.any():
        return None
    area: shapely.Geometry = shapely.box(*tile.window.box)
    if not ground.all():
        from rasterio import Affine
        from rasterio.features import shapes

        cells = Affine(_CELL_PX, 0, tile.window.x, 0, _CELL_PX, tile.window.y)
        outlines = shapes(ground.astype(np.uint8), ground, transform=cells)
        area &= shapely.union_all([shapely.geometry.shape(outline) for outline, _ in outlines])
    return TileCoverage(area, np.array(cv2.mean(sample, ground.view(np.uint8))[:3]))
