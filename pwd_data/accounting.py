"""Where every source label went."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import orjson

from pwd_data.dataset import Dataset
from pwd_data.dataset.arrays import Tables

BETWEEN_SPLITS = "only on tiles between two splits"
OUTSIDE_AREA = "only on tiles that reach outside the labelled area"
_FATES = (
    "on no stored tile (nodata, or dropped by --empty)",
    OUTSIDE_AREA,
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


def account_for_labels(dataset: Dataset, scene_ids: Collection[int]) -> LabelAccount:
    """Where the labels of some scenes went."""
    with dataset.unchanging():
        tables = Tables(dataset)
        return _account(dataset, tables, np.isin(tables.images["scene"], list(scene_ids)), "IN", scene_ids)


def account_for_all(dataset: Dataset, tables: Tables) -> LabelAccount:
    """Copies in mosaics are no source labels."""
    is_mosaic = tables.images["mosaic"]
    return _account(dataset, tables, ~is_mosaic, "NOT IN", tables.images["scene"][is_mosaic].tolist())


def _account(
    dataset: Dataset, tables: Tables, images: np.ndarray, relation: str, scene_ids: Collection[int]
) -> LabelAccount:
    """`images` marks those of the scenes that are IN, or NOT IN, `scene_ids`."""
    condition, values = f"scene_id {relation} (SELECT value FROM json_each(?))", [orjson.dumps([*scene_ids]).decode()]
    stored, background = dataset.db.execute(
        "SELECT count(*), coalesce(sum(name_id IN (SELECT id FROM names WHERE background)), 0) "
        f"FROM labels WHERE {condition}",
        values,
    ).fetchone()
    # A label has the best fate among the images that show it.
    image_fates = (1 + tables.images["checked"] + tables.listed).astype(np.int8)
    shown = images[tables.box_image] & tables.box_is_target
    labels = tables.boxes["label"][shown]
    fates = np.zeros(labels.max(initial=0) + 1, np.int8)
    np.maximum.at(fates, labels, image_fates[tables.box_image[shown]])
    numbers = np.bincount(fates, minlength=len(_FATES))[1:].tolist()
    counts = Counter(dict(zip(_FATES, [stored - background - sum(numbers), *numbers], strict=True)))
    counts += Counter(
        dict(dataset.db.execute(f"SELECT reason, count(*) FROM left_out WHERE {condition} GROUP BY 1", values))
    )
    return LabelAccount(counts.total() + background, counts.pop("kept", 0), background, dict(counts))
