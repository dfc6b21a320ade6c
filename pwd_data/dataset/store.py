"""Opening the store, for reading or as its one writer."""

import logging
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import orjson

from pwd_data.dataset import cache
from pwd_data.dataset.connecting import connect, locked, prepare_folder
from pwd_data.dataset.records import SPLITS, Sample, SceneRecord, read_samples, read_scenes
from pwd_data.errors import PwdError, UsageError

SCRATCH = ".scratch"  # where `tile` and `convert` work; it goes when one of them finishes
_SAVE_SECONDS = 2.0  # a killed command loses no more finished work than this

log = logging.getLogger(__name__)


class Dataset:
    """An open dataset folder. Get one from `Dataset.open` or `Dataset.edit`."""

    def __init__(self, root: Path, db: sqlite3.Connection, is_writer: bool) -> None:
        self.root, self.db, self.is_writer = root, db, is_writer
        self._saved = time.monotonic()

    @classmethod
    @contextmanager
    def open(cls, root: Path | str = "dataset") -> Iterator["Dataset"]:
        """Open a dataset for reading. Views that a killed command left behind are brought up to date first."""
        root = Path(root).resolve()
        prepare_folder(root, create=False)
        with connect(root) as db:
            if _views_lag(db):
                try:
                    with locked(root, wait=False):
                        cls(root, db, True)._finish()
                except TimeoutError:
                    pass  # that command is still at work
                except (OSError, sqlite3.OperationalError) as error:
                    db.rollback()
                    log.warning("The YOLO and COCO files in %s are out of date and cannot be written: %s", root, error)
            db.execute("PRAGMA query_only = ON")
            yield cls(root, db, False)

    @classmethod
    @contextmanager
    def edit(cls, root: Path | str = "dataset", create: bool = False) -> Iterator["Dataset"]:
        """Open a dataset as its only writer. Leaving the block commits and brings the views up to date.

        An exception undoes whatever was not committed yet.
        """
        root = Path(root).resolve()
        prepare_folder(root, create)
        with locked(root), connect(root, create) as db:
            dataset = cls(root, db, True)
            try:
                yield dataset
            except PwdError:
                db.rollback()
                if _views_lag(db):
                    dataset._finish()
                raise
            dataset._finish()

    def _finish(self) -> None:
        from pwd_data.dataset.sweeping import sweep_files
        from pwd_data.dataset.views import write_views
        from pwd_data.dataset.writing import drop_stale_mosaics

        drop_stale_mosaics(self)
        self.db.commit()
        write_views(self)
        sweep_files(self)
        self.db.commit()

    def save_progress(self) -> None:
        """Commit, unless that was done a moment ago. Long commands call it after each finished piece of work."""
        if time.monotonic() - self._saved >= _SAVE_SECONDS:
            self.db.commit()
            self._saved = time.monotonic()

    @contextmanager
    def unchanging(self) -> Iterator[None]:
        """The queries in the block see one state of the store. Other commands' commits wait, so keep it short."""
        if self.is_writer or self.db.in_transaction:
            yield
            return
        self.db.execute("BEGIN")
        try:
            yield
        finally:
            self.db.rollback()

    def warn_if_unfinished(self) -> None:
        """For the commands whose result would otherwise pass for that of the whole survey."""
        if self.is_unfinished:
            log.warning("A `tile` or `convert` on %s has not finished. If it was stopped, run it again.", self.root)

    @property
    def is_unfinished(self) -> bool:
        return (self.root / SCRATCH).exists()

    def class_names(self) -> list[str]:
        """Class names by id."""
        rows = self.db.execute(
            "SELECT class_name, min(id) FROM names WHERE class_id IS NOT NULL GROUP BY class_id ORDER BY class_id"
        )
        return [name for name, _ in rows]

    def scenes(self) -> list[SceneRecord]:
        return read_scenes(self.db)

    def samples(self, split: str | None = None) -> list[Sample]:
        """The images that the views list, of one split or of all three."""
        return list(self.iter_samples(split))

    def iter_samples(self, split: str | None = None) -> Iterator[Sample]:
        """As `samples`, one at a time."""
        if split is not None and split not in SPLITS:
            raise UsageError(f"The split must be one of {', '.join(SPLITS)}, not {split!r}.")
        return read_samples(self.db, self.root, "i.checked AND i.split IN (?, ?, ?)", [split] * 3 if split else SPLITS)

    def all_samples(self) -> Iterator[Sample]:
        """Every image, also those that are unchecked or between two splits."""
        return read_samples(self.db, self.root, "1", ())

    def scene_samples(self, scene_id: int) -> list[Sample]:
        """Every image of one scene."""
        return list(read_samples(self.db, self.root, "i.scene_id = ?", (scene_id,)))

    def setting(self, key: str, default: Any = None) -> Any:
        row = self.db.execute("SELECT value FROM settings WHERE key = ?", (key,)).fetchone()
        return orjson.loads(row[0]) if row else default

    def remember(self, key: str, value: object) -> None:
        text = orjson.dumps(value).decode()
        if self.db.execute("SELECT value FROM settings WHERE key = ?", (key,)).fetchone() != (text,):
            self.db.execute("REPLACE INTO settings VALUES (?, ?)", (key, text))


def _views_lag(db: sqlite3.Connection) -> bool:
    """Whether a change was committed that the folder's files do not show yet."""
    if db.execute("SELECT 1 FROM discarded LIMIT 1").fetchall():
        return True
    return any(cache.recall(db, kind, block) is None for kind in ("yolo", "coco") for block in cache.blocks(db))
