"""Storing many sources at once: workers cut pixels while this thread writes the store."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import orjson

from pwd_data.dataset.names import name_ids
from pwd_data.errors import InputError
from pwd_data.imagery import Rendering
from pwd_data.intake.jobs import Job
from pwd_data.intake.planning import Plan, Planner
from pwd_data.intake.reclaiming import reclaiming_windows
from pwd_data.intake.sources import Source
from pwd_data.progress import progress, track
from pwd_data.splitting.assigning import assign_splits
from pwd_data.stages import name_key

_SCENES_AHEAD = 32
_COMMIT_SECONDS = 2.0  # a killed command loses no more finished work than this
_MOST_RENDERINGS_SHOWN = 10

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


@contextmanager
def noting(problems: list[InputError]) -> Iterator[None]:
    """One bad input must not stop the others."""
    try:
        yield
    except InputError as error:
        problems.append(error)


class Storer:
    """Call `store`, then `split`, then `summaries`."""

    def __init__(self, planner: Planner, scratch: Path, executor: Executor, problems: list[InputError]) -> None:
        self.planner, self.scratch, self.executor, self.problems = planner, scratch, executor, problems
        self.dataset = planner.dataset
        self.plans: dict[int, Plan] = {}  # by scene id
        self._nodata_tiles: dict[int, int] = {}
        self._renderings_shown = 0

    def store(self, sources: list[Source]) -> None:
        plans = []
        for source in track(sources, "Reading labels", len(sources)):
            with noting(self.problems):
                plans.append(self.planner.plan(source))
        self._number_classes(plans)
        committed = time.monotonic()
        with progress("Tiling" if self.planner.kind == "tiled" else "Converting", len(plans)) as advance:
            for job in self._started(plans, advance):
                with noting(self.problems):
                    scene_id = job.finish(self.dataset)
                    self.plans[scene_id], self._nodata_tiles[scene_id] = job.plan, job.nodata_tiles
                    self._tell(job)
                if time.monotonic() - committed > _COMMIT_SECONDS:
                    self.dataset.db.commit()
                    committed = time.monotonic()
        self.dataset.db.commit()

    def _number_classes(self, plans: list[Plan]) -> None:
        """In the order that the sources list them, without names that nothing uses, such as LabelImg's stock ones."""
        used = {name_key(label.name) for plan in plans for label in plan.entry.labels}
        orders = dict.fromkeys(plan.annotation.class_order for plan in plans if plan.annotation)
        name_ids(self.dataset.db, [name for order in orders for name in order if name_key(name) in used])

    def _started(self, plans: list[Plan], advance: Callable[[float], None]) -> Iterator[Job]:
        """Jobs in order, with later ones already under way."""
        under_way: deque[Job] = deque()
        for plan in plans:
            under_way.append(Job(plan, self.scratch, self.executor))
            under_way[-1].report_to(advance)
            if len(under_way) > _SCENES_AHEAD:
                yield under_way.popleft()
        while under_way:
            yield under_way.popleft()

    def _tell(self, job: Job) -> None:
        entry = job.plan.entry
        if job.nodata_tiles and not entry.images:
            log.warning("%s holds no valid pixel.", entry.source)
        elif job.preview and entry.rendering != Rendering():
            self._renderings_shown += 1
            if self._renderings_shown <= _MOST_RENDERINGS_SHOWN:
                log.info(
                    "%s: %s. Preview: %s", Path(entry.source).name, entry.rendering, job.preview_file(self.dataset)
                )
            elif self._renderings_shown == _MOST_RENDERINGS_SHOWN + 1:
                log.info("The other scenes' bands and stretches are in --json, and their previews in the same folder.")

    def split(self) -> None:
        """Assign the new ground, then cut the further tiles that win back trees on its borders."""
        db = self.dataset.db
        assign_splits(self.dataset, wishes=dict(each for plan in self.plans.values() for each in plan.wishes.items()))
        jobs = []
        for scene_id, plan in self.plans.items():
            if self.planner.kind == "tiled" and not plan.is_current:
                windows = reclaiming_windows(self.dataset, scene_id, plan.source.scene)
                if windows := [window for window in windows if window not in plan.images]:
                    plan.add_tiles(windows)
                    jobs.append(Job(plan, self.scratch, self.executor))
        for job in jobs:
            with noting(self.problems):
                job.finish(self.dataset)
        assign_splits(self.dataset)
        # Another scene's val or test may lie where such a tile was slid to.
        further = [(job.plan.images[w].file,) for job in jobs for w in job.waiting if w in job.plan.images]
        db.executemany("DELETE FROM images WHERE file = ? AND NOT (checked AND split = 'train')", further)
        db.executemany(
            "UPDATE scenes SET labels_version = ?, label_file = ?, options = ? WHERE id = ?",
            [
                (
                    plan.labels_version,
                    plan.entry.label_file,
                    orjson.dumps(plan.settings, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
                    scene_id,
                )
                for scene_id, plan in self.plans.items()
            ],
        )

    def summaries(self) -> Iterator[SceneSummary]:
        images = dict(self.dataset.db.execute("SELECT scene_id, count(*) FROM images GROUP BY 1"))
        for scene_id, plan in self.plans.items():
            entry = plan.entry
            status = "unchanged" if plan.is_current else "updated" if plan.earlier else "added"
            counts = images.get(scene_id, 0), self._nodata_tiles[scene_id]
            yield SceneSummary(
                entry.source, status, *counts, entry.label_file, entry.platform, entry.gsd, entry.rendering
            )
