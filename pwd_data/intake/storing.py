"""Storing many sources at once: workers cut pixels while this thread writes the store."""

import logging
from collections.abc import Iterator, Sequence
from itertools import chain, tee
from pathlib import Path

from pwd_data.annotation.drawings import apply_drawings
from pwd_data.dataset import Dataset
from pwd_data.dataset.names import name_ids
from pwd_data.dataset.writing import add_images, put_scenes
from pwd_data.errors import InputError
from pwd_data.imagery import Rendering
from pwd_data.intake.jobs import Job, cut_batch, in_batches
from pwd_data.intake.planning import Plan
from pwd_data.intake.reclaiming import reclaiming_windows
from pwd_data.progress import progress
from pwd_data.splitting.assigning import assign_splits
from pwd_data.stages import name_key
from pwd_data.workers import Pool, in_order

# Small images are stored together, but so few that the workers are not left waiting.
_SCENES_AT_ONCE, _SMALL_PIXELS = 64, 1_000_000
_MOST_RENDERINGS_SHOWN = 10

log = logging.getLogger(__name__)


class Storer:
    """Call `store`, then `split`."""

    def __init__(self, dataset: Dataset, scratch: Path, pool: Pool, problems: list[InputError]) -> None:
        self.dataset, self.scratch, self.pool, self.problems = dataset, scratch, pool, problems
        self.plans: dict[int, Plan] = {}  # by scene id
        self._renderings_shown = 0

    def store(self, plans: Sequence[Plan]) -> None:
        self._number_classes(plans)
        ready = []
        for job in self._cut(plans, "Adding"):
            self._tell(job)
            ready.append(job.plan)
            if len(ready) >= _SCENES_AT_ONCE or job.plan.entry.width * job.plan.entry.height > _SMALL_PIXELS:
                self._put(ready)
                self.dataset.save_progress()
                ready = []
        self._put(ready)
        self.dataset.db.commit()

    def _number_classes(self, plans: Sequence[Plan]) -> None:
        """In the order that the sources list them, without names that nothing uses, such as LabelImg's stock ones."""
        used = set(map(name_key, {label.name for plan in plans for label in plan.entry.labels}))
        orders = dict.fromkeys(plan.annotation.class_order for plan in plans if plan.annotation)
        name_ids(self.dataset.db, [name for order in orders for name in order if name_key(name) in used])

    def _cut(self, plans: Sequence[Plan], description: str) -> Iterator[Job]:
        """The jobs whose missing images are now in place, in order, with later ones under way."""
        pool = self.pool
        self._announce_files(plans)
        jobs, ahead = tee(Job(plan, self.dataset.root, self.scratch, pool.workers) for plan in plans)
        batches = in_batches((task for job in ahead for task in job.tasks), len(plans) // pool.ahead)
        cuts = chain.from_iterable(in_order(pool.executor, cut_batch, batches, pool.ahead))
        with progress(description, len(plans)) as advance:
            for job in jobs:
                done = []
                for _ in job.tasks:
                    done.append(next(cuts))
                    advance(1 / len(job.tasks))
                advance(0 if done else 1)
                try:
                    job.take(done)
                except InputError as error:
                    self.problems.append(error)
                else:
                    yield job

    def _announce_files(self, plans: Sequence[Plan]) -> None:
        """Files change before the store does. If the command dies in between, the next must not trust or keep them."""
        db = self.dataset.db
        files = ((plan.images[window].file,) for plan in plans for window in plan.missing)
        db.executemany("INSERT OR IGNORE INTO discarded VALUES (?)", files)
        db.executemany(
            "UPDATE scenes SET pixels_version = NULL WHERE source = ? AND pixels_version != ?",
            [(plan.entry.source, plan.entry.pixels_version) for plan in plans if plan.earlier],
        )
        db.commit()

    def _put(self, plans: Sequence[Plan]) -> None:
        changed = [plan for plan in plans if not plan.is_current]
        for plan in changed:
            plan.entry.images = plan.with_boxes()
        ids = iter(put_scenes(self.dataset, [plan.entry for plan in changed]))
        for plan in plans:
            scene_id = plan.earlier.id if plan.earlier and plan.is_current else next(ids)
            self.plans[scene_id] = plan
            if plan.earlier and not plan.is_current:
                apply_drawings(self.dataset, scene_id)

    def _tell(self, job: Job) -> None:
        entry = job.plan.entry
        if job.plan.nodata_tiles and not job.plan.images:
            log.warning("%s holds no valid pixel.", entry.source)
        elif job.preview and entry.rendering != Rendering():
            self._renderings_shown += 1
            if self._renderings_shown <= _MOST_RENDERINGS_SHOWN:
                log.info("%s: %s. Preview: %s", Path(entry.source).name, entry.rendering, job.preview_file())
            elif self._renderings_shown == _MOST_RENDERINGS_SHOWN + 1:
                log.info("The other scenes' bands and stretches are in --json, and their previews in the same folder.")

    def split(self) -> None:
        """Assign the new ground, win back the trees on its borders, and record the scenes as finished."""
        assign_splits(self.dataset, wishes=dict(each for plan in self.plans.values() for each in plan.wishes.items()))
        self._reclaim()
        self.dataset.db.executemany(
            "UPDATE scenes SET labels_version = :version, label_file = :file, options = :options "
            "WHERE id = :id AND (labels_version, label_file, options) IS NOT (:version, :file, :options)",
            [
                {"version": " ".join(p.version), "file": p.entry.label_file, "options": p.settings.as_json(), "id": key}
                for key, p in self.plans.items()
            ],
        )

    def _reclaim(self) -> None:
        further = {}
        for scene_id, plan in self.plans.items():
            if plan.entry.kind == "tiled" and not plan.is_current:
                windows = reclaiming_windows(self.dataset, scene_id, plan.source.scene)
                if windows := [window for window in windows if window not in plan.images]:
                    plan.add_tiles(windows)
                    further[plan.entry.source] = scene_id
        if not further:
            return
        db, files = self.dataset.db, []
        for job in self._cut([self.plans[key] for key in further.values()], "Cutting borders"):
            plan, scene_id = job.plan, further[job.plan.entry.source]
            images = plan.with_boxes(first=len(plan.entry.images))
            files += [(image.file,) for image in images]
            if db.execute("SELECT 1 FROM source_labels WHERE scene_id = ?", (scene_id,)).fetchone():
                self._put([plan])  # people's drawings have changed its labels, and must be merged again
            else:
                add_images(self.dataset, scene_id, images)
        assign_splits(self.dataset)
        # Another scene's val or test may lie where such a tile was slid to.
        db.executemany("DELETE FROM images WHERE file = ? AND NOT (checked AND split = 'train')", files)
