"""From a survey and a run to the crew's list."""

import logging
import math
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pwd_data.errors import InputError, UsageError
from pwd_data.files import as_paths
from pwd_data.formats import LabelOptions
from pwd_data.imagery import Rendering
from pwd_data.imagery.pose import PoseOptions
from pwd_data.stages import stage_of
from pwd_data.trees import (
    ScanOptions,
    Survey,
    TreeScore,
    check_outputs,
    find_trees,
    open_survey,
    read_compartments,
    read_truth,
    score_trees,
    write_trees,
)
from pwd_data.trees.listing import parse_crs
from pwd_data.trees.outputs import MAP_DRIVERS
from pwd_data.trees.views import area_m2
from pwd_models.familiarity import announce, unlike_training
from pwd_models.run import Imagery, Run
from pwd_models.tile_detector import RUNTIMES, load_tile_detector

_MIN_OVERLAP = 32
_POINT_CROWN_M = 4.0  # for true trees given as points, where the run knows no crown size in metres

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Prediction:
    trees: int
    by_class: dict[str, int]
    outputs: list[Path]
    scenes: int
    surveyed_km2: float | None
    threshold: float
    runtime: str
    unlike_training: list[str]
    compartments: list[dict[str, Any]] | None
    score: TreeScore | None
    problems: list[InputError]


def default_overlap(imagery: Imagery) -> int:
    """Enough to hold 95% of the crowns whole in some tile. Larger ones are put together from their parts."""
    return min(max(math.ceil(imagery.crown_sizes["p95"]), _MIN_OVERLAP), imagery.tile_size // 2)


def predict(
    scenes: Sequence[Path | str] | Path | str,
    outputs: Sequence[Path | str] | Path | str,
    run: Path | str | None = None,
    *,
    threshold: float | None = None,
    overlap: int | None = None,
    bands: Sequence[int] | None = None,
    gsd: float | None = None,
    source_gsd: float | None = None,
    pose: PoseOptions | None = None,
    dem: Path | None = None,
    crs: str | None = None,
    compartments: Path | None = None,
    compartment_field: str | None = None,
    truth: LabelOptions | None = None,
    encoding: str | None = None,
    runtime: str = "auto",
    overwrite: bool = False,
    executor: Executor | None = None,
) -> Prediction:
    """List each suspected tree of ``scenes``, files or folders, once, in every file of ``outputs``.

    ``run`` is by default the newest. The threshold, overlap, bands and ground resolution follow from it unless they
    are given. With ``truth``, the list is scored against those labels. An image that cannot be used is logged and
    returned among the ``problems``, and the others go on.
    """
    files, opened = list(dict.fromkeys(as_paths(outputs))), Run.open(run)
    threshold, imagery = opened.threshold if threshold is None else threshold, opened.imagery
    if not 0 < threshold <= 1:
        raise UsageError(f"--threshold must be above 0 and at most 1, not {threshold:g}.")
    if runtime not in RUNTIMES:
        raise UsageError(f"--runtime must be one of {', '.join(RUNTIMES)}, not {runtime!r}.")
    crs = parse_crs(crs).to_string() if crs else None
    pose = pose or PoseOptions()
    options = ScanOptions(
        size=imagery.tile_size,
        overlap=default_overlap(imagery) if overlap is None else overlap,
        gsds=[gsd] if gsd is not None else imagery.gsds or [imagery.gsd] if imagery.gsd else [],
        renderings=[replace(Rendering(**each), bands=tuple(each["bands"])) for each in imagery.renderings],
        bands=bands,
        source_gsd=source_gsd,
        pose=replace(pose, crs=pose.crs or crs, encoding=pose.encoding or encoding),
        dem=dem,
    )
    # Everything that can be refused is read before the long work starts.
    check_outputs(files, compartments is not None, overwrite)
    stands = read_compartments(compartments, compartment_field, crs, encoding) if compartments else None
    maps = [file for file in files if file.suffix.lower() in MAP_DRIVERS]
    survey = _usable(open_survey(as_paths(scenes), options), needs_positions=bool(maps) and maps == files)
    true_labels = read_truth(survey, _with_crown_size(truth, imagery)) if truth else None
    announce(opened, survey, options, threshold)

    detector = load_tile_detector(opened, threshold, runtime, sum(len(plan.windows) for plan in survey.plans))
    classes = {
        name: stage or stage_of(name) for name, stage in zip(opened.class_names, opened.class_stages, strict=True)
    }
    has_page = any(file.suffix.lower() == ".html" for file in files)
    found = find_trees(survey, detector, classes, crs, has_page, executor)
    problems = found.problems + (found.no_position if maps else [])
    if len(found.no_position) == len(found.views):  # an empty list would say that the forest is healthy
        files = [file for file in files if file not in maps and found.views]
    for problem in problems:
        log.error("%s", problem)
    if found.no_position and not maps:
        first = found.no_position[0]
        log.warning("%d images give pixel boxes only. %s: %s.", len(found.no_position), first.path.name, first.cause)
    for warning in (unlike := unlike_training(imagery, survey, found)):
        log.warning(warning)
    if stands:
        stands.check_fit(found.trees, found.surveyed)
    written = [path for file in files for path in write_trees(found, file, stands, overwrite=True)]
    counts = stands.summarise(found.trees, found.surveyed) if stands else None
    return Prediction(
        trees=len(found.trees),
        by_class={name: int((found.trees["class"] == name).sum()) for name in classes},
        outputs=list(dict.fromkeys(written)),
        scenes=len(found.views),
        surveyed_km2=area_m2(found.surveyed) / 1e6 or None,
        threshold=threshold,
        runtime=detector.runtime_name,
        unlike_training=unlike,
        compartments=None if counts is None else counts.astype(object).where(counts.notna(), None).to_dict("records"),
        score=score_trees(found, true_labels) if true_labels else None,
        problems=problems,
    )


def _usable(survey: Survey, needs_positions: bool) -> Survey:
    """Without the images that no output could hold. Raises if none is left."""
    plans = [plan for plan in survey.plans if plan.placement or not needs_positions]
    problems = survey.problems + [plan.no_position for plan in survey.plans if needs_positions and not plan.placement]
    if not plans:
        for problem in problems[:-1]:
            log.error("%s", problem)
        raise problems[-1] if problems else UsageError("Name at least one scene.")
    return Survey(plans, problems)


def _with_crown_size(truth: LabelOptions, imagery: Imagery) -> LabelOptions:
    usual = min(imagery.crown_sizes["median"] * imagery.gsd, 20) if imagery.gsd else _POINT_CROWN_M
    return replace(truth, crown_size=truth.crown_size or usual)
