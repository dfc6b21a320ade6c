"""Where every source label went."""

import sqlite3
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import orjson

BETWEEN_SPLITS = "only on tiles between two splits"
_FATES = (
    "on no stored tile (nodata, or dropped by --empty)",
    "only on tiles that reach outside the labelled area",
    BETWEEN_SPLITS,
    "kept",
)


@dataclass
class LabelAccount:
    """Every source label is kept, background or left out."""

    total: int = 0
    kept: int = 0
    background: int = 0
    left_out: dict[str, int] = field(default_factory=dict)  # by reason


def account_for_labels(db: sqlite3.Connection, scene_ids: Collection[int] | None = None) -> LabelAccount:
    """Where the labels of some scenes, or of all, went."""
    if scene_ids is None:
        scene_ids = [key for (key,) in db.execute("SELECT id FROM scenes WHERE kind != 'mosaic'")]
    chosen = (orjson.dumps(list(scene_ids)).decode(),)
    fates = db.execute(
        "SELECT n.background, (SELECT coalesce(max(CASE WHEN NOT checked THEN 1 WHEN split IN ('train', 'val', 'test') "
        "THEN 3 ELSE 2 END), 0) FROM boxes b JOIN images i ON i.id = b.image_id WHERE b.label_id = l.id), count(*) "
        "FROM labels l JOIN names n ON n.id = l.name_id "
        "WHERE scene_id IN (SELECT value FROM json_each(?)) GROUP BY 1, 2",
        chosen,
    )
    counts: Counter[str] = Counter()
    for background, fate, number in fates:
        counts["background" if background else _FATES[fate]] += number
    reasons = "SELECT reason, count(*) FROM left_out WHERE scene_id IN (SELECT value FROM json_each(?)) GROUP BY 1"
    counts.update(dict(db.execute(reasons, chosen)))
    return LabelAccount(counts.total(), counts.pop("kept", 0), counts.pop("background", 0), dict(counts))
