"""The store's file: making it, locking it, and telling it from a newer one, a damaged one or another program's."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from pwd_data.errors import InputError
from pwd_data.files import STORE_NAME

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"PWDd")
_BUSY_SECONDS = 600
_CACHE_KIB = 65_536
_LOCK_NAME = ".lock"

log = logging.getLogger(__name__)


def prepare_folder(root: Path, create: bool) -> None:
    """Make sure that `root` is a dataset, or with `create` that it can become one."""
    if _has_store(root):
        return
    if not create:
        raise _no_dataset(root)
    # The views would overwrite a user's own data.yaml or labels/.
    is_taken = root.is_file() or any(not entry.name.startswith((".", STORE_NAME)) for entry in root.glob("*"))
    if is_taken and not _has_store(root):  # which another command may have just made
        raise InputError(root, "it holds other files and is not a dataset", "Name a new folder with --dataset.")
    root.mkdir(parents=True, exist_ok=True)


@contextmanager
def connect(root: Path, create: bool = False) -> Iterator[sqlite3.Connection]:
    path = root / STORE_NAME
    try:
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS)) as db:
            _check_format(db, path, create)
            db.executescript(f"PRAGMA foreign_keys = ON; PRAGMA cache_size = -{_CACHE_KIB};")
            yield db
    except sqlite3.DatabaseError as error:
        if type(error) is not sqlite3.DatabaseError:  # a full disk, say, and not damage
            raise
        raise InputError(path, f"the store cannot be read ({error})", "Restore it, or build a new dataset.") from error


@contextmanager
def locked(root: Path, wait: bool = True) -> Iterator[None]:
    """Be the only command that changes the dataset. Without `wait`, raises TimeoutError if another one does."""
    from filelock import FileLock

    lock = FileLock(root / _LOCK_NAME)
    try:
        lock.acquire(timeout=0)
    except TimeoutError:
        if not wait:
            raise
        log.info("Waiting for another command that is changing %s.", root)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _check_format(db: sqlite3.Connection, path: Path, create: bool) -> None:
    if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
        if not create:
            raise _no_dataset(path.parent)
        schema = files(__package__).joinpath("schema.sql").read_text(encoding="utf-8")
        marks = f"PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};"
        db.executescript(f"BEGIN; {schema} {marks} COMMIT;")
    if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
        raise InputError(path, "it is another program's database", "Name a new folder with --dataset.")
    (version,) = db.execute("PRAGMA user_version").fetchone()
    if version > FORMAT_VERSION:
        cause = f"it has format {version}, and this release reads up to {FORMAT_VERSION}"
        raise InputError(path, cause, "Upgrade the toolkit.")


def _has_store(root: Path) -> bool:
    return (root / STORE_NAME).is_file() and (root / STORE_NAME).stat().st_size > 0


def _no_dataset(root: Path) -> InputError:
    remedy = "Make one with `pwd-data tile` or `pwd-data convert`, or name it with --dataset."
    return InputError(root, "there is no dataset here", remedy)
