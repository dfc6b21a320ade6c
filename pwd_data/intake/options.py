"""What a user can say about imagery and how it is cut."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pwd_data.errors import UsageError
from pwd_data.imagery.rendering import check_bands
from pwd_data.windows import check_tiling


@dataclass(frozen=True)
class ImageOptions:
    bands: Sequence[int] | None = None  # shown as red, green and blue, counted from 1
    gsd: float | None = None  # resample to this many metres per pixel
    source_gsd: float | None = None  # metres per pixel of images that do not record it
    platform: str | None = None  # such as uav or satellite; by default it follows from the ground resolution

    def __post_init__(self) -> None:
        if self.bands is not None:
            check_bands(self.bands)
        for option, value in (("--gsd", self.gsd), ("--source-gsd", self.source_gsd)):
            if value is not None and not 0 < value < math.inf:
                raise UsageError(f"{option} must be a positive number of metres per pixel, not {value:g}.")


@dataclass(frozen=True)
class Tiling:
    size: int
    overlap: int
    empty: float

    def __post_init__(self) -> None:
        check_tiling(self.size, self.overlap)
        if not 0 <= self.empty <= 1:
            raise UsageError(f"--empty must be a share from 0 to 1, not {self.empty:g}.")
