"""COCO instances and captions."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from pwd_data.files import natural_key
from pwd_data.formats.drawing import (
    MALFORMED,
    Drawing,
    check_count,
    envelope,
    malformed,
    name_of,
    number,
    recorded_size,
    stated_stage,
)
from pwd_data.labels import Label, LeftOut, Ring

if TYPE_CHECKING:
    from pwd_data.dataset import Sample

_INFO = {"description": "Written by pwd-data"}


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
    return min(x, x + width), min(y, y + height), max(x, x + width), max(y, y + height)


def _rings(segmentation: Any) -> tuple[Ring, ...]:
    if not segmentation or not isinstance(segmentation, list):  # a mask's box is enough
        return ()
    outlines = segmentation if isinstance(segmentation[0], list) else [segmentation]
    return tuple(
        tuple(zip(map(number, flat[::2]), map(number, flat[1::2]), strict=True)) for flat in outlines if len(flat) >= 6
    )


def instances_json(samples: Iterable["Sample"], class_names: Sequence[str], confusers: bool = False) -> bytes:
    """With `confusers`, each image also lists its background boxes, where trainers do not look."""
    images, annotations = [], []
    count = 0
    for sample in samples:
        image = _image(sample)
        if confusers and sample.confuser_names:
            boxes = zip(sample.confuser_names, sample.confusers.tolist(), strict=True)
            image["confusers"] = [{"name": name, "bbox": _bbox(box)} for name, box in boxes]
        images.append(_ascii(image))
        if len(sample.boxes):
            annotations.append(_ascii(_annotations(sample, count + 1))[1:-1])
            count += len(sample.boxes)
    categories = [{"id": index + 1, "name": name, "supercategory": "tree"} for index, name in enumerate(class_names)]
    return _document(images, annotations, categories=categories)


def captions_json(samples: Iterable["Sample"]) -> bytes:
    images: list[bytes] = []
    captions = []
    for sample in samples:
        if sample.caption:
            images.append(_ascii(_image(sample)))
            captions.append(_ascii({"id": len(images), "image_id": sample.id, "caption": sample.caption}))
    return _document(images, captions)


def _image(sample: "Sample") -> dict[str, Any]:
    return {
        "id": sample.id,
        "file_name": sample.file,
        "width": sample.width,
        "height": sample.height,
        "source": sample.source,
        "window": sample.window,
        "platform": sample.platform,
        "gsd": sample.gsd,
    }


def _annotations(sample: "Sample", first_id: int) -> list[dict[str, Any]]:
    boxes = [_bbox(box) for box in sample.boxes.tolist()]
    return [
        {
            "id": first_id + index,
            "image_id": sample.id,
            "category_id": class_id + 1,
            "bbox": box,
            "area": round(box[2] * box[3], 3),  # of the box, so that size classes mean the same for every label
            "iscrowd": 0,
            "segmentation": [[round(v, 3) for point in ring for v in point] for ring in sample.polygons[index]],
            "stage": sample.stages[index],
            "stage_estimated": sample.estimated[index],
            "text": sample.texts[index],
        }
        for index, (class_id, box) in enumerate(zip(sample.classes.tolist(), boxes, strict=True))
    ]


def _bbox(box: Sequence[float]) -> list[float]:
    left, top = round(box[0], 3), round(box[1], 3)
    return [left, top, round(box[2] - left, 3), round(box[3] - top, 3)]


def _ascii(value: object) -> bytes:
    """pycocotools opens files in the system's code page. orjson is much faster, but cannot escape."""
    data = orjson.dumps(value)
    return data if data.isascii() else json.dumps(value, separators=(",", ":")).encode()


def _document(images: list[bytes], annotations: list[bytes], **rest: object) -> bytes:
    # Joined from pieces, so that a million boxes are never a million dictionaries.
    head = _ascii({"info": _INFO, "licenses": [], **rest})[:-1]
    return b'%b,"images":[%b],"annotations":[%b]}' % (head, b",".join(images), b",".join(annotations))
