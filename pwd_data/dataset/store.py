"""Opening the store, for reading or as its one writer."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import orjson

from pwd_data.dataset.records import SPLITS, Sample, SceneRecord, read_samples, read_scenes
from pwd_data.errors import InputError, UsageError
from pwd_data.files import STORE_NAME

FORMAT_VERSION = 1
_LOCK_NAME = ".lock"
_BUSY_SECONDS = 600

log = logging.getLogger(__name__)


class Dataset:
    """An open dataset folder. Get one from `Dataset.open` or `Dataset.edit`."""

    def __init__(self, root: Path, db: sqlite3.Connection) -> None:
        self.root, self.db = root, db

    @classmethod
    @contextmanager
    def open(cls, root: Path | str = "dataset") -> Iterator["Dataset"]:
        """Open a dataset for reading."""
        root = Path(root).resolve()
        with closing(_connect(root, create=False)) as db:
            db.execute("PRAGMA query_only = ON")
            yield cls(root, db)

    @classmethod
    @contextmanager
    def edit(cls, root: Path | str = "dataset", create: bool = False) -> Iterator["Dataset"]:
        """Open a dataset as its only writer. Leaving the block commits and brings the views up to date.

        An exception undoes whatever was not committed yet.
        """
        from filelock import FileLock, Timeout

        from pwd_data.dataset.views import write_views
        from pwd_data.dataset.writing import drop_stale_mosaics, sweep_files

        root = Path(root).resolve()
        if not (root / STORE_NAME).exists():
            _prepare_folder(root, create)
        lock = FileLock(root / _LOCK_NAME)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            log.info("Waiting for another command that is changing %s.", root)
            lock.acquire()
        try:
            with closing(_connect(root, create)) as db:
                dataset = cls(root, db)
                yield dataset
                drop_stale_mosaics(dataset)
                db.commit()
                write_views(dataset)
                sweep_files(dataset)
                db.commit()
        finally:
            lock.release()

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
        self.db.execute("REPLACE INTO settings VALUES (?, ?)", (key, orjson.dumps(value).decode()))


def _no_dataset(root: Path) -> InputError:
    remedy = "Make one with `pwd-data tile` or `pwd-data convert`, or name it with --dataset."
    return InputError(root, "there is no dataset here", remedy)


def _prepare_folder(root: Path, create: bool) -> None:
    if not create:
        raise _no_dataset(root)
    # The views would overwrite a user's own data.yaml or labels/.
    if root.is_file() or (root.exists() and any(not entry.name.startswith(".") for entry in root.iterdir())):
        if (root / STORE_NAME).exists():  # another command has just made it
            return
        raise InputError(root, "it holds other files and is not a dataset", "Name a new folder with --dataset.")
    root.mkdir(parents=True, exist_ok=True)


def _connect(root: Path, create: bool) -> sqlite3.Connection:
    path = root / STORE_NAME
    if not create and not path.exists():
        raise _no_dataset(root)
    db = sqlite3.connect(path, timeout=_BUSY_SECONDS)
    try:
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version == 0 and create:
            schema = files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
            db.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")
        elif version == 0:
            raise _no_dataset(root)
        elif version > FORMAT_VERSION:
            cause = f"it has format {version}, and this release reads up to {FORMAT_VERSION}"
            raise InputError(path, cause, "Upgrade the toolkit.")
        db.execute("PRAGMA foreign_keys = ON")
    except sqlite3.DatabaseError as error:
        db.close()
        raise InputError(path, f"the store cannot be read ({error})", "Restore it, or build a new dataset.") from error
    except InputError:
        db.close()
        raise
    return db
