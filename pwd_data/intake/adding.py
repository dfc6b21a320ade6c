"""Adding many sources at once: workers cut pixels while this thread reads labels and writes the store."""

import logging
import shutil
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pwd_data.accounting import LabelAccount, account_for_labels
from pwd_data.counting import Stats, count, warn_of_gaps
from pwd_data.dataset import Dataset
from pwd_data.dataset.writing import drop_stale_mosaics
from pwd_data.errors import InputError
from pwd_data.formats import Input, LabelOptions, find_inputs
from pwd_data.imagery import Rendering
from pwd_data.imagery.photo import Photo
from pwd_data.imagery.pose import PoseOptions, PoseReader
from pwd_data.intake.jobs import Job
from pwd_data.intake.options import ImageOptions, Tiling
from pwd_data.intake.planning import Planner
from pwd_data.intake.sources import Source
from pwd_data.progress import progress, track
from pwd_data.splitting.assigning import assign_splits
from pwd_data.splitting.grouping import compile_pattern, group_scenes
from pwd_data.workers import worker_count

_SCENES_AHEAD = 32
_COMMIT_SECONDS = 2.0  # a killed command loses no more finished work than this

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SceneSummary:
    source: str
    status: str  # added, updated or unchanged
    images: int
    nodata_tiles: int
    label_file: str | None
    platform: str
    gsd: float | None
    rendering: Rendering


@dataclass
class AddResult:
    scenes: list[SceneSummary] = field(default_factory=list)
    labels: LabelAccount = field(default_factory=LabelAccount)  # of this command's sources
    problems: list[InputError] = field(default_factory=list)  # inputs that could not be used; the others were
    stats: Stats | None = None  # the whole dataset afterwards; None if there was nothing to add


def add_scenes(
    sources: Sequence[Path | str] | Path | str,
    root: Path | str,
    tiling: Tiling | None,
    imagery: ImageOptions | None,
    labels: LabelOptions | None,
    pose: PoseOptions | None,
    group_by: str | None,
) -> AddResult:
    """Add each source as tiles, or whole if `tiling` is None."""
    root, imagery = Path(root).resolve(), imagery or ImageOptions()
    compile_pattern(group_by or "")
    paths = [Path(sources)] if isinstance(sources, str | Path) else [Path(source) for source in sources]
    poses = PoseReader(pose)
    inputs = find_inputs(paths, labels or LabelOptions(), skip=root)
    result = AddResult(problems=list(inputs.problems))
    items = _outside(root, inputs.items, result.problems)
    if items:
        with Dataset.edit(root, create=True) as dataset, _scratch(root) as scratch, _threads() as executor:
            opened = _open_all(items, imagery, poses, scratch, executor, result.problems)
            scene_ids = _store_all(opened, Planner(dataset, imagery, tiling), scratch, executor, result)
            group_scenes(dataset, group_by)
            assign_splits(dataset)
            drop_stale_mosaics(dataset)
            result.labels, result.stats = account_for_labels(dataset.db, scene_ids), count(dataset)
            warn_of_gaps(dataset, result.stats)
    result.labels.total += len(inputs.unplaced())
    result.labels.left_out = dict(Counter(result.labels.left_out) + Counter(each.reason for each in inputs.unplaced()))
    return result


def _outside(root: Path, items: list[Input], problems: list[InputError]) -> list[Input]:
    outside = [item for item in items if not item.image.is_relative_to(root)]
    if len(outside) < len(items):
        remedy = "Keep sources outside the dataset folder, or name another dataset with --dataset."
        problems.append(InputError(root, "a dataset cannot take its own images as sources", remedy))
    return outside


@contextmanager
def _scratch(root: Path) -> Iterator[Path]:
    folder = root / ".scratch"
    folder.mkdir(exist_ok=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


@contextmanager
def _threads() -> Iterator[Executor]:
    executor = ThreadPoolExecutor(worker_count())
    try:
        yield executor
    finally:
        executor.shutdown(cancel_futures=True)


@contextmanager
def _noting(problems: list[InputError]) -> Iterator[None]:
    """One bad input must not stop the others."""
    try:
        yield
    except InputError as error:
        problems.append(error)


def _open_all(
    items: list[Input],
    options: ImageOptions,
    poses: PoseReader,
    scratch: Path,
    executor: Executor,
    problems: list[InputError],
) -> list[Source]:
    opened = []
    for item in track(items, "Opening", len(items)):
        with _noting(problems):
            opened.append(Source.open(item, options, scratch))
    photos = {s.scene.path: s for s in opened if isinstance(s.scene, Photo) and not s.scene.frame.georeference}
    for path, pose in poses.read_all({path: s.scene.frame for path, s in photos.items()}, executor).items():
        photos[path].pose = pose
    return opened


def _store_all(
    sources: list[Source], planner: Planner, scratch: Path, executor: Executor, result: AddResult
) -> list[int]:
    dataset, scene_ids, committed = planner.dataset, [], time.monotonic()
    with progress("Tiling" if planner.tiling else "Converting", len(sources)) as advance:
        for job in _started(sources, planner, scratch, executor, advance, result.problems):
            with _noting(result.problems):
                scene_ids.append(job.finish(dataset))
                result.scenes.append(_summarise(job, dataset, scene_ids[-1]))
            if time.monotonic() - committed > _COMMIT_SECONDS:
                dataset.db.commit()
                committed = time.monotonic()
    dataset.db.commit()
    return scene_ids


def _started(
    sources: list[Source],
    planner: Planner,
    scratch: Path,
    executor: Executor,
    advance: Callable[[float], None],
    problems: list[InputError],
) -> Iterator[Job]:
    """Jobs in order, with later ones already under way."""
    under_way: deque[Job] = deque()
    for source in sources:
        with _noting(problems):
            job = Job(planner.plan(source), scratch, executor)
            under_way.append(job)
            for future in job.futures:
                future.add_done_callback(lambda _, share=1 / len(job.futures): advance(share))  # type: ignore[misc]
            advance(0 if job.futures else 1)
        if len(under_way) > _SCENES_AHEAD:
            yield under_way.popleft()
    while under_way:
        yield under_way.popleft()


def _summarise(job: Job, dataset: Dataset, scene_id: int) -> SceneSummary:
    plan, entry = job.plan, job.plan.entry
    if job.preview and entry.images:
        log.info("%s: %s. Preview: %s", Path(entry.source).name, entry.rendering, job.preview_file(dataset))
    if not plan.is_current and not entry.images and job.nodata_tiles:
        log.warning("%s holds no valid pixel.", entry.source)
    (images,) = dataset.db.execute("SELECT count(*) FROM images WHERE scene_id = ?", (scene_id,)).fetchone()
    status = "unchanged" if plan.is_current else "updated" if plan.earlier else "added"
    return SceneSummary(
        entry.source, status, images, job.nodata_tiles, entry.label_file, entry.platform, entry.gsd, entry.rendering
    )
