"""Recognising a label file by its content."""

import re
from pathlib import Path
from typing import Any

import orjson

from pwd_data.errors import InputError
from pwd_data.formats import coco, createml, labelme, voc, yolo
from pwd_data.formats.drawing import REPAIR, Drawing
from pwd_data.formats.yolo_sets import ClassNames
from pwd_data.text import MB, read_text, unreadable

MAX_JSON_BYTES = 1024 * MB
_SIGNS = {
    ".json": re.compile(rb'"(shapes|imagePath|imageData|images|annotations?|categories|features)"'),
    ".xml": re.compile(rb"(?i)<annotation"),
    ".txt": re.compile(rb"\A[\s\x80-\xff]*+\d+(\s+-?[01]([.,]\d+)?\b){4}"),
}


def read_json(file: Path, encoding: str | None) -> Any:
    text = read_text(file, encoding, MAX_JSON_BYTES)
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if not text.strip():
            raise InputError(file, "the file is empty", "Save it again from the labelling tool.") from error
        found = error.doc[error.pos : error.pos + 12].strip()
        where = f"line {error.lineno}, at {found!r}" if found else "it is cut short"
        raise InputError(file, f"it is not valid JSON ({error.msg}; {where})", REPAIR) from error


def read_drawings(file: Path, encoding: str | None, class_names: ClassNames) -> list[Drawing] | None:
    """What a .json, .xml or .txt file says about each of its images; None if it holds something else than labels."""
    suffix = file.suffix.lower()
    if suffix == ".xml":
        drawing = voc.read(file, encoding)
    elif suffix == ".txt":
        drawing = yolo.read(file, encoding, lambda: class_names.of(file.parent))
    else:
        document = read_json(file, encoding)
        if coco.matches(document):
            return coco.read(file, document)
        if createml.matches(document):
            return createml.read(file, document)
        is_labelme = isinstance(document, dict) and ("shapes" in document or "imagePath" in document)
        drawing = labelme.read(file, document) if is_labelme else None
    if drawing and not drawing.class_order:
        drawing.class_order = class_names.order_in(file.parent)
    return [drawing] if drawing else None


def is_geojson(file: Path) -> bool:
    """A collection, that is: a single feature beside a scene is its catalogue entry."""
    return file.suffix.lower() == ".json" and bool(re.search(rb'"features"\s*:\s*\[', _start(file)))


def may_hold_labels(file: Path) -> bool:
    """For a file that no image has the name of: notes, settings and point clouds are not read, let alone refused."""
    return bool(_SIGNS[file.suffix.lower()].search(_start(file)))


def _start(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.read(65_536).replace(b"\0", b"")
    except OSError as error:
        raise unreadable(file, error) from error


def unknown_format(file: Path) -> InputError:
    remedy = "Save it as LabelMe, Pascal VOC, CreateML, YOLO or COCO, or as a GIS layer such as a .geojson file."
    return InputError(file, "it holds no labels in a known format", remedy)
