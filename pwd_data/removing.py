"""Taking scenes out of a dataset."""

import os
import sys
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pwd_data.annotation.beside import saved_files
from pwd_data.annotation.chips import remove_list
from pwd_data.counting import Stats, count, warn_of_gaps
from pwd_data.dataset import Dataset
from pwd_data.dataset.writing import drop_stale_mosaics
from pwd_data.errors import InputError
from pwd_data.files import as_paths

_LAST_REMOVED = "last_removed"


@dataclass(frozen=True)
class RemoveResult:
    sources: list[str]
    stats: Stats


def remove(sources: Sequence[Path | str] | Path | str, dataset: Path | str = "dataset") -> RemoveResult:
    """Take scenes out of the dataset, with their tiles and labels. The sources themselves are not touched.

    `sources` are the paths that the scenes were added from, or folders above them; they need not exist any more.
    Naming a crew's list withdraws its verdicts.
    A scene with images that a person has labelled is refused, since their files would lose their meaning.
    """
    paths = as_paths(sources)
    with Dataset.edit(dataset) as store:
        lists = [path for path in paths if remove_list(store, path)]
        chosen = _scenes_from(store, [path for path in paths if path not in lists])
        store.remember(_LAST_REMOVED, [path.resolve().as_uri() for path in paths])
        rows = store.db.execute("SELECT file, scene_id FROM images")
        owners = {store.root / "images" / file: chosen[key] for file, key in rows if key in chosen}
        for image, saved in saved_files(owners).items():
            cause = f"people have labelled its images, as in {saved[0]}"
            raise InputError(owners[image], cause, "Move those label files elsewhere first.")
        store.db.executemany("DELETE FROM scenes WHERE id = ?", zip(chosen, strict=True))
        drop_stale_mosaics(store)
        stats = count(store)
        warn_of_gaps(store, stats)
    return RemoveResult([*chosen.values(), *map(str, lists)], stats)


def _scenes_from(store: Dataset, paths: list[Path]) -> dict[int, str]:
    """Sources by scene id. A path that has none is a slip, unless the last `remove` took them."""
    scenes = store.db.execute("SELECT id, source FROM scenes WHERE kind != 'mosaic'")
    ordered = sorted((_prefix(source), key, source) for key, source in scenes)
    chosen: dict[int, str] = {}
    repeated = set(store.setting(_LAST_REMOVED, ()))
    for path in paths:
        found = []
        for prefix in map(_prefix, (path.absolute(), path.resolve())):
            found += ordered[bisect_left(ordered, (prefix,)) : bisect_left(ordered, (prefix + chr(sys.maxunicode),))]
        if not found and path.resolve().as_uri() not in repeated:
            raise InputError(path, "no scene was added from here", "Give the path as the COCO files' `source` has it.")
        chosen |= {key: source for _, key, source in found}
    return chosen


def _prefix(path: Path | str) -> str:
    """What everything at or under `path` starts with."""
    return os.path.normcase(path).rstrip(os.sep) + os.sep
