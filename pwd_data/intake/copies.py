"""Passing over a source that only repeats another, as backups and second downloads do."""

import filecmp
import logging
import sqlite3
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import orjson

from pwd_data.intake.earlier import Version
from pwd_data.intake.planning import Plan

COPY = "on a copy of another source"

log = logging.getLogger(__name__)


def find_copies(db: sqlite3.Connection, plans: Sequence[Plan]) -> dict[str, str]:
    """The original of each new source that has its bytes and place, and its labels and given split or no labels."""
    alike = defaultdict(list)
    for plan in plans:
        alike[plan.entry.digest].append(plan)
    stored = defaultdict(list)
    query = "SELECT digest, source, labels_version FROM scenes WHERE digest IN (SELECT value FROM json_each(?))"
    for digest, source, version in db.execute(query, (orjson.dumps(list(alike)).decode(),)):
        stored[digest].append((source, version))
    originals: dict[str, str] = {}
    for digest, group in alike.items():
        if len(group) > 1 or (digest in stored and not group[0].earlier):
            originals |= _copies_among(group, stored[digest])
    if originals:
        example = next(iter(originals.items()))
        log.info("Copies of other sources, passed over: %d, such as %s, a copy of %s.", len(originals), *example)
    return originals


def _copies_among(group: list[Plan], stored: list[tuple[str, str | None]]) -> dict[str, str]:
    known: dict[tuple[str, str | None], str] = {}  # by place and labels; None stands for any labels

    def keep(source: str, version: Version) -> None:
        known.setdefault((version.place, version.labels), source)
        known.setdefault((version.place, None), source)

    given = {plan.entry.source for plan in group}
    for source, version in stored:
        if version and source not in given:
            keep(source, Version(*version.split()))
    originals = {}
    # Of "a.tif" and "a - Copy.tif" or "backup/a.tif", the first is meant.
    for plan in sorted(group, key=lambda each: (not each.earlier, not each.annotation, len(each.entry.source))):
        place, labels, _ = plan.version
        original = None if plan.earlier else known.get((place, labels if plan.annotation else None))
        if original and _same_bytes(original, plan.entry.source):
            originals[plan.entry.source] = original
        else:
            keep(plan.entry.source, plan.version)
    return originals


def _same_bytes(first: str, second: str) -> bool:
    """The digest of a large file is only of a sample."""
    with suppress(OSError):
        return filecmp.cmp(first, second, shallow=False)
    return False
