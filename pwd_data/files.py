"""Writing files so that a reader never sees half of one, and naming them safely."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

STORE_NAME = "dataset.sqlite"


def as_paths(values: Sequence[Path | str] | Path | str) -> list[Path]:
    """One path or several, as the public functions take them."""
    return [Path(values)] if isinstance(values, Path | str) else [Path(value) for value in values]


def sidecar_of(image: Path) -> Path:
    """Where GDAL keeps an image's georeference."""
    return image.with_name(f"{image.name}.aux.xml")


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` in one step, making its folder. Text is written as UTF-8."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def safe_name(name: str) -> str:
    """A file or folder name that works on every system and keeps its Chinese or Korean."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f\x85\u2028\u2029\ud800-\udfff]', "_", unicodedata.normalize("NFC", name))
    name = name.encode()[:180].decode(errors="ignore").strip(" .") or "_"
    return f"_{name}" if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)", name) else name


def natural_key(name: str) -> list[tuple[str, int]]:
    """Sorts photo_9 before photo_10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", name.casefold())]
