"""Writing files so that a reader never sees half of one, and naming them safely."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from pwd_data.errors import InputError

STORE_NAME = "dataset.sqlite"


def as_paths(values: Sequence[Path | str] | Path | str) -> list[Path]:
    """One path or several, as the public functions take them."""
    return [Path(values)] if isinstance(values, Path | str) else [Path(value) for value in values]


def sidecar_of(image: Path) -> Path:
    """Where GDAL keeps an image's georeference."""
    return image.with_name(f"{image.name}.aux.xml")


def write_atomically(path: Path, content: bytes | str) -> None:
    """Replace `path` in one step, making its folder. Text is written as UTF-8."""
    _replace({path: [content.encode() if isinstance(content, str) else content]})


def update_files(contents: Mapping[Path, Sequence[bytes]]) -> None:
    """Give each file its content, in parts. One that has it already is not touched, and a full disk changes none."""
    _replace({path: parts for path, parts in contents.items() if not _holds(path, parts)})
    for path in contents:
        _partial(path).unlink(missing_ok=True)  # of a killed command


def is_written(path: Path, content: bytes) -> bool:
    """Whether `path` exists with this content. Other content raises InputError, since it may be the user's."""
    if not path.exists():
        return False
    if not _holds(path, [content]):
        raise InputError(path, "it exists already, with other content", "Give another name, or delete it.")
    return True


def _holds(path: Path, parts: Sequence[bytes]) -> bool:
    if not path.is_file() or path.stat().st_size != sum(map(len, parts)):
        return False
    with path.open("rb") as file:
        return all(file.read(len(part)) == part for part in parts)


def _partial(path: Path) -> Path:
    """The name is fixed, so that a command that is run again takes over what a killed one left."""
    return path.with_name(f".{path.name}.partial")


def _replace(contents: Mapping[Path, Sequence[bytes]]) -> None:
    partials = {}
    try:
        for path, parts in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            partials[path] = _partial(path)
            with partials[path].open("wb") as file:
                file.writelines(parts)
        for path in contents:
            partials[path].replace(path)
            del partials[path]
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk names no file
        raise
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


def safe_name(name: str) -> str:
    """A file or folder name that works on every system and keeps its Chinese or Korean."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f\x85\u2028\u2029\ud800-\udfff]', "_", unicodedata.normalize("NFC", name))
    name = name.encode()[:180].decode(errors="ignore").strip(" .") or "_"
    return f"_{name}" if re.match(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)", name) else name


def natural_key(name: str) -> list[tuple[str, int]]:
    """Sorts photo_9 before photo_10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d*)", name.casefold())]
