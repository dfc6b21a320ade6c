"""Folder and file names under images/ that never collide, also where letter case is ignored."""

import sqlite3
from collections.abc import Iterator
from functools import cached_property
from itertools import count
from pathlib import Path

from pwd_data.files import safe_name
from pwd_data.windows import Window

# These say nothing about a source. And Ultralytics finds labels by replacing the last "images" in a path.
_LAYOUT_FOLDERS = frozenset({"images", "image", "img", "jpegimages", "train", "val", "valid", "validation", "test"})
_RESERVED = frozenset({"images", "mosaics"})


class Namer:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        rows = db.execute("SELECT DISTINCT folder, kind FROM scenes").fetchall()
        self._folders = {folder.casefold() for folder, _ in rows} | _RESERVED
        self._shared = {folder.casefold(): folder for folder, kind in rows if kind == "whole"}
        self._of_place: dict[tuple[str, ...], str] = {}

    @cached_property
    def _files(self) -> set[str]:
        return {file.casefold() for (file,) in self._db.execute("SELECT file FROM images")}

    def scene_folder(self, source: Path) -> str:
        """A folder of its own for a scene's tiles."""
        folder = next(name for name in _variants(source.stem) if name.casefold() not in self._folders)
        self._folders.add(folder.casefold())
        return folder

    def whole_file(self, source: Path) -> str:
        """`folder/name.jpg` for an uncut image. Images from one place share a folder."""
        parents = source.parts[1:-1]
        folder = self._of_place.get(parents) or self._of_place.setdefault(parents, self._shared_folder(parents))
        files = (f"{folder}/{name}.jpg" for name in _variants(source.stem))
        file = next(file for file in files if file.casefold() not in self._files)
        self._files.add(file.casefold())
        return file

    def _shared_folder(self, parents: tuple[str, ...]) -> str:
        place = next((name for name in reversed(parents) if name.casefold() not in _LAYOUT_FOLDERS), "")
        folder = next(n for n in _variants(place) if n.casefold() in self._shared or n.casefold() not in self._folders)
        self._folders.add(folder.casefold())
        return self._shared.setdefault(folder.casefold(), folder)


def tile_file(folder: str, window: Window, is_regular: bool) -> str:
    """A smaller tile may start where a regular one does."""
    side = "" if is_regular else f"_w{window.width}"
    return f"{folder}/{folder}_x{window.x:05}_y{window.y:05}{side}.jpg"


def _variants(name: str) -> Iterator[str]:
    name = safe_name(name)
    yield name
    yield from (f"{name}-{number}" for number in count(2))
