"""Finding the image that a name inside a file means. Only images that were given can be found."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pwd_data.formats.folders import key


def parts_of(name: str) -> list[str]:
    """The folders and file name of a path written on any system."""
    return [part for part in name.strip().strip('"').replace("\\", "/").split("/") if part not in ("", ".")]


def joined(folder: Path, name: str) -> Path:
    """Where a written path leads from `folder`, worked out without touching the disk."""
    return Path(os.path.normpath(folder / name.strip().strip('"').replace("\\", "/")))


def absolute(path: Path | str) -> Path:
    """A path that the user gave, with its links left as they are."""
    return Path(os.path.abspath(path))  # noqa: PTH100 - resolving would part a linked image from its labels


class ImageIndex:
    def __init__(self, images: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        self._by_path: dict[str, list[Path]] = defaultdict(list)
        self._by_ending: dict[str, dict[tuple[str, ...], list[Path]]] = {}
        for image in images:
            self._by_stem[key(image.stem)].append(image)
            self._by_path[key(str(image))].append(image)

    def at(self, path: Path) -> list[Path]:
        """The image at exactly this place, in any letter case."""
        found = self._by_path.get(key(str(path)), [])
        return [path] if path in found else found

    def called(self, name: str) -> list[Path]:
        """The images that share the longest ending with a written path. Its suffix may be missing or have changed."""
        *folders, last = [key(part) for part in parts_of(name)] or [""]
        found = self.with_stem(folders, last) or self.with_stem(folders, last.rpartition(".")[0])
        return [image for image in found if key(image.name) == last] or found

    def with_stem(self, folders: Iterable[str], stem: str) -> list[Path]:
        """Of the images with this stem, those whose own folders end most like `folders`."""
        stem = key(stem)
        images = self._by_stem.get(stem, [])
        if len(images) < 2:
            return images
        # Every flight has a DJI_0001, so these are looked up and not searched.
        if stem not in self._by_ending:
            self._by_ending[stem] = defaultdict(list)
            for image in images:
                for ending in _endings(image.parent.parts):
                    self._by_ending[stem][ending].append(image)
        return next(filter(None, map(self._by_ending[stem].get, _endings(folders))))


def _endings(folders: Iterable[str]) -> list[tuple[str, ...]]:
    parts = tuple(map(key, folders))[-16:]
    return [parts[start:] for start in range(len(parts) + 1)]


def nearest(images: list[Path], file: Path) -> list[Path]:
    """Those that share the deepest folder with `file`."""
    if len(images) > 1:
        for folder in file.parents:
            if inside := [image for image in images if image.parts[: len(folder.parts)] == folder.parts]:
                return inside
    return images
