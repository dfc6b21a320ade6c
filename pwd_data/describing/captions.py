"""An image's caption: where it was seen from, its crowns by stage, and the text of the largest."""

import zlib

from pwd_data.dataset import Dataset
from pwd_data.describing.templates import Templates
from pwd_data.stages import STAGES

_SETTING = "text"
_KINDS = {
    **{stage + mark: (stage, bool(mark)) for stage in STAGES for mark in ("", "?")},
    "?": (None, False),
}
# SQLite takes the bare `l.text` from the row that holds the maximum.
_CROWNS_BY_IMAGE = """SELECT i.id, s.platform, i.x, i.y, i.caption,
        group_concat(coalesce(l.stage, n.stage, l.estimated_stage || '?', '?')) FILTER (WHERE NOT n.background),
        max(iif(n.background, NULL, (b.xmax - b.xmin) * (b.ymax - b.ymin))), l.text,
        count(*) FILTER (WHERE NOT n.background AND l.text IS NULL)
    FROM images i CROSS JOIN scenes s ON s.id = i.scene_id LEFT JOIN boxes b ON b.image_id = i.id
    LEFT JOIN labels l ON l.id = b.label_id LEFT JOIN names n ON n.id = l.name_id WHERE i.checked GROUP BY i.id"""


def write_captions(store: Dataset, wording: Templates, seed: int) -> int:
    """Caption every checked image whose crowns all have a text, and return how many that is.

    An unchecked image gets none: nobody knows that it is empty.
    """
    store.remember(_SETTING, {"seed": seed, "wordings": wording.wordings})
    captioned, changes = 0, []
    for image_id, platform, x, y, old, kinds, area, largest, undescribed in store.db.execute(_CROWNS_BY_IMAGE):
        caption = None
        if not undescribed:
            found = (kinds or "").split(",")
            counts = [(*meaning, found.count(kind)) for kind, meaning in _KINDS.items() if kind in found]
            caption = wording.caption(platform, counts, largest, zlib.crc32(f"{seed} {x} {y} {area}".encode()) / 2**32)
            captioned += 1
        if caption != old:
            changes.append((caption, image_id))
    store.db.executemany("UPDATE images SET caption = ? WHERE id = ?", changes)
    return captioned


def renew_captions(store: Dataset) -> None:
    """Caption new images as the last `build_text` would have, if there was one."""
    if last := store.setting(_SETTING):
        write_captions(store, Templates(last["wordings"]), last["seed"])
