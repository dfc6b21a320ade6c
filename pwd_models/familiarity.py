"""Saying when imagery is unlike what a run was trained on, since its scores then mean little."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pwd_data.imagery import Scene
from pwd_data.trees import Survey, TreeMap
from pwd_models.run import Imagery

_COARSER = 1.5
_COLOUR_DEVIATIONS, _COLOUR_MARGIN = 3, 15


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
