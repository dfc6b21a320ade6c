"""Recognising a source that an earlier command added."""

import hashlib
import sqlite3
from pathlib import Path
from typing import NamedTuple

from pwd_data.annotation.beside import saved_files
from pwd_data.dataset import Dataset, Sample

_MOST_COPIES_TRIED = 8


class Earlier(NamedTuple):
    id: int
    source: str
    kind: str
    folder: str
    platform: str
    label_file: str | None
    pixels_version: str
    labels_version: str | None  # None if the command that added it was cut short

    def files(self, db: sqlite3.Connection) -> list[str]:
        return [file for (file,) in db.execute("SELECT file FROM images WHERE scene_id = ?", (self.id,))]

    def worked_on(self, dataset: Dataset) -> list[Sample]:
        """Its images that a person has labelled, whether or not that has been taken in yet."""
        rows = dataset.db.execute(
            "SELECT i.file, image_id FROM images i LEFT JOIN drawings ON image_id = i.id WHERE scene_id = ?", (self.id,)
        )
        images = {dataset.root / "images" / file: is_drawn for file, is_drawn in rows}
        # Listing the shared folder for each uncut image would take quadratic time.
        saved = saved_files(images) if self.kind == "tiled" else {}
        worked = {path for path, is_drawn in images.items() if is_drawn or path in saved}
        return [sample for sample in dataset.scene_samples(self.id) if sample.path in worked] if worked else []


def find_earlier(db: sqlite3.Connection, path: Path, digest: str) -> Earlier | None:
    """By path, or else by content if the file has moved: otherwise a moved survey would be added twice."""
    select = f"SELECT {', '.join(Earlier._fields)} FROM scenes WHERE"
    if row := db.execute(f"{select} source = ?", (str(path),)).fetchone():
        return Earlier(*row)
    for row in db.execute(f"{select} digest = ? LIMIT {_MOST_COPIES_TRIED}", (digest,)).fetchall():
        if not Path(row[1]).exists():
            db.execute("UPDATE scenes SET source = ? WHERE id = ?", (str(path), row[0]))
            return Earlier(*row)
    return None


def version_of(*parts: object) -> str:
    """A short text that changes when any of these plain values does."""
    return hashlib.sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:32]
