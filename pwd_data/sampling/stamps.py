"""The shapes that a forest is painted with, lit from the upper left."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

_SHADOW_DEPTH = 0.6
_OUTLINE_POINTS = 16


class Stamp(NamedTuple):
    """A square picture of one thing with its shadow, centred on the thing."""

    light: np.ndarray  # what its colour is multiplied by
    opacity: np.ndarray
    outline: np.ndarray  # (n, 2), from the centre


def smooth_noise(rng: np.random.Generator, width: int, height: int, grain: float) -> np.ndarray:
    """Noise of about unit strength whose blotches are `grain` pixels wide."""
    coarse = rng.standard_normal((int(height / grain) + 2, int(width / grain) + 2), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


@lru_cache(maxsize=2048)
def crown(radius: int, variant: int, bare: bool = False) -> Stamp:
    """A dome of branches. A bare one has lost its needles, so the dark inside shows."""
    rng = np.random.default_rng([radius, variant])
    x, y = _grid(radius)
    distance, bearing, outline = _ragged_disc(rng, x, y, radius, 0.07)
    branches = np.interp(bearing, np.linspace(-np.pi, np.pi, 28), rng.standard_normal(28), period=2 * np.pi)
    tufts = smooth_noise(rng, len(x), len(x), 3.5)
    light = 1.08 - 0.36 * distance**2 - 0.16 * (x + y) / radius + 0.13 * tufts
    light += (0.34 if bare else 0.11) * branches * np.minimum(2 * distance, 1)
    cover = np.clip((1 - distance) * radius / 2 + 0.7 + 0.5 * tufts, 0, 1)
    return _with_shadow(light, cover, outline, radius // 4)


def clearing(rng: np.random.Generator, radius: int) -> Stamp:
    x, y = _grid(radius)
    distance, _, outline = _ragged_disc(rng, x, y, radius, 0.14)
    light = 1 + 0.06 * smooth_noise(rng, len(x), len(x), 14) + 0.03 * smooth_noise(rng, len(x), len(x), 2)
    return _with_shadow(light, np.clip((1 - distance) * radius / 5 + 0.5, 0, 1), outline, 0)


def roof(rng: np.random.Generator, radius: int) -> Stamp:
    """A ribbed gable roof at any angle."""
    x, y = _grid(radius)
    angle = rng.uniform(0, np.pi)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    along, across = np.tensordot(turn, [x, y], 1)
    half = radius * np.array([0.85, 0.52])
    cover = np.clip(np.minimum(half[0] - abs(along), half[1] - abs(across)) + 0.5, 0, 1)
    light = np.where(across < 0, 1.08, 0.8) + 0.04 * np.sin(1.5 * along)
    return _with_shadow(light, cover, half * [(-1, -1), (1, -1), (1, 1), (-1, 1)] @ turn, radius // 6)


def _grid(radius: int) -> tuple[np.ndarray, np.ndarray]:
    """Pixel centres, measured from the middle of a square with room for a shadow."""
    reach = int(1.5 * radius) + 2
    y, x = np.mgrid[-reach:reach, -reach:reach] + 0.5
    return x, y


def _ragged_disc(
    rng: np.random.Generator, x: np.ndarray, y: np.ndarray, radius: int, raggedness: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pixel's distance from the centre (1 on the rim) and bearing, and the rim."""
    bearings = np.linspace(-np.pi, np.pi, _OUTLINE_POINTS, endpoint=False)
    reaches = radius * (1 + raggedness * rng.uniform(-1.7, 1.7, _OUTLINE_POINTS))
    bearing = np.arctan2(y, x)
    distance = np.hypot(x, y) / np.interp(bearing, bearings, reaches, period=2 * np.pi)
    return distance, bearing, np.column_stack([np.cos(bearings), np.sin(bearings)]) * reaches[:, None]


def _with_shadow(light: np.ndarray, cover: np.ndarray, outline: np.ndarray, offset: int) -> Stamp:
    shadow = _SHADOW_DEPTH * cv2.blur(np.roll(cover, (offset, offset), (0, 1)), (5, 5))
    opacity = cover + (1 - cover) * shadow
    light = np.clip(light, 0.2, 1.4) * cover / np.maximum(opacity, 1e-6)
    return Stamp(light.astype(np.float32), opacity.astype(np.float32), outline)
