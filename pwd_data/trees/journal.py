"""The finished pieces of a survey, on disk: a job that was stopped goes on from them, and pictures need no memory."""

import hashlib
import io
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from pwd_data.errors import InputError
from pwd_data.trees.pieces import Piece, Scanned

# One command at a time uses the file, so its log needs no shared memory, which network folders lack.
_SETUP = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS pieces (key TEXT PRIMARY KEY, first_picture INTEGER, arrays BLOB);
CREATE TABLE IF NOT EXISTS pictures (id INTEGER PRIMARY KEY, jpeg BLOB);
"""


class Journal:
    """`detector` is any text that changes when the detector's results would. Without a path, nothing lasts."""

    def __init__(self, path: Path | None = None, detector: str = "") -> None:
        self._path, self._detector = path, detector
        self._db = sqlite3.connect(path or "")
        with self._writing():
            self._db.executescript(_SETUP)
            if self._db.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("its check failed")
            self._is_empty = not self._db.execute("SELECT 1 FROM pieces").fetchone()

    def close(self) -> None:
        self._db.close()
        if self._path and self._is_empty:
            self._path.unlink()

    def key(self, piece: Piece, stamp: str) -> str:
        """Everything that a piece's result depends on. `stamp` stands for the content of the scene's files."""
        scene, *rest = piece
        facts = self._detector, stamp, scene.rendering, scene.frame.orientation, scene.width, scene.height, rest
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def __contains__(self, key: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM pieces WHERE key = ?", [key]).fetchone())

    def put(self, key: str, scanned: Scanned, pictures: list[bytes]) -> None:
        arrays = io.BytesIO()
        np.savez(arrays, *(np.frombuffer(each, np.uint8) if isinstance(each, bytes) else each for each in scanned))
        with self._writing(), self._db:
            (first,) = self._db.execute("SELECT coalesce(max(id) + 1, 0) FROM pictures").fetchone()
            self._db.executemany("INSERT INTO pictures VALUES (?, ?)", enumerate(pictures, first))
            self._db.execute("INSERT INTO pieces VALUES (?, ?, ?)", [key, first, arrays.getvalue()])
        self._is_empty = False

    def get(self, key: str) -> tuple[Scanned, np.ndarray]:
        """A piece, and the number of each box's picture."""
        first, blob = self._db.execute("SELECT first_picture, arrays FROM pieces WHERE key = ?", [key]).fetchone()
        kinds, arrays = Scanned.__annotations__.values(), np.load(io.BytesIO(blob)).values()
        scanned = Scanned._make(
            each.tobytes() if kind is bytes else each for kind, each in zip(kinds, arrays, strict=True)
        )
        return scanned, first + np.arange(len(scanned.boxes))

    def picture(self, number: int) -> bytes:
        jpeg: bytes = self._db.execute("SELECT jpeg FROM pictures WHERE id = ?", [number]).fetchone()[0]
        return jpeg

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            self._db.close()
            path = self._path or "The temporary folder"
            if isinstance(error, sqlite3.OperationalError):
                remedy = "Check the free disk space, then run the command again: it goes on from here."
                raise InputError(path, f"finished work cannot be kept ({error})", remedy) from error
            cause = f"this record of finished work is damaged ({error})"
            raise InputError(path, cause, "Delete its folder to start over.") from error
