"""One scene on its way into the dataset. Its files wait in a scratch folder until all of it has been read."""

import uuid
from collections.abc import Callable
from concurrent.futures import Executor, Future
from pathlib import Path

from pwd_data.annotation.drawings import apply_drawings
from pwd_data.clipping import share_labels
from pwd_data.dataset import Dataset
from pwd_data.dataset.writing import put_scene
from pwd_data.errors import InputError
from pwd_data.files import sidecar_of, write_atomically
from pwd_data.imagery.jpeg import encode_jpeg
from pwd_data.imagery.photo import Photo
from pwd_data.imagery.preview import Preview
from pwd_data.intake.cutting import Cut, Piece, cut_piece
from pwd_data.intake.planning import Plan
from pwd_data.workers import worker_count


class Job:
    def __init__(self, plan: Plan, scratch: Path, executor: Executor) -> None:
        self.plan, scene = plan, plan.source.scene
        name = uuid.uuid4().hex
        self.waiting = {window: scratch / f"{name}-{number}.jpg" for number, window in enumerate(plan.missing)}
        is_new = len(plan.missing) == len(plan.images)
        worth_seeing = not isinstance(scene, Photo) and (plan.entry.kind == "tiled" or scene.rendering.low is not None)
        self.preview = Preview(scene.width, scene.height) if is_new and worth_seeing else None
        self.futures: list[Future[Cut]] = [
            executor.submit(cut_piece, Piece(scene, {window: self.waiting[window] for window in piece}, self.preview))
            for piece in scene.pieces(plan.missing, worker_count())
        ]
        self.nodata_tiles = 0

    def report_to(self, advance: Callable[[float], None]) -> None:
        """Advance a bar by 1 in all, as the pieces end."""
        pieces = len(self.futures)
        for future in self.futures:
            future.add_done_callback(lambda _: advance(1 / pieces))
        advance(0 if pieces else 1)

    def finish(self, dataset: Dataset) -> int:
        """Wait for the pixels, then store the scene. Returns its id; raises InputError, having stored nothing."""
        plan, entry, scene = self.plan, self.plan.entry, self.plan.source.scene
        if plan.earlier and plan.is_current:
            return plan.earlier.id
        try:
            cuts = [future.result() for future in self.futures]
        except InputError:
            for future in self.futures:
                future.cancel()
            raise
        written = {window for cut in cuts for window in cut.written}
        images = {w: image for w, image in plan.images.items() if w in written or w not in self.waiting}
        self.nodata_tiles, plan.images = len(plan.images) - len(images), images
        entry.images = list(images.values())
        bounds = plan.source.bounds(list(images))
        for image, shown in zip(entry.images, share_labels(entry.labels, bounds, scene.scale), strict=True):
            image.boxes = shown

        folder = dataset.root / "images"
        if written:
            (folder / entry.folder).mkdir(parents=True, exist_ok=True)
        for window in written:
            target = folder / images[window].file
            self.waiting[window].replace(target)
            if scene.frame.georeference:
                sidecar_of(self.waiting[window]).replace(sidecar_of(target))
            elif plan.earlier:
                sidecar_of(target).unlink(missing_ok=True)
        if self.preview and written:
            picture = self.preview.assemble([patch for cut in cuts for patch in cut.patches])
            write_atomically(self.preview_file(dataset), encode_jpeg(picture))
        scene_id = put_scene(dataset, entry)
        apply_drawings(dataset, scene_id)
        return scene_id

    def preview_file(self, dataset: Dataset) -> Path:
        entry = self.plan.entry
        name = f"{entry.folder}.jpg" if entry.kind == "tiled" else next(iter(self.plan.images.values())).file
        return dataset.root / "previews" / name
