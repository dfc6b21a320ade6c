"""What a dataset holds."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from pwd_data import boxes
from pwd_data.accounting import LabelAccount, account_for_all
from pwd_data.dataset import BORDER, SPLITS, Dataset
from pwd_data.dataset.arrays import SPLIT_CODES, Tables
from pwd_data.stages import STAGES

NO_STAGE = "unknown"
_FEW_TREES = 10
_UNUSED_VISITS = "SELECT count(*) FROM chips JOIN images ON id = image_id WHERE checked AND split = 'border'"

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
    unused_visits: int  # trees that a crew visited on val's or test's ground
    without_text: int
    unfinished: bool  # a `tile` or `convert` was stopped, or is still at work
    class_names: list[str]
    splits: dict[str, SplitCounts]
    crown_widths_m: dict[str, CrownWidths]  # by size class
    labels: LabelAccount


def stats(dataset: Path | str = "dataset") -> Stats:
    """Count a dataset's images and boxes by split, class, stage, COCO size and platform."""
    with Dataset.open(dataset) as store:
        store.warn_if_unfinished()
        return count(store)


def count(dataset: Dataset) -> Stats:
    with dataset.unchanging():
        tables, class_names = Tables(dataset), dataset.class_names()
        (scenes,) = dataset.db.execute("SELECT count(*) FROM scenes WHERE kind != 'mosaic'").fetchone()
        labels = account_for_all(dataset, tables)
        (unused_visits,) = dataset.db.execute(_UNUSED_VISITS).fetchone()
    images, sides = tables.images, boxes.sides(tables.boxes["box"])
    sizes = boxes.size_classes(sides[:, 0] * sides[:, 1])
    splits = {name: _count_split(tables, tables.in_split(name), sizes, class_names) for name in SPLITS}

    metres = (sides[:, 0] + sides[:, 1]) / 2 * (images["gsd"] * (tables.listed & ~images["mosaic"]))[tables.box_image]
    measured = tables.box_is_target & (metres > 0) & (tables.boxes["visible"] > 0.999)
    widths = {name: metres[measured & (sizes == index)] for index, name in enumerate(boxes.SIZE_CLASSES)}
    return Stats(
        scenes=scenes,
        images=int(tables.listed.sum()),
        boxes=sum(split.boxes for split in splits.values()),
        unchecked=int((~images["checked"]).sum()),
        between_splits=int((images["checked"] & (images["split"] == SPLIT_CODES.index(BORDER))).sum()) - unused_visits,
        unused_visits=unused_visits,
        unfinished=dataset.is_unfinished,
        without_text=int((tables.listed & ~images["captioned"]).sum()),
        class_names=class_names,
        splits=splits,
        crown_widths_m={
            name: CrownWidths(len(values), *np.percentile(values, [5, 50, 95]).round(2).tolist())
            for name, values in widths.items()
            if len(values)
        },
        labels=labels,
    )


def _count_split(tables: Tables, mine: np.ndarray, sizes: np.ndarray, class_names: list[str]) -> SplitCounts:
    def tally(names: Collection[str], numbers: np.ndarray) -> dict[str, int]:
        return dict(zip(names, np.bincount(numbers, minlength=len(names)).tolist(), strict=True))

    images, own = tables.images, mine[tables.box_image] & tables.box_is_target
    owners = tables.box_image[own]
    targets = np.bincount(owners, minlength=len(images))
    platforms = {name: mine & (images["platform"] == name) for name in sorted(set(images["platform"][tables.listed]))}
    return SplitCounts(
        images=int(mine.sum()),
        with_targets=int((targets > 0).sum()),
        without_targets=int((mine & (targets == 0)).sum()),
        mosaics=int(images["mosaic"][mine].sum()),
        trees=int(np.count_nonzero(np.bincount(tables.boxes["label"][own][~images["mosaic"][owners]]))),
        boxes=len(owners),
        confusers=int((mine[tables.box_image] & ~own).sum()),
        estimated_stages=int(tables.boxes["estimated"][own].sum()),
        classes=tally(class_names, tables.boxes["class_id"][own]),
        stages=tally((*STAGES, NO_STAGE), tables.boxes["stage"][own]),
        sizes=tally(boxes.SIZE_CLASSES, sizes[own]),
        platform_images={name: int(its.sum()) for name, its in platforms.items()},
        platform_boxes={name: int(targets[its].sum()) for name, its in platforms.items()},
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
