"""The JSON of LabelMe, in every version, and of X-AnyLabeling."""

import base64
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from pwd_data.errors import InputError
from pwd_data.formats.drawing import (
    LINE,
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
from pwd_data.formats.offers import is_sealed
from pwd_data.formats.outgoing import labels_of
from pwd_data.labels import Label, LeftOut
from pwd_data.stages import name_key

if TYPE_CHECKING:
    from pwd_data.dataset import Sample

_OUTLINES = ("polygon", "oriented_rectangle", "rotation", "quadrilateral")
_ANYLABELING_KEYS = frozenset({"difficult", "attributes", "kie_linking"})
_WRITTEN_VERSION = "5.5.0"


def read(file: Path, document: dict[str, Any]) -> Drawing:
    drawing = Drawing(file, "LabelMe", str(document.get("imagePath") or ""))
    drawing.holds_image = bool(document.get("imageData"))
    if is_sealed(document):
        drawing.is_offer = True
        return drawing
    trees: dict[object, list[tuple[str, Label]]] = {}
    index = -1
    try:
        drawing.size = recorded_size(document.get("imageWidth"), document.get("imageHeight"))
        shapes = document["shapes"]
        check_count(file, len(shapes))
        for index, shape in enumerate(shapes):
            part, group = _shape(shape), shape.get("group_id")
            trees.setdefault(index if group is None else (name_key(part[1].name), group), []).append(part)
        drawing.upright = _applies_exif(document)
    except MALFORMED as error:
        raise malformed(file, f"shape {index + 1}" if index >= 0 else "its header", error) from error
    for parts in trees.values():
        _add_tree(drawing, parts)
    return drawing


def _applies_exif(document: dict[str, Any]) -> bool:
    if any(not _ANYLABELING_KEYS.isdisjoint(shape) for shape in document["shapes"][:1]):
        return False
    version = re.match(r"(\d+)\.(\d+)", str(document.get("version")))
    return version is not None and (int(version[1]), int(version[2])) >= (3, 7)


def _shape(shape: dict[str, Any]) -> tuple[str, Label]:
    """The shape as "area" or "point", or else why it gives no box."""
    kind, name, stage = shape.get("shape_type") or "polygon", name_of(shape.get("label")), _stage(shape)
    if kind == "rectangle" and len(shape["points"]) == 2:  # by far the most common, so it has a short way
        (x0, y0), (x1, y1) = shape["points"]
        return "area", Label(name, box_between(number(x0), number(y0), number(x1), number(y1)), (), stage)
    points = tuple([(number(x), number(y)) for x, y in shape["points"]])
    if not points:
        return "it has no points", Label(name, (0, 0, 0, 0))
    box = envelope(points)
    if kind == "circle" and len(points) == 2:
        (x, y), radius = points[0], math.dist(*points)
        return "area", Label(name, (x - radius, y - radius, x + radius, y + radius), (), stage)
    if kind == "mask":  # inclusive pixel indices
        return "area", Label(name, (box[0], box[1], box[2] + 1, box[3] + 1), (), stage)
    if kind in _OUTLINES and len(points) >= 3:
        return "area", Label(name, box, (points,), stage)
    if kind in ("rectangle", "point"):
        return "area" if kind == "rectangle" else kind, Label(name, box, (), stage)
    is_line = kind in ("line", "linestrip", *_OUTLINES)
    return LINE if is_line else f'a "{name_of(kind)}" shape gives no box', Label(name, box)


def _stage(shape: dict[str, Any]) -> str | None:
    flags, attributes, description = shape.get("flags"), shape.get("attributes"), shape.get("description")
    if not (flags or attributes or description):
        return None
    marks = [*(flags or {}).items(), *(attributes.items() if isinstance(attributes, dict) else ())]
    return stated_stage(key if value is True else value for key, value in marks) or _described_stage(description)


def _described_stage(description: object) -> str | None:
    """Only from a part that states one, as "stage: late" does and "checked late in the day" does not."""
    parts = re.split(r"[,;.，；。\n]", description) if isinstance(description, str) else ()
    return stated_stage(p for p in parts if len(p.split()) == 1 or re.search(r"(?i)stage|phase|infection|期|기", p))


def _add_tree(drawing: Drawing, parts: list[tuple[str, Label]]) -> None:
    if len(parts) == 1 and parts[0][0] == "area":
        drawing.labels.append(parts[0][1])
        return
    areas = [label for kind, label in parts if kind == "area"]
    points = [label for kind, label in parts if kind == "point"]
    name, stage = parts[0][1].name, stated_stage(label.stage for _, label in parts)
    if areas:
        rings = tuple(ring for label in areas for ring in label.polygons or (corners(label.box),))
        box = envelope(point for ring in rings for point in ring)
        drawing.labels.append(Label(name, box, rings if any(label.polygons for label in areas) else (), stage))
    elif points:
        drawing.points.append(points[0]._replace(stage=stage))
    else:
        drawing.left_out.append(LeftOut(name, parts[0][0]))


def embedded_image(file: Path, document: dict[str, Any]) -> bytes:
    try:
        return base64.b64decode(document["imageData"])
    except MALFORMED as error:
        raise InputError(file, "the image inside it is damaged", "Put the image beside it.") from error


def label_json(sample: "Sample", class_names: Sequence[str]) -> bytes:
    """A file that labelme 7 accepts: the true size, two-point rectangles and an `imageData` key."""
    shapes = []
    for index, label in enumerate(labels_of(sample, class_names)):
        outlines = label.polygons or [(label.box[:2], label.box[2:])]
        shapes += [
            {
                "label": label.name,
                "points": points,
                "group_id": index + 1 if len(outlines) > 1 else None,
                "description": "",
                "shape_type": "polygon" if label.polygons else "rectangle",
                "flags": {label.stage: True} if label.stage else {},
            }
            for points in outlines
        ]
    content: dict = {
        "version": _WRITTEN_VERSION,
        "flags": {},
        "shapes": shapes,
        "imagePath": sample.file,
        "imageData": None,
    }
    size = {"imageHeight": sample.height, "imageWidth": sample.width}
    return orjson.dumps(content | size, option=orjson.OPT_INDENT_2)
