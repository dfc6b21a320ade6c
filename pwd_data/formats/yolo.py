"""YOLO label files: rows of boxes or polygons, in fractions of the image."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pwd_data.errors import InputError
from pwd_data.formats.drawing import REPAIR, Drawing, box_between, check_count, envelope, number
from pwd_data.labels import Label
from pwd_data.text import MB, decode, read_bytes

if TYPE_CHECKING:
    from pwd_data.dataset.listing import Listing

MAX_TEXT_BYTES = 64 * MB
MAX_CLASSES = 10_000
# Four numbers in a row: labels of some kind, which must be read or refused, never passed over.
_LABEL_ROW = re.compile(rb'^[^\s=:]{1,40}(?:[ \t,;"]++(?:[-+]?[\d.][\d.eE+-]*+|nan|inf)){3}', re.MULTILINE | re.I)
_SLACK = 0.5  # boxes may reach past the image, but values beyond this are pixels or percent


def _looks_like_labels(data: bytes) -> bool:
    start = data[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return bool(re.fullmatch(rb"[\d\s.,]*", start) or _LABEL_ROW.search(start))


def read(file: Path, encoding: str | None, class_names: Callable[[], Sequence[str] | None]) -> Drawing | None:
    """None for other text, such as notes."""
    data = read_bytes(file, MAX_TEXT_BYTES)
    if not _looks_like_labels(data):
        return None
    lines = decode(file, data, encoding).splitlines()
    check_count(file, len(lines))
    names = class_names()
    drawing = Drawing(file, "YOLO", relative=True)
    highest = -1
    for index, line in enumerate(lines):
        cells = _cells(line)
        if not cells:
            continue
        try:
            class_id = _class_id(cells[0], names)
            drawing.labels.append(_label(names[class_id] if names else str(class_id), [*map(number, cells[1:])]))
        except ValueError as error:
            raise InputError(file, f"line {index + 1} is not a YOLO label ({str(error)[:200]})", REPAIR) from error
        highest = max(highest, class_id)
    drawing.class_order = tuple(names or map(str, range(highest + 1)))
    return drawing


def _cells(line: str) -> list[str]:
    line = line.partition("#")[0]
    if "," not in line and ";" not in line:
        return line.split()
    cells = line.replace(";", " ").split()
    if "." not in line and len(cells) >= 5 and not cells[0].endswith(","):
        return [cell.replace(",", ".") for cell in cells]
    return re.findall(r"[^\s,;]+", line)


def _class_id(cell: str, names: Sequence[str] | None) -> int:
    value = float(cell)
    if not (value.is_integer() and 0 <= value < MAX_CLASSES):
        raise ValueError(f"it must start with a class number below {MAX_CLASSES:,}, not {cell}")
    if names and value >= len(names):
        raise ValueError(f"it has class {cell}, but the list of names ends at {len(names) - 1}")
    return int(value)


def _label(name: str, values: list[float]) -> Label:
    if len(values) == 5:
        raise ValueError("it has a fifth value, like a model's confidence in a prediction")
    if len(values) < 4 or len(values) % 2:
        raise ValueError(f"it has {len(values)} values after the class; a box has 4, and a polygon has pairs")
    if min(values) < -_SLACK or max(values) > 1 + _SLACK:
        raise ValueError("its values must be fractions of the image, from 0 to 1")
    if len(values) > 4:
        ring = tuple(zip(values[::2], values[1::2], strict=True))
        return Label(name, envelope(ring), (ring,))
    x, y, width, height = values
    return Label(name, box_between(x - width / 2, y - height / 2, x + width / 2, y + height / 2))


def label_files(listing: "Listing") -> list[bytes]:
    """The content of each image's file."""
    sizes = np.array([(image.width, image.height) for image in listing.images]).reshape(-1, 2)[listing.owners]
    starts, ends = listing.boxes["box"][:, :2], listing.boxes["box"][:, 2:]
    rows = np.column_stack([listing.boxes["class_id"], (starts + ends) / 2 / sizes, (ends - starts) / sizes])
    values, firsts = rows.ravel().tolist(), listing.owners.searchsorted(np.arange(len(listing.images) + 1)).tolist()
    return [b"%d %.7f %.7f %.7f %.7f\n" * (b - a) % tuple(values[5 * a : 5 * b]) for a, b in pairwise(firsts)]


def data_yaml(class_names: Sequence[str], splits: dict[str, str]) -> str:
    """It has no `path`, so Ultralytics looks beside the file, wherever the folder is moved."""
    import yaml

    return yaml.safe_dump({**splits, "names": dict(enumerate(class_names))}, allow_unicode=True, sort_keys=False)
