"""An image's caption: where it was seen from, its crowns by stage, and the text of the largest."""

import zlib
from collections import Counter
from itertools import groupby
from operator import itemgetter

from pwd_data.dataset import Dataset
from pwd_data.describing.templates import Templates
from pwd_data.stages import STAGES

_SETTING = "text"
_KINDS = [*((stage, estimated) for stage in STAGES for estimated in (False, True)), (None, False)]
_CROWNS_BY_IMAGE = """SELECT i.id, s.platform, i.x, i.y, i.caption, n.class_id, coalesce(l.stage, n.stage),
    l.estimated_stage, (b.xmax - b.xmin) * (b.ymax - b.ymin), l.text
    FROM images i CROSS JOIN scenes s ON s.id = i.scene_id LEFT JOIN boxes b ON b.image_id = i.id
    LEFT JOIN labels l ON l.id = b.label_id LEFT JOIN names n ON n.id = l.name_id WHERE i.checked ORDER BY i.id"""


def write_captions(store: Dataset, wording: Templates, seed: int) -> int:
    """Caption every checked image whose crowns all have a text, and return how many that is.

    An unchecked image gets none: nobody knows that it is empty.
    """
    store.remember(_SETTING, {"seed": seed, "wordings": wording.wordings})
    captioned, changes = 0, []
    for (image_id, platform, x, y, old), rows in groupby(store.db.execute(_CROWNS_BY_IMAGE), itemgetter(slice(5))):
        crowns = [row[6:] for row in rows if row[5] is not None]
        caption = None
        if all(text for *_, text in crowns):
            found = Counter((stated or guess, bool(guess and not stated)) for stated, guess, _, _ in crowns)
            area, largest = max((crown[2:] for crown in crowns), default=(0, None))
            draw = zlib.crc32(f"{seed} {x} {y} {area}".encode()) / 2**32
            caption = wording.caption(platform, [(*kind, found[kind]) for kind in _KINDS if found[kind]], largest, draw)
            captioned += 1
        if caption != old:
            changes.append((caption, image_id))
    store.db.executemany("UPDATE images SET caption = ? WHERE id = ?", changes)
    return captioned


def renew_captions(store: Dataset) -> None:
    """Caption new images as the last `build_text` would have, if there was one."""
    if last := store.setting(_SETTING):
        write_captions(store, Templates(last["wordings"]), last["seed"])
