"""Refusing, before any work, a scene that would give more than memory can hold."""

from collections.abc import Sequence
from pathlib import Path

from pwd_data.errors import InputError
from pwd_data.imagery import Scene
from pwd_data.labels import Label
from pwd_data.windows import tile_origins

MAX_TILES, MAX_BOXES, MAX_OVERLAPS = 1_000_000, 20_000_000, 30_000_000  # of one scene
MAX_WHOLE_SIDE, MAX_WHOLE_PIXELS = 65_500, 200_000_000  # a JPEG's own limit, and what is sane to decode at once


def check_whole(scene: Scene, path: Path) -> None:
    if max(scene.width, scene.height) > MAX_WHOLE_SIDE or scene.width * scene.height > MAX_WHOLE_PIXELS:
        cause = f"{scene.width}×{scene.height} pixels is too large to add uncut"
        raise InputError(path, cause, "Use `pwd-data tile`.")


def check_tiles(scene: Scene, path: Path, size: int, overlap: int, labels: Sequence[Label]) -> None:
    columns, rows = (len(tile_origins(side, size, overlap)) for side in (scene.width, scene.height))
    across, down = scene.scale

    def tiles_on(width: float, height: float) -> float:
        """About how many tiles touch a box of this size."""
        return min(columns, (width + size) / (size - overlap)) * min(rows, (height + size) / (size - overlap))

    shown = sum(tiles_on((box[2] - box[0]) / across, (box[3] - box[1]) / down) for _, box, *_ in labels)
    for count, limit, what in (
        (columns * rows, MAX_TILES, "tiles"),
        (shown, MAX_BOXES, "boxes on tiles"),
        (columns * rows * tiles_on(size, size), MAX_OVERLAPS, "pairs of overlapping tiles"),
    ):
        if count > limit:
            cause = f"it would give about {count:,.0f} {what}, past the limit of {limit:,} for one scene"
            raise InputError(path, cause, "Use a larger --size or a smaller --overlap.")
