"""A worker's record of a finished piece, by which the next command goes on where a killed one stopped."""

import io
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import orjson

from pwd_data.files import sidecar_of, write_atomically
from pwd_data.imagery.preview import Patch
from pwd_data.intake.cutting import Cut, Piece
from pwd_data.windows import Window

_DAMAGED = (ValueError, TypeError, EOFError)  # a receipt, by a power cut


@dataclass
class Finished:
    has_pixels: dict[Window, bool] = field(default_factory=dict)  # false for a tile of nodata
    moves: dict[Path, Path] = field(default_factory=dict)  # by their place in the dataset, the files still waiting
    patches: list[Patch] = field(default_factory=list)


def write_receipt(folder: Path, piece: Piece, cut: Cut) -> None:
    """`folder` lies beside the piece's files. A receipt is a line of JSON, then the patches' pixels as .npy arrays."""
    written = set(cut.written)
    tiles = [
        (*window, file.name, [_stamp(file), _stamp(sidecar_of(file))] if window in written else [])
        for window, file in piece.files.items()
    ]
    content = io.BytesIO()
    content.write(orjson.dumps([tiles, [[*window] for window, _ in cut.patches]]) + b"\n")
    for _, pixels in cut.patches:
        np.save(content, pixels)
    write_atomically(folder / f"{tiles[0][4]}.done", content.getvalue())


def read_receipts(folder: Path, targets: Mapping[Window, Path]) -> Finished:
    """Those of the wanted tiles that still are as a worker left them, or were moved to their target since."""
    finished = Finished()
    for receipt in folder.glob("*.done"):
        with suppress(*_DAMAGED), receipt.open("rb") as file:
            tiles, places = orjson.loads(file.readline())
            finished.patches += [(Window(*place), np.load(file)) for place in places]
            for *place, name, stamps in tiles:
                if (window := Window(*place)) in targets:
                    moves = _moves_left(stamps, folder.with_name(name), targets[window])
                    if moves is not None:
                        finished.has_pixels[window] = bool(stamps)
                        finished.moves |= moves
    return finished


def drop_unfinished(scratch: Path) -> None:
    """Delete what no receipt vouches for, so that tries on a full disk do not pile up."""
    vouched: set[str] = set()
    for receipt in scratch.glob("*/*.done"):
        with suppress(*_DAMAGED), receipt.open("rb") as file:
            vouched.update(name for *_, name, _ in orjson.loads(file.readline())[0])
    for path in scratch.glob("*.*"):
        if "".join(path.name.partition(".jpg")[:2]) not in vouched:
            path.unlink(missing_ok=True)


def _moves_left(stamps: list[str | None], tile: Path, target: Path) -> dict[Path, Path] | None:
    """None if the tile or its sidecar is in neither place."""
    moves = {}
    for stamp, waiting, place in zip(stamps, (tile, sidecar_of(tile)), (target, sidecar_of(target)), strict=False):
        if stamp and _stamp(waiting) == stamp:
            moves[place] = waiting
        elif stamp and _stamp(place) != stamp:
            return None
    return moves


def _stamp(path: Path) -> str | None:
    """A file's size and time, which a move keeps."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return f"{status.st_size} {status.st_mtime_ns}"
