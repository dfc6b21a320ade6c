"""The steps of adding sources: find, open, plan, store, split, account."""

import logging
import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pwd_data.accounting import LabelAccount, account_for_labels
from pwd_data.annotation.returned import Returned
from pwd_data.counting import count, warn_of_gaps
from pwd_data.dataset import Dataset
from pwd_data.dataset.store import SCRATCH
from pwd_data.dataset.writing import drop_stale_mosaics
from pwd_data.errors import InputError, log_problems, those_that_work
from pwd_data.files import as_paths
from pwd_data.formats import LabelOptions, find_inputs
from pwd_data.formats.given_splits import split_of_folder
from pwd_data.formats.image_index import absolute
from pwd_data.imagery.pose import PoseOptions, PoseReader
from pwd_data.intake.advice import advise
from pwd_data.intake.copies import COPY, find_copies
from pwd_data.intake.dates import find_doubtful_dates
from pwd_data.intake.datums import find_clashing_datums
from pwd_data.intake.options import ImageOptions, Settings
from pwd_data.intake.planning import Plan, Planner
from pwd_data.intake.receipts import drop_unfinished
from pwd_data.intake.results import AddResult, summary_of
from pwd_data.intake.sources import Source, open_sources
from pwd_data.intake.storing import Storer
from pwd_data.progress import track
from pwd_data.splitting.grouping import compile_pattern, group_scenes
from pwd_data.workers import pool

log = logging.getLogger(__name__)


def add_scenes(
    sources: Sequence[Path | str] | Path | str,
    root: Path | str,
    tiling: Settings | None,
    imagery: ImageOptions | None,
    labels: LabelOptions | None,
    pose: PoseOptions | None,
    group_by: str | None,
    cluster: str | None = None,
) -> AddResult:
    """Add each source as tiles, or whole if `tiling` is None."""
    root, imagery, labels = Path(root).resolve(), imagery or ImageOptions(), labels or LabelOptions()
    compile_pattern(group_by or "")
    paths, poses, scratch = as_paths(sources), PoseReader(pose), root / SCRATCH
    returned = Returned(paths, root, labels)
    inputs = find_inputs(returned.others, returned.options, skip=root)
    problems, left_out = [*inputs.problems, *returned.problems], [each.reason for each in inputs.unplaced]
    if not inputs.items and not returned.any:
        log_problems(problems)
        return AddResult(labels=_with_left_out(LabelAccount(), left_out), problems=problems)

    with (
        pool(cluster, (item.image for item in inputs.items), root) as workers,
        Dataset.edit(root, create=bool(inputs.items)) as dataset,
    ):
        scratch.mkdir(exist_ok=True)
        drop_unfinished(scratch)
        opened = open_sources(inputs.items, imagery.bands, poses, scratch, workers, problems)
        _note_folder_splits(dataset, paths, opened)
        named = {absolute(path) for path in (*paths, *labels.labels)}
        plans, copies, repeated = _plan(Planner(dataset, imagery, labels, tiling), opened, named, problems)
        storer = Storer(dataset, scratch, workers, problems)
        storer.store(plans)
        group_scenes(dataset, group_by)
        storer.split()
        taken = returned.take(dataset)
        drop_stale_mosaics(dataset)
        dataset.db.commit()
        shutil.rmtree(scratch, ignore_errors=True)  # only now: a command that fails leaves its work for the next

        images = dict(dataset.db.execute("SELECT scene_id, count(*) FROM images GROUP BY 1"))
        scenes = [summary_of(plan, images.get(scene_id, 0)) for scene_id, plan in storer.plans.items()]
        account, stats = account_for_labels(dataset, {*storer.plans, *taken.scene_ids}), count(dataset)
        advise(dataset, storer.plans.values(), account)
        warn_of_gaps(dataset, stats)
    account, problems = _with_left_out(account, left_out + [COPY] * repeated), problems + taken.problems
    log_problems(problems)
    return AddResult(scenes, copies, account, problems, taken.images, taken.changed, stats)


def _plan(
    planner: Planner, sources: list[Source], named: set[Path], problems: list[InputError]
) -> tuple[list[Plan], dict[str, str], int]:
    """The plans to carry out, the sources that are copies, and the number of labels on those."""
    db = planner.dataset.db
    plans = those_that_work(planner.read, track(sources, "Reading labels", len(sources)), problems)
    copies = find_copies(db, plans)
    repeated = sum(len(plan.entry.labels) + len(plan.entry.left_out) for plan in plans if plan.entry.source in copies)
    plans = [plan for plan in plans if plan.entry.source not in copies]
    refused = find_doubtful_dates(db, plans, named) | find_clashing_datums(db, plans)
    problems += refused.values()
    plans = [plan for plan in plans if plan.entry.source not in refused]
    return those_that_work(planner.lay_out, plans, problems), copies, repeated


def _with_left_out(account: LabelAccount, reasons: Iterable[str]) -> LabelAccount:
    more = Counter(reasons)
    return replace(account, total=account.total + more.total(), left_out=dict(Counter(account.left_out) + more))


def _note_folder_splits(dataset: Dataset, paths: Sequence[Path], sources: Sequence[Source]) -> None:
    """People try things in a folder called "test", but one that is added to other data is meant to be held out."""
    # Not the scenes of a command that was cut short, which may be this very one.
    finished = "SELECT source FROM scenes WHERE options IS NOT NULL"
    for folder in map(absolute, paths):
        split = split_of_folder(folder.name)
        if split and not all(Path(scene).is_relative_to(folder) for (scene,) in dataset.db.execute(finished)):
            log.info("New images in %s are kept in %s, as its name says.", folder, split)
            for source in sources:
                if source.item.image.is_relative_to(folder):
                    source.folder_split = split
