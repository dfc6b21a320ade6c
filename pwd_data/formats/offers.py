"""The seal on LabelMe files that the toolkit writes for a person to check. Any change to the file breaks it."""

import hashlib
from pathlib import Path
from typing import Any

import orjson

_KEY = "unconfirmed_pwd_data_offer"


def sealed(document: dict[str, Any]) -> bytes:
    return orjson.dumps(document | {_KEY: _digest(document)}, option=orjson.OPT_INDENT_2)


def is_sealed(document: object) -> bool:
    """Whether nobody has saved over this offer. It then says nothing about its image, wherever it is copied."""
    return isinstance(document, dict) and _KEY in document and document[_KEY] == _digest(document)


def is_sealed_file(path: Path) -> bool:
    try:
        return is_sealed(orjson.loads(path.read_bytes()))
    except (OSError, ValueError):
        return False


def comes_from_offer(path: Path) -> bool:
    """Whether a saved file began as an offer, so that its author saw the existing boxes. labelme keeps unknown keys."""
    return _KEY.encode() in path.read_bytes()


def _digest(document: dict[str, Any]) -> str:
    content = {key: value for key, value in document.items() if key != _KEY}
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]
