"""Reading COCO instances."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pwd_data.files import natural_key
from pwd_data.formats.drawing import (
    MALFORMED,
    Drawing,
    box_between,
    check_count,
    envelope,
    malformed,
    name_of,
    number,
    recorded_size,
    stated_stage,
)
from pwd_data.labels import Label, LeftOut, Ring


def matches(document: Any) -> bool:
    """Captions have no categories, and a test set's image list has no annotations."""
    if not (isinstance(document, dict) and "images" in document and isinstance(document.get("annotations"), list)):
        return False
    first = document["annotations"][:1]
    return "categories" in document if not first else not (isinstance(first[0], dict) and "caption" in first[0])


def read(file: Path, document: dict[str, Any]) -> list[Drawing]:
    """One drawing per image; annotations of an image that the file does not list get a drawing without a name."""
    drawings: dict[str, Drawing] = {}
    where = "its list of categories"
    try:
        names = {str(category["id"]): name_of(category["name"]) for category in document["categories"]}
        order = tuple(names[key] for key in sorted(names, key=natural_key))
        for index, image in enumerate(document["images"]):
            where = f"image {index + 1}"
            size = recorded_size(image.get("width"), image.get("height"))
            drawing = Drawing(file, "COCO", str(image["file_name"]), size, class_order=order)
            if drawings.setdefault(str(image["id"]), drawing) is not drawing:
                raise ValueError(f"another image has id {image['id']} too")
            drawing.labels += [Label(name_of(c["name"]), _box(c["bbox"])) for c in image.get("confusers", ())]
        for index, entry in enumerate(document["annotations"]):
            where = f"annotation {index + 1}"
            image_id, category = str(entry["image_id"]), str(entry["category_id"])
            if category not in names:
                raise ValueError(f"category {category} is not among the categories")
            if image_id not in drawings:
                drawings[image_id] = Drawing(file, "COCO")
            _add(drawings[image_id], names[category], entry)
    except MALFORMED as error:
        raise malformed(file, where, error) from error
    check_count(file, max((len(drawing.labels) for drawing in drawings.values()), default=0))
    return list(drawings.values())


def _add(drawing: Drawing, name: str, entry: dict[str, Any]) -> None:
    rings = _rings(entry.get("segmentation"))
    attributes = entry.get("attributes")
    marks = [None if entry.get("stage_estimated") else entry.get("stage")]
    stage = stated_stage([*marks, *attributes.values()] if isinstance(attributes, dict) else marks)
    box = _box(entry["bbox"]) if entry.get("bbox") else None
    if rings and (box is None or box[:2] == box[2:]):
        box = envelope(point for ring in rings for point in ring)
    if entry.get("iscrowd") in (1, "1"):
        drawing.left_out.append(LeftOut(name, "a crowd region is not one tree"))
    elif box is None:
        drawing.left_out.append(LeftOut(name, "it has no box"))
    else:
        drawing.labels.append(Label(name, box, rings, stage))


def _box(values: Sequence[Any]) -> tuple[float, float, float, float]:
    x, y, width, height = map(number, values)
    return box_between(x, y, x + width, y + height)


def _rings(segmentation: Any) -> tuple[Ring, ...]:
    if not segmentation or not isinstance(segmentation, list):  # a mask's box is enough
        return ()
    outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
    return tuple(
        tuple(zip(map(number, flat[::2]), map(number, flat[1::2]), strict=True)) for flat in outlines if len(flat) >= 6
    )
