"""Encoding the rows that a tile shares with the one below it only once.

A JPEG may be divided by restart markers into intervals that are coded independently (ITU-T T.81, B.2.1 and B.2.4.4).
The coded data of a band that was encoded alone is exactly such an interval, so tiles can be joined from shared bands.
They decode to the same pixels as tiles that were encoded whole.
"""

import struct

from pwd_data.imagery.jpeg import encode_jpeg
from pwd_data.imagery.scene import Tile
from pwd_data.windows import ALIGNMENT, MAX_TILE_SIZE

_BLOCK_SIZES = {"444": (8, 8), "422": (16, 8), "420": (16, 16)}  # width and height of a minimum coded unit
_FRAME, _SCAN, _RESTART_INTERVAL, _FIRST_RESTART, _END = 0xFFC0, 0xFFDA, 0xFFDD, 0xFFD0, b"\xff\xd9"


class BandedEncoder:
    """Encodes the tiles of one scene, given row by row."""

    def __init__(self, subsampling: str) -> None:
        self._subsampling = subsampling
        self._bands: dict[tuple[int, int], dict[int, bytes]] = {}  # of the last tile at each x and width, by their y

    def encode(self, tile: Tile) -> bytes:
        x, y, width, height = tile.window
        if y % ALIGNMENT or height % ALIGNMENT or width > MAX_TILE_SIZE:  # an interval has at most 65,535 units
            return encode_jpeg(tile.pixels, self._subsampling)
        above = self._bands.get((x, width), {})
        bands = self._bands[x, width] = {
            top: above.get(top) or encode_jpeg(tile.pixels[top - y : top - y + ALIGNMENT], self._subsampling)
            for top in range(y, y + height, ALIGNMENT)
        }
        frame, scan, data = _offsets(bands[y])
        across, down = _BLOCK_SIZES[self._subsampling]
        interval = -(-width // across) * (ALIGNMENT // down)
        header = bytearray(bands[y][:data])
        struct.pack_into(">H", header, frame + 5, height)
        header[scan:scan] = struct.pack(">HHH", _RESTART_INTERVAL, 4, interval)
        parts: list[bytes | bytearray | memoryview] = [header]
        for number, band in enumerate(bands.values()):
            # Every band has the same tables, and so a header of the same length.
            parts += [memoryview(band)[data : -len(_END)], struct.pack(">H", _FIRST_RESTART + number % 8)]
        return b"".join([*parts[:-1], _END])


def _offsets(jpeg: bytes) -> tuple[int, int, int]:
    """Where the frame header, the scan header and the coded data start."""
    starts, place = {}, 2
    while _SCAN not in starts:
        marker, length = struct.unpack_from(">HH", jpeg, place)
        starts[marker] = place
        place += 2 + length
    return starts[_FRAME], starts[_SCAN], place
