"""Noticing a TIFF that is cut short in its tags. GDAL goes on without them, and the scene loses its place."""

import struct
from pathlib import Path

# GeoTIFF's tags, GDAL's for band names and nodata, and the RPC model. Programs that georeference a file append them.
_NEEDED = {33550, 33922, 34264, 34735, 34736, 34737, 42112, 42113, 50844}
_VALUE_BYTES = {2: 1, 3: 2, 12: 8}  # of the types that those have: text, short and double
_MOST_TAGS = 4096  # as in libtiff


def has_cut_tags(path: Path) -> bool:
    """For a TIFF or BigTIFF that GDAL has opened, so its first directory is whole."""
    with path.open("rb") as file:

        def read(layout: str) -> tuple[int, ...]:
            return struct.unpack(order + layout, file.read(struct.calcsize(order + layout)))

        order = "<" if file.read(2) == b"II" else ">"
        header, count, entry, room = ("4xQ", "Q", "HHQQ", 8) if read("H") == (43,) else ("I", "H", "HHII", 4)
        file.seek(*read(header))
        entries = [read(entry) for _ in range(min(*read(count), _MOST_TAGS))]
    spans = [(start, length * _VALUE_BYTES.get(kind, 1)) for tag, kind, length, start in entries if tag in _NEEDED]
    return any(size > room and start + size > path.stat().st_size for start, size in spans)
