"""Groups that the user states through file names, for tiles that were cut elsewhere."""

import logging
import re
from pathlib import PurePath

from pwd_data.dataset import Dataset
from pwd_data.errors import UsageError

log = logging.getLogger(__name__)


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise UsageError(f"--group-by {pattern!r} is not a regular expression: {error}.") from error


def group_scenes(dataset: Dataset, pattern: str | None, must_match: bool = False) -> None:
    """Record each scene's group. None means the pattern that the dataset remembers, and "" means no groups."""
    if pattern is None and not dataset.setting("group_by"):
        return
    text = dataset.setting("group_by") if pattern is None else pattern
    compiled = compile_pattern(text)
    rows = dataset.db.execute("SELECT id, source, ground FROM scenes WHERE kind != 'mosaic'").fetchall()
    groups = [_group(compiled, PurePath(source)) if text else None for _, source, _ in rows]
    unmatched = [PurePath(source).name for (_, source, _), group in zip(rows, groups, strict=True) if group is None]
    if text and unmatched:
        message = f"--group-by '{text}' does not match {len(unmatched)} of {len(rows)} names, such as {unmatched[0]}."
        if must_match and len(unmatched) == len(rows):
            raise UsageError(message)
        log.warning("%s Those are split by position or in runs.", message)
    dataset.remember("group_by", text)
    changes = [(group, key) for (key, _, old), group in zip(rows, groups, strict=True) if group != old]
    dataset.db.executemany("UPDATE scenes SET ground = ? WHERE id = ?", changes)


def _group(pattern: re.Pattern[str], source: PurePath) -> str | None:
    match = pattern.search(source.name) or pattern.search(source.as_posix())
    if match is None:
        return None
    return "/".join(part for part in match.groups() if part) or match[0] or None
