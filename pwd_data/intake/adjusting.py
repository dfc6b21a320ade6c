"""Changing a scene's regular grid of tiles to suit its labels."""

import zlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from pwd_data.boxes import as_boxes
from pwd_data.clipping import labelled_shape, share_labels
from pwd_data.labels import Ring

if TYPE_CHECKING:
    from pwd_data.intake.planning import Plan


def fit_into_area(plan: "Plan", area: Sequence[Sequence[Ring]]) -> None:
    """Add tiles for the trees and plots that no regular tile shows from inside the labelled area."""
    import shapely

    from pwd_data.intake.plots import windows_inside

    scene = plan.source.scene
    shape = shapely.transform(labelled_shape(area), lambda points: points / scene.scale)
    crowns = as_boxes([label.box for label in plan.entry.labels])
    checked = as_boxes([window.box for window, image in plan.images.items() if image.checked])
    inside = shape & shapely.box(0, 0, scene.width, scene.height)
    if fitted := windows_inside(inside, crowns / (scene.scale * 2), checked, plan.settings.tile_size):
        plan.add_tiles(fitted)
    plan.images = dict(sorted(plan.images.items(), key=lambda each: (each[0].y, each[0].x)))
    plan.missing = list(plan.images)


def thin_empty_tiles(plan: "Plan", share: float, is_background: Callable[[str], bool]) -> None:
    """Keep only `share` of the checked tiles without targets, those with confusers first."""
    windows, labels = list(plan.images), plan.entry.labels
    shown = dict(zip(windows, share_labels(labels, plan.source.bounds(windows), (1, 1)), strict=True))
    is_target = [not is_background(label.name) for label in labels]
    empty = [w for w in windows if plan.images[w].checked and not any(is_target[box.label] for box in shown[w])]
    empty.sort(key=lambda window: (not shown[window], zlib.crc32(plan.images[window].file.encode())))
    for window in empty[round(share * len(empty)) :]:
        del plan.images[window]
    plan.missing = list(plan.images)
