"""Pascal VOC XML, as LabelImg, roLabelImg and CVAT write it."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pwd_data.errors import InputError
from pwd_data.formats.drawing import (
    MALFORMED,
    Drawing,
    box_between,
    check_count,
    corners,
    envelope,
    malformed,
    name_of,
    number,
    recorded_size,
    stated_stage,
)
from pwd_data.formats.outgoing import labels_of
from pwd_data.formats.xml_files import MAX_XML_BYTES, parse_xml
from pwd_data.labels import Label, LeftOut, Ring
from pwd_data.text import decode, read_bytes

if TYPE_CHECKING:
    from pwd_data.dataset import Sample

_EDGES = ("xmin", "ymin", "xmax", "ymax")


def read(file: Path, encoding: str | None) -> Drawing | None:
    """None for other XML, such as the metadata that comes with a satellite scene."""
    data = read_bytes(file, MAX_XML_BYTES)
    letters = data.replace(b"\0", b"").lower()
    if b"<annotation" not in letters and b"</" in letters:
        return None
    root = parse_xml(file, decode(file, data, encoding))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag == "annotations":
        raise InputError(file, "it is CVAT's own XML", "Export the task as COCO or Pascal VOC.")
    if root.tag != "annotation":
        return None
    drawing = Drawing(file, "Pascal VOC", (root.findtext("filename") or "").strip(), upright=None)
    objects = root.findall("object") + root.findall("objects/object")
    check_count(file, len(objects))
    where = "its size"
    try:
        drawing.size = recorded_size(*((root.findtext(f"size/{side}") or "").strip() for side in ("width", "height")))
        for index, element in enumerate(objects):
            where = f"object {index + 1}"
            _add_object(drawing, element)
    except MALFORMED as error:
        raise malformed(file, where, error) from error
    return drawing


def _add_object(drawing: Drawing, element: Element) -> None:
    name = name_of(element.findtext("name"))
    marks = element.findall("stage") + element.findall("attributes/attribute/value")
    stage = stated_stage(mark.text for mark in marks)
    if (rotated := element.find("robndbox")) is not None:
        ring = _rotated(*_numbers(rotated, ("cx", "cy", "w", "h", "angle")))
        drawing.labels.append(Label(name, envelope(ring), (ring,), stage))
    elif (box := element.find("bndbox")) is not None:
        drawing.labels.append(Label(name, box_between(*_numbers(box, _EDGES)), (), stage))
    else:
        drawing.left_out.append(LeftOut(name, "it has no box"))


def _numbers(element: Element, tags: Sequence[str]) -> list[float]:
    values = {child.tag: child.text or "" for child in element}
    return [number(values[tag].replace(",", ".")) for tag in tags]


def _rotated(x: float, y: float, width: float, height: float, angle: float) -> Ring:
    # With y pointing down, this turns clockwise.
    cos, sin = math.cos(angle), math.sin(angle)
    offsets = corners((-width / 2, -height / 2, width / 2, height / 2))
    return tuple((x + dx * cos - dy * sin, y + dx * sin + dy * cos) for dx, dy in offsets)


def label_xml(sample: "Sample", class_names: Sequence[str]) -> bytes:
    """Whole pixels, because many VOC readers call `int` on the text."""
    root = Element("annotation")
    _fill(root, folder="JPEGImages", filename=sample.file)
    _fill(SubElement(root, "size"), width=sample.width, height=sample.height, depth=3)
    _fill(root, segmented=0)
    for index, label in enumerate(labels_of(sample, class_names)):
        element = SubElement(root, "object")
        truncated = index < len(sample.visible) and sample.visible[index] < 0.999
        _fill(element, name=label.name, pose="Unspecified", truncated=int(truncated), difficult=0)
        if label.stage:
            _fill(element, stage=label.stage)
        left, top, right, bottom = map(round, label.box)
        left, top = min(left, sample.width - 1), min(top, sample.height - 1)
        _fill(SubElement(element, "bndbox"), xmin=left, ymin=top, xmax=max(right, left + 1), ymax=max(bottom, top + 1))
    indent(root)
    return tostring(root, encoding="utf-8") + b"\n"


def _fill(parent: Element, **values: object) -> None:
    for tag, value in values.items():
        # XML has no way to write control characters.
        SubElement(parent, tag).text = re.sub(r"[\x00-\x1f\ufffe\uffff]", "", str(value))
