"""From a survey and a run to the crew's list."""

import logging
import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from pwd_data import workers
from pwd_data.errors import InputError, UsageError, log_problems
from pwd_data.files import as_paths
from pwd_data.formats import LabelOptions
from pwd_data.imagery import Rendering
from pwd_data.imagery.pose import PoseOptions
from pwd_data.stages import stage_of
from pwd_data.trees import (
    Journal,
    ScanOptions,
    Survey,
    TreeMap,
    check_outputs,
    claim_outputs,
    files_of,
    find_trees,
    open_survey,
    read_compartments,
    read_truth,
    score_trees,
    write_trees,
)
from pwd_data.trees.listing import parse_crs
from pwd_data.trees.views import area_m2
from pwd_data.trees.writers import MAP_DRIVERS
from pwd_models.exporting import digest_of
from pwd_models.familiarity import announce, unlike_training
from pwd_models.finished import Finished, Prediction
from pwd_models.run import SETTINGS, Imagery, Run
from pwd_models.tile_detector import RUNTIMES, choose_detector

_MIN_OVERLAP = 32
_POINT_CROWN_M = 4.0  # for true trees given as points, where the run knows no crown size in metres

log = logging.getLogger(__name__)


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
    dem: Path | str | None = None,
    crs: str | None = None,
    compartments: Path | str | None = None,
    compartment_field: str | None = None,
    truth: LabelOptions | None = None,
    encoding: str | None = None,
    runtime: str = "auto",
    overwrite: bool = False,
    cluster: str | None = None,
) -> Prediction:
    """List each suspected tree of `scenes`, files or folders, once, in every file of `outputs`.

    `run` is by default the newest. The threshold, overlap, bands and ground resolution follow from it unless they
    are given. With `truth`, the list is scored against those labels. An image that cannot be used is logged and
    returned among the `problems`, and the others go on. `cluster` is the address of a Dask scheduler.

    Finished work is kept in a hidden folder beside the first output until all is done, so that the same call goes
    on where a stopped one ended. Repeating a finished call changes nothing.
    """
    files, opened = list({path.resolve(): path for path in as_paths(outputs)}.values()), Run.open(run)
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
        pose=replace(pose, crs=pose.crs or crs),
        dem=Path(dem) if dem else None,
    )
    _spare_inputs(files, [compartments, pose.pos, *([*truth.labels, truth.area] if truth else [])])
    classes = {
        name: stage or stage_of(name) for name, stage in zip(opened.class_names, opened.class_stages, strict=True)
    }
    maps = [file for file in files if file.suffix.lower() in MAP_DRIVERS]
    has_page = any(file.suffix.lower() == ".html" for file in files)
    sources = [path.resolve() for path in (opened.folder, *as_paths(scenes))]
    # Without the options that place photos: adding one is how a job with unplaced photos is put right.
    job = ascii(
        (sources, threshold, replace(options, pose=PoseOptions(), dem=None), crs, compartments, compartment_field)
    )
    with claim_outputs(files, overwrite, job) as claim:
        # Everything that can be refused is read before the long work starts.
        stands = read_compartments(Path(compartments), compartment_field, crs, encoding) if compartments else None
        survey = _usable(open_survey(as_paths(scenes), options), needs_positions=maps == files)
        true_labels = read_truth(survey, _with_crown_size(truth, imagery)) if truth else None
        inputs = digest_of(opened), job, classes, survey, stands, true_labels
        finished = Finished(opened, files_of(files, stands is not None), inputs)
        if not overwrite and (earlier := finished.recall()):
            for warning in earlier.unlike_training:
                log.warning(warning)
            return earlier
        check_outputs(claim, files, survey, stands)

        announce(opened, survey, options, threshold)
        shared = [opened.folder / SETTINGS, *(file for plan in survey.plans for file in plan.scene.files)]
        with workers.pool(cluster, reads=shared) as pool:
            detector = choose_detector(opened, threshold, runtime, sum(len(plan.windows) for plan in survey.plans))
            with closing(Journal(claim.folder / "pieces.sqlite", detector.identity)) as journal:
                found = find_trees(survey, detector, classes, crs, has_page, pool, journal)
        problems = _report(found, needs_positions=bool(maps))
        for warning in (unlike := unlike_training(imagery, survey, found)):
            log.warning(warning)
        if stands:
            stands.check_fit(found.trees, found.surveyed)
        if len(found.no_position) == len(found.views):  # an empty list would say that the forest is healthy
            files = [file for file in files if file not in maps and found.views]
        written = [path for file in files for path in write_trees(found, file, stands, claim=claim)]

        counts = stands.summarise(found.trees, found.surveyed) if stands else None
        rows = None if counts is None else counts.astype(object).where(counts.notna(), None).to_dict("records")
        result = Prediction(
            trees=len(found.trees),
            by_class={name: int((found.trees["class"] == name).sum()) for name in classes},
            outputs=list(dict.fromkeys(written)),
            scenes=len(found.views),
            surveyed_km2=area_m2(found.surveyed) / 1e6 or None,
            threshold=threshold,
            runtime=detector.runtime,
            unlike_training=unlike,
            compartments=rows,
            score=score_trees(found, true_labels) if true_labels else None,
            problems=problems,
        )
        if not problems:
            finished.keep(result)
        elif found.views:
            claim.keep = True
            log.info("Put that right and run this again: %s keeps the finished work.", claim.folder)
        return result


def _spare_inputs(outputs: Sequence[Path], inputs: Sequence[Path | str | None]) -> None:
    read = {Path(path).resolve() for path in inputs if path}
    for output in outputs:
        if output.resolve() in read:
            raise UsageError(f"{output} is one of the inputs, and is never replaced. Give -o another name.")


def _report(found: TreeMap, needs_positions: bool) -> list[InputError]:
    """Log the inputs that could not be used, and return them."""
    problems = found.problems + (found.no_position if needs_positions else [])
    log_problems(problems)
    if found.no_position:
        first = found.no_position[0]
        message = "%d images give pixel boxes only, so a tree is listed once for each of them that shows it. %s: %s."
        log.warning(message, len(found.no_position), first.path.name, first.cause)
    if not found.on_wgs84:
        log.warning("The scenes' datum has no known shift to WGS84, so trees get eastings and northings only.")
    return problems


def _usable(survey: Survey, needs_positions: bool) -> Survey:
    """Without the images that no output could hold. Raises if none is left."""
    plans = [plan for plan in survey.plans if plan.placement or not needs_positions]
    problems = survey.problems + [plan.no_position for plan in survey.plans if needs_positions and not plan.placement]
    if not plans:
        log_problems(problems[:-1])
        raise problems[-1] if problems else UsageError("Name at least one scene.")
    return Survey(plans, problems)


def _with_crown_size(truth: LabelOptions, imagery: Imagery) -> LabelOptions:
    usual = min(imagery.crown_sizes["median"] * imagery.gsd, 20) if imagery.gsd else _POINT_CROWN_M
    return replace(truth, crown_size=truth.crown_size or usual)
