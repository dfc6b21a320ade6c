"""Landmarks: spots of light and shade in an image, each with a 128-bit code of the pattern around it.

A spot is the strongest in its neighbourhood, so two images of the same ground choose the same spots. Its code is
read facing the spot's own direction and handedness, so it survives turns and flips, and it holds only signs, so it
survives a change of exposure. OpenCV's SIFT would do, at about five times the cost.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg

CODE_BITS = 128
WORKING_SIDE = 480
MAX_LANDMARKS = 1200

# The longer side at which spots are sought, and the width of the neighbourhood there. The close steps catch a change
# of scale. The finest level is for tiles that share a strip, so it looks only near the edges.
_LEVELS = ((480, 17), (300, 21), (240, 17), (192, 15), (152, 13), (120, 11), (96, 9))
_EDGE_SHARE = 0.22
_SQUARE_LEVEL = (128, 13)  # every image is also squeezed into this square, as some exporters do
_REACH = 11  # of a code's pattern, in a level's pixels
_FAINTEST = 0.3  # grey levels

# A sunflower spiral covers the disc evenly. Its middle is left out: that is the spot itself, and always alike.
_TURNS = np.arange(CODE_BITS) + 6
_PATTERN = (_REACH * np.sqrt(_TURNS / _TURNS[-1]) * np.exp(2.399963j * _TURNS)).astype(np.complex64)
_SLOPE, _AXIS = (_PATTERN**power * np.exp(-(abs(_PATTERN) ** 2) / 50) for power in (1, 2))


class Landmarks(NamedTuple):
    points: np.ndarray  # (n, 2) float16, as shares of the image's width and height
    codes: np.ndarray  # (n, 2) uint64


class View(NamedTuple):
    """An image as it is compared, its longer side WORKING_SIDE."""

    grey: np.ndarray
    blank: np.ndarray  # 1 in borders of one colour, whose outlines are alike in unrelated images


def read_view(path: Path) -> View:
    data = path.read_bytes()
    height, width, *_ = simplejpeg.decode_jpeg_header(data)
    # The decoder shrinks a large photo almost for free. Its small steps would make two tiles differ, though.
    least = 2 * WORKING_SIDE / max(width, height)
    grey = simplejpeg.decode_jpeg(data, "GRAY", min_width=int(width * least), min_height=int(height * least))
    grey = _resized(grey[..., 0], _size(width, height, WORKING_SIDE))
    window = np.ones((11, 11), np.uint8)
    return View(grey, cv2.dilate((cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, window) <= 1).view(np.uint8), window))


def detail(grey: np.ndarray) -> np.ndarray:
    """The pattern of light and shade a few pixels wide."""
    fine = cv2.GaussianBlur(grey.astype(np.float32), (7, 7), 1.1)
    return fine - cv2.GaussianBlur(fine, (13, 13), 2.0)


def find_landmarks(view: View, limit: int = MAX_LANDMARKS) -> Landmarks:
    """The strongest `limit` landmarks of an image."""
    found = [_spots(grey, view.blank, spacing) for grey, spacing in _levels(view.grey) if min(grey.shape) > 2 * _REACH]
    if not found:
        return Landmarks(np.empty((0, 2), np.float16), np.empty((0, 2), np.uint64))
    points, codes, strengths = map(np.concatenate, zip(*found, strict=True))
    kept = np.argsort(-strengths, kind="stable")[:limit]
    return Landmarks(points[kept].astype(np.float16), codes[kept])


def _size(width: int, height: int, side: int) -> tuple[int, int]:
    scale = side / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def _resized(grey: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA if size[0] < grey.shape[1] else cv2.INTER_LINEAR)


def _levels(grey: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    height, width = grey.shape
    if width != height:
        yield _resized(grey, (_SQUARE_LEVEL[0],) * 2), _SQUARE_LEVEL[1]
    for side, spacing in _LEVELS:
        grey = cv2.resize(grey, _size(width, height, side))  # small steps need no slower, averaging method
        yield grey, spacing


def _spots(grey: np.ndarray, blank: np.ndarray, spacing: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The points, codes and strengths of one level's landmarks."""
    pattern, size = detail(grey), grey.shape[::-1]
    strength = abs(pattern)
    usable = np.zeros(pattern.shape, bool)
    usable[_REACH:-_REACH, _REACH:-_REACH] = True
    if max(size) == WORKING_SIDE:
        edge = round(_EDGE_SHARE * WORKING_SIDE)
        usable[edge:-edge, edge:-edge] = False
    if blank.any():
        reach = np.ones((2 * _REACH + 1,) * 2, np.uint8)
        usable &= cv2.dilate(cv2.resize(blank, size, interpolation=cv2.INTER_NEAREST), reach) == 0
    peaks = usable & (strength >= cv2.dilate(strength, np.ones((spacing, spacing), np.uint8))) & (strength > _FAINTEST)
    y, x = np.divmod(np.flatnonzero(peaks), size[0])
    if not len(x):
        return np.empty((0, 2)), np.empty((0, 2), np.uint64), np.empty(0)

    def summit(before: np.ndarray, after: np.ndarray) -> np.ndarray:
        return (after - before) / (2 * (2 * strength[y, x] - before - after) + 1e-6)

    across = x + summit(strength[y, x - 1], strength[y, x + 1])
    down = y + summit(strength[y - 1, x], strength[y + 1, x])
    codes = _codes(pattern, (across + 1j * down).astype(np.complex64))
    return (np.column_stack([across, down]) + 0.5) / size, codes, strength[y, x] / strength[y, x].mean()


def _codes(pattern: np.ndarray, centres: np.ndarray) -> np.ndarray:
    def read(offsets: np.ndarray) -> np.ndarray:
        places = (centres[:, None] + offsets).view(np.float32).reshape(len(centres), CODE_BITS, 2)
        return cv2.remap(pattern, places, None, cv2.INTER_LINEAR)

    # The pattern's slope gives the direction, and the side to which its long axis leans from there the handedness.
    upright = read(_PATTERN)
    facing = np.exp(1j * np.angle((upright * _SLOPE).sum(axis=1)))
    is_mirrored = ((upright * _AXIS).sum(axis=1) / facing**2).imag < 0
    offsets = np.where(is_mirrored[:, None], _PATTERN.conj(), _PATTERN) * facing[:, None]
    return np.packbits(read(offsets) > 0, axis=1).view(np.uint64)
