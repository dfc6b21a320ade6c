"""Laying out and painting mosaics. Nothing here changes a dataset, so training can call it too."""

import hashlib
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import cv2
import numpy as np

from pwd_data.boxes import sides
from pwd_data.dataset import Sample
from pwd_data.errors import UsageError
from pwd_data.imagery.jpeg import read_jpeg
from pwd_data.labels import Ring
from pwd_data.windows import Window

RATIOS = (0.4, 0.5, 0.6)  # Eq. 4
PAPER_SHRINK = 0.5
MIN_BOX_SIDE = 4
_PADDING = 114
_QUADRANTS = ((0, 0), (1, 0), (0, 1), (1, 1))


@dataclass(frozen=True)
class Part:
    """One image and the window of the mosaic that it is shrunk into."""

    sample: Sample
    window: Window

    def move(self, points: np.ndarray) -> np.ndarray:
        """Boxes, or (n, 2) points, from the image's pixels to the mosaic's."""
        scale = self.window.width / self.sample.width, self.window.height / self.sample.height
        return (points.reshape(-1, 2) * scale + self.window[:2]).reshape(points.shape)

    def move_rings(self, rings: Sequence[Ring]) -> tuple[Ring, ...]:
        return tuple(tuple(map(tuple, self.move(np.array(ring)).tolist())) for ring in rings)


@dataclass(frozen=True)
class Mosaic:
    width: int
    height: int
    parts: tuple[Part, ...]

    @property
    def name(self) -> str:
        """The same for the same images in the same places."""
        layout = [self.width, self.height, *((part.sample.file, *part.window) for part in self.parts)]
        return hashlib.sha256(repr(layout).encode()).hexdigest()[:16]

    def paint(self) -> np.ndarray:
        """Its RGB pixels. Colours stay as they are: the paper found that HSV changes erase the symptoms."""
        canvas = np.full((self.height, self.width, 3), _PADDING, np.uint8)
        for part in self.parts:
            pixels = read_jpeg(part.sample.path)
            canvas[part.window.slices] = cv2.resize(pixels, part.window[2:], interpolation=cv2.INTER_AREA)
        return canvas

    def as_sample(self) -> Sample:
        """Its targets and confusers. The fields that say where an image is from are those of the first part."""
        boxes = np.concatenate([part.move(part.sample.boxes) for part in self.parts])
        confusers = np.concatenate([part.move(part.sample.confusers) for part in self.parts])
        kept = is_large_enough(boxes)

        def gathered(field: str, chosen: np.ndarray = kept) -> tuple:
            return tuple(compress((value for part in self.parts for value in getattr(part.sample, field)), chosen))

        rings = (part.move_rings(rings) for part in self.parts for rings in part.sample.polygons)
        return replace(
            self.parts[0].sample,
            width=self.width,
            height=self.height,
            footprint=None,
            gsd=None,
            is_mosaic=True,
            caption=None,
            boxes=boxes[kept],
            classes=np.array(gathered("classes"), np.int64),
            polygons=tuple(compress(rings, kept)),
            confusers=confusers[is_large_enough(confusers)],
            confuser_names=gathered("confuser_names", is_large_enough(confusers)),
            **{field: gathered(field) for field in ("label_ids", "visible", "stages", "estimated", "texts")},  # type: ignore[arg-type]
        )


def is_large_enough(boxes: np.ndarray) -> np.ndarray:
    return sides(boxes).min(axis=-1) >= MIN_BOX_SIDE


def plan_mosaics(samples: Iterable[Sample], seed: int = 0, shrink: float = PAPER_SHRINK) -> list[Mosaic]:
    """Deal the images that have targets into fours of one platform, each image at most once.

    Each is scaled by one of RATIOS and put in a quadrant of a canvas twice its size, which is then scaled by `shrink`.
    A mosaic in which no target would be large enough is left out.
    """
    if not 0.1 <= shrink <= 1:
        raise UsageError(f"--shrink must be from 0.1 to 1, not {shrink}.")
    by_platform = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: sample.file):
        if len(sample.boxes) and not sample.is_mosaic:
            by_platform[sample.platform].append(sample)
    mosaics = []
    for platform, pool in sorted(by_platform.items()):
        rng = random.Random(f"{seed} {platform}")
        rng.shuffle(pool)
        mosaics += [_lay_out(pool[start : start + 4], rng, shrink) for start in range(0, len(pool) - 3, 4)]
    return [m for m in mosaics if any(is_large_enough(part.move(part.sample.boxes)).any() for part in m.parts)]


def _lay_out(four: Sequence[Sample], rng: random.Random, shrink: float) -> Mosaic:
    def scaled(length: int, ratio: float = 1) -> int:
        return max(1, round(length * ratio * shrink))

    across, down = scaled(max(sample.width for sample in four)), scaled(max(sample.height for sample in four))
    parts = []
    for sample, (column, row) in zip(four, _QUADRANTS, strict=True):
        ratio = rng.choice(RATIOS)
        width, height = scaled(sample.width, ratio), scaled(sample.height, ratio)
        x, y = column * across + rng.randint(0, across - width), row * down + rng.randint(0, down - height)
        parts.append(Part(sample, Window(x, y, width, height)))
    return Mosaic(2 * across, 2 * down, tuple(parts))
