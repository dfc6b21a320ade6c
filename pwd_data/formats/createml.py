"""CreateML JSON, LabelImg's third mode: a list of images, each box given by its centre."""

from pathlib import Path
from typing import Any

from pwd_data.formats.drawing import MALFORMED, Drawing, box_between, check_count, malformed, name_of, number
from pwd_data.labels import Label

_IMAGE_KEYS, _BOX_KEYS = ("image", "imagefilename"), ("annotations", "annotation")


def matches(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and any(key in first for key in _BOX_KEYS)


def read(file: Path, document: list[Any]) -> list[Drawing]:
    drawings = []
    for index, entry in enumerate(document):
        try:
            boxes = _either(entry, _BOX_KEYS)
            check_count(file, len(boxes))
            labels = [_label(box) for box in boxes]
            drawings.append(Drawing(file, "CreateML", str(_either(entry, _IMAGE_KEYS)), labels=labels))
        except MALFORMED as error:
            raise malformed(file, f"entry {index + 1}", error) from error
    return drawings


def _either(entry: dict[str, Any], keys: tuple[str, str]) -> Any:
    return entry[keys[1] if keys[1] in entry else keys[0]]


def _label(box: dict[str, Any]) -> Label:
    x, y, width, height = (number(box["coordinates"][key]) for key in ("x", "y", "width", "height"))
    return Label(name_of(box.get("label")), box_between(x - width / 2, y - height / 2, x + width / 2, y + height / 2))
