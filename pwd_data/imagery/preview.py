"""A small picture of a whole scene, put together from its tiles so that nothing is read twice."""

import math

import numpy as np

from pwd_data.imagery.scene import Tile
from pwd_data.windows import Window

PREVIEW_SIDE = 1600
Patch = tuple[Window, np.ndarray]


class Preview:
    """Workers `shrink` tiles, and whoever gathers the patches calls `assemble`."""

    def __init__(self, width: int, height: int, longest_side: int = PREVIEW_SIDE) -> None:
        self.scale = min(1.0, longest_side / max(width, height))
        self.width, self.height = math.ceil(width * self.scale), math.ceil(height * self.scale)

    def shrink(self, tile: Tile) -> Patch:
        import cv2

        left, top, right, bottom = (edge * self.scale for edge in tile.window.box)
        x, y = math.floor(left), math.floor(top)
        window = Window(x, y, math.ceil(right) - x, math.ceil(bottom) - y)
        # Averaging every pixel would cost as much as encoding the tile; four samples for each are enough.
        doubled = cv2.resize(tile.pixels, (2 * window.width, 2 * window.height), interpolation=cv2.INTER_NEAREST_EXACT)
        return window, cv2.resize(doubled, (window.width, window.height), interpolation=cv2.INTER_AREA)

    def assemble(self, patches: list[Patch]) -> np.ndarray:
        picture = np.zeros((self.height, self.width, 3), np.uint8)
        for window, pixels in patches:
            picture[window.slices] = pixels
        return picture
