"""Recognising a source that an earlier command added."""

import hashlib
import sqlite3
from pathlib import Path
from typing import NamedTuple

import numpy as np
import orjson

from pwd_data.annotation.beside import saved_files
from pwd_data.dataset import Dataset, Sample
from pwd_data.intake.options import Settings

_MOST_COPIES_TRIED = 8


class Version(NamedTuple):
    """All but a scene's pixels, as the store's `labels_version` holds it, with spaces between."""

    place: str = ""  # and the split that it was given
    labels: str = ""
    images: str = ""


class Earlier(NamedTuple):
    id: int
    source: str
    kind: str
    folder: str
    platform: str
    place: str | None
    given_split: str | None
    label_file: str | None
    digest: str
    pixels_version: str
    labels_version: str | None  # None if the command that added it was cut short
    options: str | None

    @property
    def settings(self) -> Settings:
        return Settings.from_json(self.options)

    def files(self, db: sqlite3.Connection) -> list[str]:
        return [file for (file,) in db.execute("SELECT file FROM images WHERE scene_id = ?", (self.id,))]

    def saved_files(self, dataset: Dataset) -> list[Path]:
        """The label files that people saved beside its images."""
        saved = saved_files(dataset.root / "images" / file for file in self.files(dataset.db))
        return [file for files in saved.values() for file in files]

    def worked_on(self, dataset: Dataset) -> list[Sample]:
        """Its images that a person has labelled, whether or not that has been taken in yet."""
        drawn = dataset.db.execute(
            "SELECT i.file FROM images i JOIN drawings ON image_id = i.id WHERE scene_id = ?", (self.id,)
        )
        worked = {dataset.root / "images" / file for (file,) in drawn}
        if self.kind == "tiled":  # listing the shared folder for each uncut image would take quadratic time
            worked |= {file.with_suffix(".jpg") for file in self.saved_files(dataset)}
        return [sample for sample in dataset.scene_samples(self.id) if sample.path in worked] if worked else []


_SELECT = f"SELECT {', '.join(Earlier._fields)} FROM scenes WHERE"


def find_earlier(db: sqlite3.Connection, path: Path, digest: str) -> Earlier | None:
    """By path, or else by content if the file has moved: otherwise a moved survey would be added twice."""
    if row := db.execute(f"{_SELECT} source = ?", (str(path),)).fetchone():
        return Earlier(*row)
    for row in db.execute(f"{_SELECT} digest = ? LIMIT {_MOST_COPIES_TRIED}", (digest,)).fetchall():
        if not Path(row[1]).exists():
            db.execute("UPDATE scenes SET source = ? WHERE id = ?", (str(path), row[0]))
            return Earlier(*row)
    return None


def version_of(*parts: object) -> str:
    """A short text that changes when any of these plain values does."""
    return hashlib.sha256(orjson.dumps(parts, _plain, orjson.OPT_SERIALIZE_NUMPY)).hexdigest()[:32]


def _plain(value: object) -> object:
    return tuple(value) if isinstance(value, tuple | np.ndarray) else repr(value)
