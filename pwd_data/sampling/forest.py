"""Painting a pine forest from above."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pwd_data.labels import Label
from pwd_data.sampling import stamps
from pwd_data.stages import STAGES
from pwd_data.windows import Window

CONFUSER_NAME = "Notree"

# Red, green, blue and near-infrared, which falls as a tree dies.
_FLOOR, _PINE, _BROADLEAF = (30, 42, 28, 70), (62, 98, 58, 170), (82, 120, 58, 200)
_SOIL, _ROOF = (168, 134, 98, 120), (186, 72, 56, 110)
_DISEASED = {"early": (148, 150, 62, 140), "middle": (166, 98, 56, 105), "late": (166, 163, 155, 80)}

_SPACING = 40  # between trees, in pixels
_HEALTHY_RADII, _DISEASED_RADII, _CONFUSER_RADII = (19, 31), (13, 36), (30, 60)
_VARIANTS = 12
_PIXELS_PER_CROWN, _PIXELS_PER_CONFUSER = 36_000, 330_000


@dataclass(frozen=True)
class Forest:
    bands: np.ndarray  # (height, width, 4) uint8: red, green, blue, near-infrared
    crowns: list[Label]  # the diseased trees, named by stage; each is whole and overlaps no other
    confusers: list[Label]  # bare soil and red roofs

    @property
    def rgb(self) -> np.ndarray:
        return cv2.cvtColor(self.bands, cv2.COLOR_RGBA2RGB)


def paint_forest(
    width: int, height: int, seed: int = 0, crowns: int | None = None, healthy: Sequence[Window] = ()
) -> Forest:
    """A forest as it looks at about 10 cm a pixel, the same for the same arguments.

    `crowns` is the number of diseased trees wanted, by default about 28 a megapixel. Fewer are painted if they do
    not fit. They are 23 to 80 pixels wide, and none stands in the `healthy` windows.
    """
    rng = np.random.default_rng(seed)
    bands = np.full((height, width, 4), _FLOOR, np.uint8)
    _paint_canopy(bands, rng)

    taken = np.zeros((height, width), bool)
    confusers = []
    for index in range(round(width * height / _PIXELS_PER_CONFUSER)):
        shape, colour = (stamps.roof, _ROOF) if index % 2 else (stamps.clearing, _SOIL)
        stamp = shape(rng, int(rng.integers(*_CONFUSER_RADII)))
        confusers += _plant(bands, taken, rng, stamp, colour, CONFUSER_NAME)

    for window in healthy:
        taken[window.slices] = True
    diseased = []
    for index in range(round(width * height / _PIXELS_PER_CROWN) if crowns is None else crowns):
        stage = STAGES[index % len(STAGES)]
        stamp = stamps.crown(int(rng.integers(*_DISEASED_RADII)), int(rng.integers(_VARIANTS)), stage == "late")
        diseased += _plant(bands, taken, rng, stamp, _DISEASED[stage], stage)

    # Uneven light and grain, so that no two trees are alike pixel for pixel.
    light = 128 + 8 * stamps.smooth_noise(rng, width, height, 260) + 7 * stamps.smooth_noise(rng, width, height, 3)
    return Forest(cv2.multiply(bands, cv2.merge([light.astype(np.uint8)] * 4), scale=1 / 128), diseased, confusers)


def _paint_canopy(bands: np.ndarray, rng: np.random.Generator) -> None:
    height, width = bands.shape[:2]
    grid = np.mgrid[0 : width + _SPACING : _SPACING, 0 : height + _SPACING : _SPACING].reshape(2, -1).T
    centres = rng.permutation(grid + rng.integers(-_SPACING // 2, _SPACING // 2, grid.shape))
    count = len(centres)
    colours = np.where(rng.random((count, 1)) < 0.15, _BROADLEAF, _PINE) * _tints(rng, count)
    shapes = np.column_stack([rng.integers(*_HEALTHY_RADII, count), rng.integers(_VARIANTS, size=count)])
    for (x, y), shape, colour in zip(centres.tolist(), shapes.tolist(), colours, strict=True):
        _press(bands, stamps.crown(*shape), x, y, colour)


def _tints(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.uniform(0.85, 1.12, (count, 1)) * rng.uniform(0.97, 1.03, (count, 4))


def _plant(
    bands: np.ndarray,
    taken: np.ndarray,
    rng: np.random.Generator,
    stamp: stamps.Stamp,
    colour: tuple[int, ...],
    name: str,
) -> list[Label]:
    """Paint a stamp on free ground. Gives its label, or none if there is no room."""
    reach = int(abs(stamp.outline).max()) + 2
    room = np.array(taken.shape[::-1]) - 2 * reach
    if room.min() <= 0:
        return []
    for x, y in (reach + rng.random((30, 2)) * room).astype(int).tolist():
        spot = taken[y - reach : y + reach, x - reach : x + reach]
        if not spot.any():
            spot[:] = True
            _press(bands, stamp, x, y, colour * _tints(rng, 1)[0])
            outline = np.round(np.add(stamp.outline, (x, y)), 1)
            (left, top), (right, bottom) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
            return [Label(name, (left, top, right, bottom), (tuple(map(tuple, outline.tolist())),))]
    return []


def _press(bands: np.ndarray, stamp: stamps.Stamp, x: int, y: int, colour: np.ndarray) -> None:
    reach = len(stamp.light) // 2
    left, top = max(x - reach, 0), max(y - reach, 0)
    ground = bands[top : y + reach, left : x + reach]
    if ground.size:
        part = np.s_[top - y + reach :, left - x + reach :]
        light, opacity = (plane[part][: ground.shape[0], : ground.shape[1]] for plane in stamp[:2])
        paint = cv2.convertScaleAbs(cv2.transform(light, colour.reshape(4, 1)))
        ground[:] = cv2.blendLinear(paint, ground, opacity, 1 - opacity)
