"""Saying how a survey compares with what a run was trained on: on unlike imagery its scores mean little."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pwd_data.imagery import Scene
from pwd_data.trees import ScanOptions, Survey, TreeMap
from pwd_models.run import Imagery, Run

_COARSER = 1.5
_COLOUR_DEVIATIONS, _COLOUR_MARGIN = 3, 15

log = logging.getLogger(__name__)


def announce(run: Run, survey: Survey, options: ScanOptions, threshold: float) -> None:
    """Log how the survey will be read, and what the run cannot know about it."""
    scenes = [plan.scene for plan in survey.plans]
    log.info(
        "%s from %s: %d images in %d tiles of %d px that overlap by %d; threshold %.2f.",
        *(run.model, run.folder, len(scenes), sum(len(plan.windows) for plan in survey.plans)),
        *(options.size, options.overlap, threshold),
    )
    if resampled := [scene for scene in scenes if scene.scale != (1, 1)]:
        log.info(
            "Images resampled: %d, such as %s to %.3g m a pixel.",
            len(resampled),
            resampled[0].path.name,
            resampled[0].gsd,
        )
    if not options.gsds and any(scene.gsd for scene in scenes):
        usual = run.imagery.crown_sizes["median"]
        log.info("The run knows no ground resolution. If crowns here are not about %.0f px wide, give --gsd.", usual)
    elif options.gsds and (unknown := sum(scene.gsd is None for scene in scenes)):
        log.info(
            "Images that state no resolution: %d. If it is not about %.3g m a pixel, give --source-gsd.",
            unknown,
            options.gsds[0],
        )
    if run.oracle_text:
        log.warning(
            "This run was trained with text written from its labels, which new scenes lack: expect fewer trees."
        )


def unlike_training(imagery: Imagery, survey: Survey, found: TreeMap) -> list[str]:
    """One sentence for each kind of difference."""
    colours = {view.path: view.colour for view in found.views}
    unlike: dict[str, list[tuple[Path, str]]] = defaultdict(list)
    for scene in (plan.scene for plan in survey.plans if plan.scene.path in colours):
        for kind, detail in _differences(imagery, scene, colours[scene.path]).items():
            unlike[kind].append((scene.path, detail))
    return [
        f"{len(cases)} of {len(colours)} images are unlike the training data in {kind}, so trees may be missed or "
        f"false. {cases[0][0].name}: {cases[0][1]}."
        for kind, cases in unlike.items()
    ]


def _differences(imagery: Imagery, scene: Scene, colour: np.ndarray | None) -> dict[str, str]:
    differences = {}
    if imagery.gsd and scene.gsd and scene.source_pixel_m:
        own, coarsest = min(scene.source_pixel_m), max(imagery.gsds or [imagery.gsd])
        if own > _COARSER * min(coarsest, scene.gsd):
            differences["resolution"] = f"{own:.3g} m a pixel, against {min(coarsest, scene.gsd):.3g} m"
    if imagery.renderings and _is_grey(scene.rendering.bands) not in {_is_grey(r["bands"]) for r in imagery.renderings}:
        differences["bands"] = "it is grey" if _is_grey(scene.rendering.bands) else "the training images were grey"
    elif colour is not None:
        allowed = _COLOUR_DEVIATIONS * np.array(imagery.colour_spread) + _COLOUR_MARGIN
        if np.any(np.abs(colour - imagery.colour_mean) > allowed):
            own_text, trained = (", ".join(f"{value:.0f}" for value in each) for each in (colour, imagery.colour_mean))
            differences["colour"] = f"mean red, green and blue are {own_text}, against {trained}; check --bands"
    return differences


def _is_grey(bands: Sequence[int]) -> bool:
    return len(set(bands)) == 1
