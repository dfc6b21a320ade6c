"""The one way in which pixels are read, for tiling and for prediction."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pwd_data.errors import InputError
from pwd_data.imagery.georeference import Georeference
from pwd_data.imagery.rendering import Rendering
from pwd_data.windows import Window

MAX_SCENE_SIDE = 500_000
MAX_SCENE_PIXELS = 50_000_000_000
MAX_ENLARGEMENT = 20
_BORDER_NOISE = 2  # how far JPEG moves a flat black or white


@dataclass(frozen=True)
class Frame:
    """An image's upright pixel grid, which is all that reading its labels needs."""

    width: int
    height: int
    orientation: int = 1  # EXIF's, 1 to 8: how the stored pixels are turned
    georeference: Georeference | None = None


class Tile(NamedTuple):
    window: Window
    pixels: np.ndarray  # (height, width, 3) uint8 RGB. It may be a view that the next tile overwrites: copy to keep.
    valid: np.ndarray | None = None  # (height, width) bool; None when the scene marks no pixel as missing


class Scene(ABC):
    """An image as upright 8-bit RGB. It holds no open file, so it can be sent to any worker.

    `width`, `height` and windows count pixels after resampling; `frame` is the source's own grid. `files` are all
    that its pixels come from: `path`, then any sheets and masks.
    """

    def __init__(self, files: tuple[Path, ...], frame: Frame, rendering: Rendering) -> None:
        self.path, self.files, self.frame, self.rendering = files[0], files, frame, rendering
        self.width, self.height = frame.width, frame.height
        place = frame.georeference
        self.source_pixel_m = place.pixel_size_m(frame.width / 2, frame.height / 2) if place else None
        if self.source_pixel_m and not all(0 < side < math.inf for side in self.source_pixel_m):
            raise InputError(self.path, "its coordinates are impossible in its CRS", "Assign the right CRS in a GIS.")
        self._refuse_if_too_large()

    @property
    def scale(self) -> tuple[float, float]:
        """Source pixels per scene pixel, across and down."""
        return self.frame.width / self.width, self.frame.height / self.height

    @property
    def gsd(self) -> float | None:
        """Metres per scene pixel, where known; the geometric mean if pixels are not square."""
        return math.sqrt(math.prod(self.source_pixel_m) * math.prod(self.scale)) if self.source_pixel_m else None

    @property
    def subsampling(self) -> str:
        """The colour resolution, in JPEG's terms, that its pixels have."""
        return "444"

    def resample(self, gsd: float) -> None:
        """From now on, read with square pixels of `gsd` metres."""
        if self.source_pixel_m is None:
            raise InputError(
                self.path, "its ground resolution is unknown, so it cannot be resampled", "State it with --source-gsd."
            )
        across, down = self.source_pixel_m
        if max(across, down) > MAX_ENLARGEMENT * gsd:
            cause = f"its {across:.3g} m pixels would be enlarged more than {MAX_ENLARGEMENT} times to reach {gsd:g} m"
            raise InputError(self.path, cause, "Give --gsd in metres, nearer to the scene's own resolution.")
        self.width = max(1, round(self.frame.width * across / gsd))
        self.height = max(1, round(self.frame.height * down / gsd))
        self._refuse_if_too_large()

    def _refuse_if_too_large(self) -> None:
        check_size(self.path, self.width, self.height)

    def pieces(self, windows: Sequence[Window], workers: int) -> list[list[Window]]:
        """Group windows, given row by row, into pieces that can each be `read` alone without much repeated decoding."""
        return [list(windows)] if windows else []

    def read(self, windows: Sequence[Window], to_encode: bool = False) -> Iterator[Tile]:
        """The tiles of one piece, in order, without those that show nothing. Raises InputError on damage.

        `to_encode` is for tiles that will be JPEGs with the scene's `subsampling`. It leaves the interpolation of
        colour to whoever decodes those, who then sees more nearly the usual pixels than if it were done twice.
        """
        for tile in self._tiles(windows, to_encode):
            if tile.valid is not None and not tile.valid.any():
                continue
            if tile.window[2:] == (self.width, self.height) or not _is_blank(tile):
                yield tile

    @abstractmethod
    def _tiles(self, windows: Sequence[Window], to_encode: bool) -> Iterator[Tile]:
        """The tile of every window."""


def _is_blank(tile: Tile) -> bool:
    """Whether it is black or white throughout, as only a border is that the file does not declare."""
    for step in (128, 1):  # the first look settles it for nearly every tile of ground
        pixels = tile.pixels[::step, ::step]
        if tile.valid is not None:
            pixels = pixels[tile.valid[::step, ::step]]
        if pixels.max(initial=0) > _BORDER_NOISE and pixels.min(initial=255) < 255 - _BORDER_NOISE:
            return False
    return True


def check_size(path: Path, width: int, height: int) -> None:
    if max(width, height) > MAX_SCENE_SIDE or width * height > MAX_SCENE_PIXELS:
        limits = f"{MAX_SCENE_SIDE:,} a side and {MAX_SCENE_PIXELS // 10**9} gigapixels"
        raise InputError(path, f"{width}×{height} pixels is past the limit of {limits}", "Cut it into sheets first.")
