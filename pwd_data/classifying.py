"""Showing and changing what each label means. Source labels are never altered, so every change can be undone."""

import logging
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from pwd_data.counting import count, warn_of_gaps
from pwd_data.dataset import Dataset
from pwd_data.dataset.names import number_classes
from pwd_data.errors import UsageError
from pwd_data.stages import STAGES, is_background, name_key, stage_of, tidy_name

_LAST_CHANGE = "last_classes"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Meaning:
    label: str
    class_name: str | None  # None for background
    class_id: int | None
    stage: str | None
    background: bool
    labels: int


@dataclass(frozen=True)
class ClassesResult:
    class_names: list[str]
    meanings: list[Meaning]
    changed: list[str]  # labels whose meaning this call changed


def classes(
    dataset: Path | str = "dataset",
    *,
    rename: Mapping[str, str] | None = None,
    stage: Mapping[str, str | None] | None = None,
    background: Sequence[str] = (),
    target: Sequence[str] = (),
    reset: Sequence[str] = (),
) -> ClassesResult:
    """What each label means, after any changes. Name a label, or a class to mean all of its labels.

    Args:
        dataset: The dataset folder.
        rename: The class to put each label in. Labels given one class are merged and keep their own stages.
        stage: The stage of each label; None or "none" for no stage.
        background: Labels that are not targets. Their pictures stay, as negatives.
        target: Labels that are targets after all.
        reset: Labels to give the meaning that they had when first read.
    """
    if not (rename or stage or background or target or reset):
        with Dataset.open(dataset) as store:
            return ClassesResult(store.class_names(), _meanings(store.db), [])
    with Dataset.edit(dataset) as store:
        db, before = store.db, _meanings(store.db)
        # After a class was renamed or two were swapped, the same words would fail or undo it.
        request = [dict(rename or {}), dict(stage or {}), list(background), list(target), list(reset)]
        if store.setting(_LAST_CHANGE) == [request, _outcome(before)]:
            return ClassesResult(store.class_names(), before, [])
        # Names mean what they meant before this call, so that A=B with B=A is a swap; new class names come second.
        moves = [(_rows(db, old), new) for old, new in (rename or {}).items()]
        for name_id, label in (row for name in reset for row in _rows(db, name)):
            _set(db, name_id, class_name=label, stage=stage_of(label), background=is_background(label))
        for rows, new in moves:
            _rename(db, rows, tidy_name(new))
        for name, value in (stage or {}).items():
            for name_id, _ in _rows(db, name):
                _set(db, name_id, stage=_stage(value))
        for names, flag in ((background, True), (target, False)):
            for name_id, _ in (row for name in names for row in _rows(db, name)):
                _set(db, name_id, background=flag)
        number_classes(db)
        after = _meanings(db)
        store.remember(_LAST_CHANGE, [request, _outcome(after)])
        _after_change(store, list(zip(before, after, strict=True)))
        changed = [
            new.label
            for old, new in zip(before, after, strict=True)
            if (old.class_name, old.stage) != (new.class_name, new.stage)
        ]
        return ClassesResult(store.class_names(), after, changed)


def _meanings(db: sqlite3.Connection) -> list[Meaning]:
    uses = dict(
        db.execute("SELECT name_id, count(*) FROM labels WHERE id NOT IN (SELECT label_id FROM copies) GROUP BY 1")
    )
    rows = db.execute("SELECT id, label, class_name, class_id, stage, background FROM names ORDER BY id")
    return [
        Meaning(label, None if background else name, class_id, stage, bool(background), uses.get(key, 0))
        for key, label, name, class_id, stage, background in rows
    ]


def _outcome(meanings: list[Meaning]) -> list[list[str | None]]:
    return [[meaning.label, meaning.class_name, meaning.stage] for meaning in meanings]


def _rows(db: sqlite3.Connection, name: str) -> list[tuple[int, str]]:
    """The id and spelling of the label called `name`, or else of all labels in the class called so."""
    rows = db.execute("SELECT id, label, class_name FROM names ORDER BY id").fetchall()
    for column in (1, 2):
        if found := [row[:2] for row in rows if name_key(row[column]) == name_key(name)]:
            return found
    raise UsageError(f'There is no label "{name}". The labels are: {", ".join(row[1] for row in rows) or "none yet"}.')


def _set(db: sqlite3.Connection, name_id: int, **values: object) -> None:
    db.execute(
        f"UPDATE names SET {', '.join(f'{key} = ?' for key in values)} WHERE id = ?", (*values.values(), name_id)
    )


def _rename(db: sqlite3.Connection, rows: list[tuple[int, str]], new: str) -> None:
    if not new:
        raise UsageError("--rename needs a class name after the =, as in --rename sicktree=pwd.")
    known = db.execute("SELECT stage, background FROM names WHERE key = ?", (name_key(new),)).fetchone()
    implied_stage, background = known or (stage_of(new), is_background(new))
    for name_id, label in rows:
        (own_stage,) = db.execute("SELECT stage FROM names WHERE id = ?", (name_id,)).fetchone()
        if name_key(new) == name_key(label):  # back to its own class, without a stage that another lent it
            _set(db, name_id, class_name=new, stage=stage_of(label), background=is_background(label))
        else:
            _set(db, name_id, class_name=new, stage=own_stage or implied_stage, background=background)


def _stage(value: str | None) -> str | None:
    if value is None or name_key(value) in ("", "none", "unknown"):
        return None
    if stage := stage_of(value):
        return stage
    raise UsageError(f'The stage must be {", ".join(STAGES)} or none, not "{value}".')


def _after_change(dataset: Dataset, pairs: list[tuple[Meaning, Meaning]]) -> None:
    """Drop the text that described the old meaning, and say what else follows."""
    db = dataset.db
    for old, new in pairs:
        if (old.stage, old.background) != (new.stage, new.background):
            its_labels = "SELECT l.id FROM labels l JOIN names n ON n.id = l.name_id WHERE n.label = ?"
            db.execute(
                f"UPDATE labels SET text_id = NULL, estimated_stage = NULL WHERE id IN ({its_labels})", (new.label,)
            )
            its_images = f"SELECT image_id FROM boxes WHERE label_id IN ({its_labels})"
            db.execute(f"UPDATE images SET caption = NULL WHERE id IN ({its_images})", (new.label,))
    if any(old.class_name == new.class_name and old.class_id != new.class_id for old, new in pairs):
        log.info("Class ids were renumbered, since YOLO allows no gaps.")
    if any(old.background != new.background for old, new in pairs):
        warn_of_gaps(dataset, count(dataset))
