"""An image's caption: where it was seen from, its crowns by stage, and the text of the largest."""

import zlib

import numpy as np

from pwd_data.boxes import areas
from pwd_data.dataset import Dataset
from pwd_data.dataset.arrays import Tables
from pwd_data.describing.templates import Templates
from pwd_data.stages import STAGES

_SETTING = "text"
_KINDS = [(stage, estimated) for stage in (*STAGES, None) for estimated in (False, True)]


def write_captions(store: Dataset, wording: Templates, seed: int) -> int:
    """Caption every checked image whose crowns all have a text, and return how many that is.

    An unchecked image gets none: nobody knows that it is empty.
    """
    store.remember(_SETTING, {"seed": seed, "wordings": wording.wordings})
    tables, texts = Tables(store), dict(store.db.execute("SELECT id, text FROM texts"))
    crowns, owners, size = (
        tables.boxes[tables.box_is_target],
        tables.box_image[tables.box_is_target],
        len(tables.images),
    )
    kinds = owners * len(_KINDS) + 2 * crowns["stage"] + crowns["estimated"]
    numbers = np.bincount(kinds, minlength=size * len(_KINDS)).reshape(size, len(_KINDS))
    crown_areas, greatest, quoted = areas(crowns["box"]), np.zeros(size), np.zeros(size, np.int32)
    np.maximum.at(greatest, owners, crown_areas)
    is_largest = crown_areas == greatest[owners]
    with_crowns, firsts = np.unique(owners[is_largest], return_index=True)
    quoted[with_crowns] = crowns["text"][is_largest][firsts]
    is_ready = tables.images["checked"] & (np.bincount(owners[crowns["text"] == 0], minlength=size) == 0)

    changes = []
    rows = store.db.execute("SELECT id, x, y, caption FROM images ORDER BY id")
    columns = (is_ready, tables.images["platform"], numbers, greatest, quoted)
    for (key, x, y, old), ready, platform, found, area, text in zip(rows, *(c.tolist() for c in columns), strict=True):
        counts = [(*kind, number) for kind, number in zip(_KINDS, found, strict=True) if number]
        draw = zlib.crc32(f"{seed} {x} {y} {area}".encode()) / 2**32
        if (caption := wording.caption(platform, counts, texts.get(text), draw) if ready else None) != old:
            changes.append((caption, key))
    store.db.executemany("UPDATE images SET caption = ? WHERE id = ?", changes)
    return int(is_ready.sum())


def renew_captions(store: Dataset) -> None:
    """Caption new images as the last `build_text` would have, if there was one."""
    if last := store.setting(_SETTING):
        write_captions(store, Templates(last["wordings"]), last["seed"])
