"""Small pictures of crowns and of whole scenes, taken from the tiles as they pass."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import simplejpeg

from pwd_data.imagery import Scene, Tile
from pwd_data.imagery.preview import Patch, Preview
from pwd_data.windows import Window

MAX_TREES = 5000  # on the page: a browser slows down beyond this
_CROWN_SIDE, _CROWN_CONTEXT, _QUALITY = 112, 1.7, 80
_PAGE_PIXELS, _OVERVIEW_SIDES = 40_000_000, (200, 4096)


def overview_side(scenes: int) -> int:
    """The longer side that each scene's picture may have, on a page that shows so many."""
    return int(np.clip(math.sqrt(_PAGE_PIXELS / max(scenes, 1)), *_OVERVIEW_SIDES))


def crown_picture(pixels: np.ndarray, box: np.ndarray) -> bytes:
    """The crown, outlined, in a square of its surroundings."""
    limits = np.array(pixels.shape[1::-1])
    side = min(max(16, round(_CROWN_CONTEXT * (box[2:] - box[:2]).max())), *limits)
    x, y = np.clip((box[:2] + box[2:] - side) / 2, 0, limits - side).astype(int)
    method = cv2.INTER_AREA if side > _CROWN_SIDE else cv2.INTER_CUBIC
    crop = cv2.resize(pixels[y : y + side, x : x + side], (_CROWN_SIDE,) * 2, interpolation=method)
    left, top, right, bottom = np.round((box - (x, y, x, y)) * _CROWN_SIDE / side).astype(int).tolist()
    return _jpeg(cv2.rectangle(crop, (left, top), (right, bottom), (255, 255, 255)))


class Overview:
    """A scene at `side` pixels; 0 gathers nothing. Workers `add` tiles and send a `part`, and parts are `joined`."""

    def __init__(self, scene: Scene, side: int) -> None:
        self._preview = Preview(scene.width, scene.height, side)
        self._patches: list[Patch] = []

    def add(self, tile: Tile) -> None:
        if self._preview.scale:
            self._patches.append(self._preview.shrink(tile))

    def within(self, side: int) -> np.ndarray:
        pixels = self._preview.assemble(self._patches)
        shrink = min(1.0, side / max(pixels.shape[:2]))
        size = [max(1, round(length * shrink)) for length in pixels.shape[1::-1]]
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)

    def part(self, windows: Sequence[Window]) -> bytes:
        """A JPEG of the rectangle that the windows fill."""
        return _jpeg(self._preview.assemble(self._patches)[self._around(windows).slices])

    def joined(self, windows: Sequence[Sequence[Window]], parts: Sequence[bytes]) -> bytes:
        if len(parts) == 1:
            return parts[0]
        patches = [(self._around(own), simplejpeg.decode_jpeg(part)) for own, part in zip(windows, parts, strict=True)]
        return _jpeg(self._preview.assemble(patches))

    def _around(self, windows: Sequence[Window]) -> Window:
        boxes = np.array([window.box for window in windows]) * self._preview.scale
        left, top = np.floor(boxes[:, :2].min(axis=0)).astype(int).tolist()
        right, bottom = np.ceil(boxes[:, 2:].max(axis=0)).astype(int).tolist()
        return Window(left, top, right - left, bottom - top)


def _jpeg(pixels: np.ndarray) -> bytes:
    return simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), _QUALITY, "RGB", "420")
