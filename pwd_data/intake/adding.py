"""The steps of adding sources: find, open, store, split, account."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from pwd_data.accounting import LabelAccount, account_for_labels
from pwd_data.annotation.returned import Returned
from pwd_data.counting import Stats, count, warn_of_gaps
from pwd_data.dataset import Dataset
from pwd_data.dataset.writing import drop_stale_mosaics
from pwd_data.errors import InputError
from pwd_data.files import as_paths
from pwd_data.formats import Input, LabelOptions, find_inputs
from pwd_data.formats.given_splits import split_of_folder
from pwd_data.imagery.photo import Photo
from pwd_data.imagery.pose import PoseOptions, PoseReader
from pwd_data.intake.advice import advise
from pwd_data.intake.options import ImageOptions, Settings
from pwd_data.intake.planning import Planner
from pwd_data.intake.sources import Source
from pwd_data.intake.storing import SceneSummary, Storer, noting
from pwd_data.progress import track
from pwd_data.splitting.grouping import compile_pattern, group_scenes
from pwd_data.workers import worker_count

log = logging.getLogger(__name__)


@dataclass
class AddResult:
    scenes: list[SceneSummary] = field(default_factory=list)
    labels: LabelAccount = field(default_factory=LabelAccount)  # of this command's sources
    problems: list[InputError] = field(default_factory=list)  # inputs that could not be used; the others were
    returned_images: int = 0  # the dataset's own images with a saved label file, and trees that a crew visited
    returned_changed: int = 0  # of those, the ones that are new or differ from last time
    stats: Stats | None = None  # the whole dataset afterwards; None if there was nothing to add


def add_scenes(
    sources: Sequence[Path | str] | Path | str,
    root: Path | str,
    tiling: Settings | None,
    imagery: ImageOptions | None,
    labels: LabelOptions | None,
    pose: PoseOptions | None,
    group_by: str | None,
) -> AddResult:
    """Add each source as tiles, or whole if `tiling` is None."""
    root, imagery = Path(root).resolve(), imagery or ImageOptions()
    compile_pattern(group_by or "")
    paths = as_paths(sources)
    poses = PoseReader(pose)
    returned = Returned(paths, root, labels or LabelOptions())
    inputs = find_inputs(returned.others, returned.options, skip=root)
    result = AddResult(problems=[*inputs.problems, *returned.problems])
    items = inputs.items
    if items or returned.any:
        with Dataset.edit(root, create=bool(items)) as dataset, _scratch(root) as scratch, _threads() as executor:
            opened = _open_all(items, imagery, poses, scratch, executor, result.problems)
            _note_folder_splits(dataset, paths, opened)
            storer = Storer(Planner(dataset, imagery, tiling), scratch, executor, result.problems)
            storer.store(opened)
            group_scenes(dataset, group_by)
            storer.split()
            taken = returned.take(dataset)
            result.returned_images, result.returned_changed = taken.images, taken.changed
            result.problems += taken.problems
            drop_stale_mosaics(dataset)
            result.scenes = list(storer.summaries())
            result.labels = account_for_labels(dataset.db, {*storer.plans, *taken.scene_ids})
            result.stats = count(dataset)
            advise(dataset, storer.plans.values(), result.labels)
            warn_of_gaps(dataset, result.stats)
    result.labels.total += len(inputs.unplaced())
    result.labels.left_out = dict(Counter(result.labels.left_out) + Counter(each.reason for each in inputs.unplaced()))
    return result


def _note_folder_splits(dataset: Dataset, paths: Sequence[Path], sources: Sequence[Source]) -> None:
    """People try things in a folder called "test", but one that is added to other data is meant to be held out."""
    scenes = [Path(source) for (source,) in dataset.db.execute("SELECT source FROM scenes WHERE kind != 'mosaic'")]
    for folder in map(Path.resolve, paths):
        if (split := split_of_folder(folder.name)) and not all(scene.is_relative_to(folder) for scene in scenes):
            log.info("New images in %s are kept in %s, as its name says.", folder, split)
            for source in sources:
                if source.item.image.is_relative_to(folder):
                    source.folder_split = split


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
        with noting(problems):
            opened.append(Source.open(item, options, scratch))
    photos = {s.scene.path: s for s in opened if isinstance(s.scene, Photo) and not s.scene.frame.georeference}
    for path, pose in poses.read_all({path: s.scene.frame for path, s in photos.items()}, executor).items():
        photos[path].pose = pose
    return opened
