"""What a user should know about the dataset that their sources made."""

import logging
from collections.abc import Collection

from pwd_data.accounting import BETWEEN_SPLITS, OUTSIDE_AREA, LabelAccount
from pwd_data.dataset import Dataset
from pwd_data.intake.planning import Plan

_NOTABLE_SHARE = 0.1
_UNLIKE_RESOLUTIONS = 2

log = logging.getLogger(__name__)


def advise(dataset: Dataset, plans: Collection[Plan], labels: LabelAccount) -> None:
    changed = [plan for plan in plans if not plan.is_current]
    if (lost := labels.left_out.get(BETWEEN_SPLITS, 0)) > _NOTABLE_SHARE * labels.total:
        log.warning(
            "%d of %d labels lie on images that touch two splits. Smaller tiles (--size) lose fewer, and "
            "`pwd-data split` can lay the splits out for all scenes together.",
            *(lost, labels.total),
        )
    if (lost := labels.left_out.get(OUTSIDE_AREA, 0)) > _NOTABLE_SHARE * labels.total:
        log.warning("%d of %d labels lie outside the labelled area, or too near its edge.", lost, labels.total)
    finest, coarsest = dataset.db.execute("SELECT min(gsd), max(gsd) FROM scenes").fetchone()
    if changed and finest and coarsest > _UNLIKE_RESOLUTIONS * finest:
        message = "Pixels are %.2g to %.2g m wide, so crowns differ in size; --gsd gives all scenes one resolution."
        log.info(message, finest, coarsest)
    tiled = [plan for plan in changed if plan.entry.kind == "tiled" and len(plan.images) > 1]
    too_wide = [
        max((right - left) / plan.source.scene.scale[0], (bottom - top) / plan.source.scene.scale[1])
        > plan.settings.tile_overlap
        for plan in tiled
        for left, top, right, bottom in (label.box for label in plan.entry.labels)
    ]
    if sum(too_wide) > _NOTABLE_SHARE * len(too_wide):
        log.info(
            "%d of %d crowns are wider than --overlap, so some are whole in no tile.", sum(too_wide), len(too_wide)
        )
    (others,) = dataset.db.execute("SELECT count(*) - 1 FROM scenes WHERE kind != 'mosaic'").fetchone()
    (unplaced,) = dataset.db.execute(
        "SELECT count(*) FROM scenes WHERE kind != 'mosaic' AND place IS NOT 'earth' AND ground IS NULL"
    ).fetchone()
    if others and unplaced and any(not plan.entry.given_split for plan in changed):
        log.info(
            "Sources with no place on Earth: %d. Small images and a camera's photos were kept in runs of consecutive "
            "names, but such sources may still overlap others: `pwd-data check` finds that from the pixels.",
            unplaced,
        )
