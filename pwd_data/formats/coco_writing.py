"""COCO instances and captions, put together from lines that each cover some images and depend on no other line."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import orjson

from pwd_data.formats.drawing import MAX_LABELS
from pwd_data.stages import STAGES

if TYPE_CHECKING:
    from pwd_data.dataset.listing import ListedImage, Listing

_HEAD = {"info": {"description": "Written by pwd-data"}, "licenses": []}


class Lines(NamedTuple):
    """Each holds JSON objects with commas between them, or nothing."""

    images: bytes
    annotations: bytes
    captioned_images: bytes
    captions: bytes


def lines_of(listing: "Listing", confusers: Mapping[int, Sequence[tuple[str, np.ndarray]]] = {}) -> Lines:
    """`confusers` has names and boxes by image id. They are written into the images, where trainers do not look."""
    images, captioned, captions = [], [], []
    for image in listing.images:
        entry = _image(image)
        if image.caption:
            captioned.append(entry)
            captions.append({"id": image.id, "image_id": image.id, "caption": image.caption})
        if own := confusers.get(image.id):
            entry = entry | {"confusers": [{"name": name, "bbox": _bboxes(box).tolist()} for name, box in own]}
        images.append(entry)
    annotations = orjson.dumps(_annotations(listing))
    return Lines(*(line[1:-1] for line in (_ascii(images), annotations, _ascii(captioned), _ascii(captions))))


def instances_file(lines: Sequence[Lines], class_names: Sequence[str]) -> list[bytes]:
    """Its content, in parts."""
    categories = [{"id": index + 1, "name": name, "supercategory": "tree"} for index, name in enumerate(class_names)]
    return _file((each.images for each in lines), (each.annotations for each in lines), categories=categories)


def captions_file(lines: Sequence[Lines]) -> list[bytes]:
    return _file((each.captioned_images for each in lines), (each.captions for each in lines))


def _file(images: Iterable[bytes], annotations: Iterable[bytes], **rest: object) -> list[bytes]:
    def joined(lines: Iterable[bytes]) -> list[bytes]:
        return [part for line in lines if line for part in (b",\n", line)][1:]

    head = _ascii(_HEAD | rest)[:-1]
    return [head, b',"images":[\n', *joined(images), b'\n],"annotations":[\n', *joined(annotations), b"\n]}\n"]


def _image(image: "ListedImage") -> dict[str, Any]:
    return {
        "id": image.id,
        "file_name": image.file,
        "width": image.width,
        "height": image.height,
        "source": image.source,
        "window": (image.x, image.y, image.window_width, image.window_height),
        "platform": image.platform,
        "gsd": image.gsd,
    }


def _annotations(listing: "Listing") -> list[dict[str, Any]]:
    """Pure ASCII when written, since the only text in them is escaped here."""
    boxes, owners = listing.boxes, listing.owners
    bboxes = _bboxes(boxes["box"])
    ids = boxes["image"] * MAX_LABELS + np.arange(len(boxes)) - np.searchsorted(owners, owners)
    areas = (bboxes[:, 2] * bboxes[:, 3]).round(3)  # of the box, so that size classes mean the same for every label
    stages, texts = (*STAGES, None), {key: orjson.Fragment(json.dumps(text)) for key, text in listing.texts.items()}
    fields = ("image", "label", "class_id", "outlined", "stage", "estimated", "text")
    columns = [column.tolist() for column in (ids, bboxes, areas, *(boxes[field] for field in fields))]
    return [
        {
            "id": key,
            "image_id": image,
            "category_id": class_id + 1,
            "bbox": bbox,
            "area": area,
            "iscrowd": 0,
            "segmentation": _segmentation(listing.polygons[image, label]) if outlined else (),
            "stage": stages[stage],
            "stage_estimated": estimated,
            "text": texts.get(text),
        }
        for key, bbox, area, image, label, class_id, outlined, stage, estimated, text in zip(*columns, strict=True)
    ]


def _bboxes(boxes: np.ndarray) -> np.ndarray:
    corners = boxes[..., :2].round(3)
    return np.concatenate([corners, (boxes[..., 2:] - corners).round(3)], axis=-1)


def _segmentation(rings: str) -> orjson.Fragment:
    """From the store's [[[x,y],[x,y]],…] to [[x,y,x,y],…]. Reading the numbers would take ten times as long."""
    return orjson.Fragment(rings.replace("],[", ",")[1:-1])


def _ascii(value: object) -> bytes:
    """pycocotools opens files in the system's code page. orjson is much faster, but cannot escape."""
    data = orjson.dumps(value)
    return data if data.isascii() else json.dumps(value, separators=(",", ":")).encode()
