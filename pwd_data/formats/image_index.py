"""Finding the image that a name inside a file means. Only images that were given can be found."""

import os
from collections.abc import Iterable
from pathlib import Path

from pwd_data.formats.folders import key


def parts_of(name: str) -> list[str]:
    """The folders and file name of a path written on any system."""
    return [part for part in name.strip().strip('"').replace("\\", "/").split("/") if part not in ("", ".")]


def joined(folder: Path, name: str) -> Path:
    """Where a written path leads from `folder`, worked out without touching the disk."""
    return Path(os.path.normpath(folder / name.strip().strip('"').replace("\\", "/")))


class ImageIndex:
    def __init__(self, images: Iterable[Path]) -> None:
        # Under every ending of its path, with and without the suffix, so that no look-up searches.
        self._by_ending: dict[tuple[str, ...], list[Path]] = {}
        self._by_stem: dict[tuple[str, ...], list[Path]] = {}
        for image in images:
            parts = tuple(map(key, image.parts))
            stem = parts[-1].rpartition(".")[0] or parts[-1]
            for start in range(len(parts)):
                self._by_ending.setdefault(parts[start:], []).append(image)
                self._by_stem.setdefault((*parts[start:-1], stem), []).append(image)

    def at(self, path: Path) -> list[Path]:
        """The image at exactly this place, in any letter case."""
        found = self._by_ending.get(tuple(map(key, path.parts)), [])
        return [path] if path in found else found

    def ending_in(self, name: str) -> list[Path]:
        """The images that share the longest ending with `name`, whose suffix may be missing or have changed."""
        *folders, last = [key(part) for part in parts_of(name)] or [""]
        for table, file in ((self._by_ending, last), (self._by_stem, last), (self._by_stem, last.rpartition(".")[0])):
            for start in range(len(folders) + 1):
                if found := table.get((*folders[start:], file)):
                    return found
        return []


def nearest(images: list[Path], file: Path) -> list[Path]:
    """Those that share the deepest folder with `file`."""
    if len(images) > 1:
        for folder in file.parents:
            if inside := [image for image in images if image.is_relative_to(folder)]:
                return inside
    return images
