"""The table of label names and the classes that they map to."""

import logging
import sqlite3
from collections.abc import Callable, Iterable

from pwd_data.stages import REJECTED, is_background, name_key, stage_of, tidy_name

log = logging.getLogger(__name__)


def name_ids(db: sqlite3.Connection, names: Iterable[str]) -> dict[str, int]:
    """The row of each name. New ones are added in the order given, with what their wording suggests."""
    ids = {}
    for name in dict.fromkeys(names):
        row = db.execute("SELECT id FROM names WHERE key = ?", (name_key(name),)).fetchone()
        ids[name] = row[0] if row else _add(db, tidy_name(name))
    return ids


def _add(db: sqlite3.Connection, label: str) -> int:
    stage, background = stage_of(label), is_background(label)
    rows = db.execute("SELECT class_name, class_id FROM names WHERE NOT background")
    classes = {name_key(name): class_id for name, class_id in rows}
    class_id = None if background else classes.get(name_key(label), len(classes))
    db.execute(
        "INSERT INTO names (key, label, class_name, stage, background, class_id) VALUES (?, ?, ?, ?, ?, ?)",
        (name_key(label), label, label, stage, background, class_id),
    )
    (name_id,) = db.execute("SELECT last_insert_rowid()").fetchone()
    if background and label != REJECTED:
        log.info('Assumed that "%s" is not a target; `pwd-data classes --target` undoes that.', label)
    elif stage and stage != name_key(label):
        log.info('Assumed that "%s" is the %s stage; `pwd-data classes --stage` changes that.', label, stage)
    return name_id


def background_test(db: sqlite3.Connection) -> Callable[[str], bool]:
    """Tells whether a name marks no target: as the dataset has it, or as a new name will be taken."""
    known = dict(db.execute("SELECT key, background FROM names"))
    return lambda name: bool(known.get(name_key(name), is_background(name)))


def number_classes(db: sqlite3.Connection) -> None:
    """Number classes in order of first appearance, so that new ones always come last."""
    numbers: dict[str, int] = {}
    rows = db.execute("SELECT id, class_name, background, class_id FROM names ORDER BY id").fetchall()
    for name_id, class_name, background, old in rows:
        class_id = None if background else numbers.setdefault(name_key(class_name), len(numbers))
        if class_id != old:
            db.execute("UPDATE names SET class_id = ? WHERE id = ?", (class_id, name_id))
