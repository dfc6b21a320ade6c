"""Where tiles lie in a scene."""

import math
from typing import NamedTuple

from pwd_data.errors import UsageError

MIN_TILE_SIZE, MAX_TILE_SIZE = 32, 16_384
ALIGNMENT = 128  # tiles that start on multiples of this keep a photo's own JPEG blocks, and can share encoded rows


class Window(NamedTuple):
    """A rectangle of whole pixels."""

    x: int
    y: int
    width: int
    height: int

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.width, self.y + self.height

    @property
    def slices(self) -> tuple[slice, slice]:
        """Rows and columns, for indexing an image array."""
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)


def check_tiling(size: int, overlap: int) -> None:
    if not MIN_TILE_SIZE <= size <= MAX_TILE_SIZE:
        raise UsageError(f"--size must be from {MIN_TILE_SIZE} to {MAX_TILE_SIZE} pixels, not {size}.")
    if not 0 <= overlap < size:
        raise UsageError(f"--overlap must be from 0 to {size - 1} pixels for tiles of {size}, not {overlap}.")


def tile_origins(length: int, size: int, overlap: int) -> list[int]:
    """The fewest full tiles that cover `length` and overlap by at least `overlap`.

    They are spread about evenly, so the last is neither a sliver nor a near copy of its neighbour.
    """
    if length <= size:
        return [0]
    steps = math.ceil((length - size) / (size - overlap))
    spacing = (length - size) / steps
    unit = ALIGNMENT if 3 * ALIGNMENT <= spacing <= (size - overlap) // ALIGNMENT * ALIGNMENT else 1
    return [-(-step * (length - size) // (steps * unit)) * unit for step in range(steps)] + [length - size]


def tile_windows(width: int, height: int, size: int, overlap: int) -> list[Window]:
    """The tiles of a scene, row by row. A side shorter than `size` gives tiles of that side."""
    check_tiling(size, overlap)
    columns = tile_origins(width, size, overlap)
    return [
        Window(x, y, min(size, width), min(size, height)) for y in tile_origins(height, size, overlap) for x in columns
    ]
