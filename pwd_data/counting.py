"""What a dataset holds."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pwd_data import boxes
from pwd_data.accounting import LabelAccount, account_for_labels
from pwd_data.dataset import BORDER, SPLITS, Dataset
from pwd_data.stages import STAGES

NO_STAGE = "unknown"
_FEW_TREES = 10

log = logging.getLogger(__name__)


@dataclass
class SplitCounts:
    """Boxes are counted in every image that shows them; trees once."""

    images: int = 0
    with_targets: int = 0
    without_targets: int = 0
    mosaics: int = 0
    trees: int = 0
    boxes: int = 0
    confusers: int = 0
    estimated_stages: int = 0
    classes: dict[str, int] = field(default_factory=dict)
    stages: dict[str, int] = field(default_factory=dict)
    sizes: dict[str, int] = field(default_factory=dict)
    platform_images: dict[str, int] = field(default_factory=dict)
    platform_boxes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class CrownWidths:
    """Of uncut boxes whose ground resolution is known: the mean of the two sides, in metres."""

    boxes: int
    p5: float
    median: float
    p95: float


@dataclass(frozen=True)
class Stats:
    scenes: int
    images: int  # listed in a split
    boxes: int
    unchecked: int
    between_splits: int
    without_text: int
    class_names: list[str]
    splits: dict[str, SplitCounts]
    crown_widths_m: dict[str, CrownWidths]  # by size class
    labels: LabelAccount


def stats(dataset: Path | str = "dataset") -> Stats:
    """Count a dataset's images and boxes by split, class, stage, COCO size and platform."""
    with Dataset.open(dataset) as store:
        return count(store)


def count(dataset: Dataset) -> Stats:
    db, class_names = dataset.db, dataset.class_names()
    images = db.execute(
        "SELECT i.id, i.split, s.platform, s.kind = 'mosaic', coalesce(s.gsd, 0), i.caption IS NULL "
        "FROM listed i JOIN scenes s ON s.id = i.scene_id ORDER BY i.id"
    ).fetchall()
    ids, image_split, platform, mosaic, gsd, no_text = (np.array([row[n] for row in images]) for n in range(6))
    mosaic = mosaic.astype(bool)
    rows = db.execute(
        "SELECT b.image_id, b.label_id, coalesce(n.class_id, -1), b.xmax - b.xmin, b.ymax - b.ymin, b.visible, "
        "CASE coalesce(l.stage, n.stage, l.estimated_stage) WHEN ? THEN 0 WHEN ? THEN 1 WHEN ? THEN 2 ELSE 3 END, "
        "coalesce(l.stage, n.stage) IS NULL AND l.estimated_stage IS NOT NULL "
        "FROM boxes b JOIN labels l ON l.id = b.label_id JOIN names n ON n.id = l.name_id",
        STAGES,
    )
    table = np.fromiter(rows, np.dtype((float, 8)))
    image_id, label, class_id, width, height, visible, stage, estimated = table[np.isin(table[:, 0], ids)].T
    image, size, target = np.searchsorted(ids, image_id), boxes.size_classes(width * height), class_id >= 0

    def tally(names: Collection[str], numbers: np.ndarray) -> dict[str, int]:
        return dict(zip(names, np.bincount(numbers.astype(int), minlength=len(names)).tolist(), strict=True))

    platforms, platform = np.unique(platform, return_inverse=True)
    splits = {}
    for name in SPLITS:
        mine = image_split.astype(str) == name
        own = mine[image] & target
        with_targets = len(np.unique(image[own]))
        splits[name] = SplitCounts(
            images=int(mine.sum()),
            with_targets=with_targets,
            without_targets=int(mine.sum()) - with_targets,
            mosaics=int(mosaic[mine].sum()),
            trees=len(np.unique(label[own & ~mosaic[image]])),
            boxes=int(own.sum()),
            confusers=int((mine[image] & ~target).sum()),
            estimated_stages=int(estimated[own].sum()),
            classes=tally(class_names, class_id[own]),
            stages=tally((*STAGES, NO_STAGE), stage[own]),
            sizes=tally(boxes.SIZE_CLASSES, size[own]),
            platform_images=tally(platforms.tolist(), platform[mine]),
            platform_boxes=tally(platforms.tolist(), platform[image[own]]),
        )
    metres = (width + height) / 2 * gsd[image]
    measured = target & (metres > 0) & (visible > 0.999) & ~mosaic[image]
    widths = {name: metres[measured & (size == index)] for index, name in enumerate(boxes.SIZE_CLASSES)}
    scenes, unchecked, between = db.execute(
        "SELECT (SELECT count(*) FROM scenes WHERE kind != 'mosaic'), count(*) FILTER (WHERE NOT checked), "
        "count(*) FILTER (WHERE checked AND split = ?) FROM images",
        (BORDER,),
    ).fetchone()
    return Stats(
        scenes=scenes,
        images=len(images),
        boxes=int(target.sum()),
        unchecked=unchecked,
        between_splits=between,
        without_text=int(no_text.sum()),
        class_names=class_names,
        splits=splits,
        crown_widths_m={
            name: CrownWidths(len(values), *np.percentile(values, [5, 50, 95]).round(2).tolist())
            for name, values in widths.items()
            if len(values)
        },
        labels=account_for_labels(db),
    )


def warn_of_gaps(dataset: Dataset, counted: Stats) -> None:
    """Say so if a split that should have targets has none."""
    wanted = [name for name, ratio in zip(SPLITS, dataset.setting("ratios", (1, 1, 1)), strict=True) if ratio]
    is_given = dataset.db.execute("SELECT 1 FROM scenes WHERE given_split IS NOT NULL AND kind != 'mosaic'").fetchone()
    trees = {name: counted.splits[name].trees for name in wanted if not (is_given and name == "test")}
    if counted.boxes and (lacking := " or ".join(name for name, number in trees.items() if not number)):
        why = "the source's own split gives it none" if is_given else "there is too little separate labelled ground"
        log.warning("No targets in %s: %s. Add scenes, use a smaller --size, or run `pwd-data split`.", lacking, why)
    elif counted.boxes and trees.get("val", _FEW_TREES) < _FEW_TREES:
        log.warning(
            "Trees in val: %d, too few to score on. Label more, or try `pwd-data split --ratios`.", trees["val"]
        )
