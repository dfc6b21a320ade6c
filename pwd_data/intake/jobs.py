"""One scene on its way into the dataset. Its files wait in a scratch folder until all of it has been read."""

import secrets
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pwd_data.errors import InputError
from pwd_data.files import sidecar_of, write_atomically
from pwd_data.imagery.jpeg import encode_jpeg
from pwd_data.imagery.photo import Photo
from pwd_data.imagery.preview import Preview
from pwd_data.intake.cutting import Cut, Piece, cut_piece
from pwd_data.intake.earlier import version_of
from pwd_data.intake.planning import Plan
from pwd_data.intake.receipts import Finished, read_receipts, write_receipt

# Handing over costs as much as copying a small image, so such pieces travel together.
_BATCH_PIXELS, _BATCH_PIECES = 16_000_000, 64

Task = tuple[Piece, Path | None]  # and the folder for its receipt


class Job:
    def __init__(self, plan: Plan, root: Path, scratch: Path, workers: int) -> None:
        self.plan, self.root, self.folder = plan, root, root / "images"
        scene, entry = plan.source.scene, plan.entry
        is_new = len(plan.missing) == len(plan.images)
        worth_seeing = not isinstance(scene, Photo) and (entry.kind == "tiled" or scene.rendering.low is not None)
        self.preview = Preview(scene.width, scene.height) if is_new and worth_seeing else None
        self.finished, receipts = Finished(), None
        if len(plan.images) > 1 and plan.missing:
            receipts = scratch / version_of(entry.source, entry.pixels_version)
            self.finished = read_receipts(receipts, {w: self.folder / plan.images[w].file for w in plan.missing})
        # Fresh names, since the workers of a killed command may still be writing under theirs.
        name = secrets.token_hex(8)
        left = [window for window in plan.missing if window not in self.finished.has_pixels]
        files = {window: scratch / f"{name}-{number}.jpg" for number, window in enumerate(left)}
        self.tasks: list[Task] = [
            (Piece(scene, {window: files[window] for window in windows}, self.preview), receipts)
            for windows in scene.pieces(left, workers)
        ]

    def take(self, cuts: Sequence[Cut | InputError]) -> None:
        """Move the tiles into place and drop those of nodata from the plan. Raises InputError, having moved none."""
        plan, finished = self.plan, self.finished
        for (piece, _), cut in zip(self.tasks, cuts, strict=True):
            if isinstance(cut, InputError):
                raise cut
            finished.patches += cut.patches
            for window in cut.written:
                waiting, target = piece.files[window], self.folder / plan.images[window].file
                finished.has_pixels[window], finished.moves[target] = True, waiting
                if plan.entry.georeference:
                    finished.moves[sidecar_of(target)] = sidecar_of(waiting)
        for target, waiting in finished.moves.items():
            if plan.earlier and not plan.entry.georeference:
                sidecar_of(target).unlink(missing_ok=True)
            _move(waiting, target)
        for window in plan.missing:
            if not finished.has_pixels.get(window):
                del plan.images[window]
                plan.nodata_tiles += 1
        if self.preview and finished.patches:
            # Patches overlap, so their order must not depend on how the scene was cut into pieces.
            picture = self.preview.assemble(sorted(finished.patches, key=lambda patch: patch[0]))
            write_atomically(self.preview_file(), encode_jpeg(picture))

    def preview_file(self) -> Path:
        entry = self.plan.entry
        name = f"{entry.folder}.jpg" if entry.kind == "tiled" else next(iter(self.plan.images.values())).file
        return self.root / "previews" / name


def _move(waiting: Path, target: Path) -> None:
    try:
        waiting.replace(target)
    except FileNotFoundError:
        target.parent.mkdir(parents=True, exist_ok=True)
        waiting.replace(target)


def in_batches(tasks: Iterable[Task], most: int) -> Iterator[list[Task]]:
    batch, pixels = [], 0
    for task in tasks:
        batch.append(task)
        pixels += sum(window.width * window.height for window in task[0].files)
        if task[1] or pixels >= _BATCH_PIXELS or len(batch) >= min(most, _BATCH_PIECES):
            yield batch
            batch, pixels = [], 0
    if batch:
        yield batch


def cut_batch(batch: Sequence[Task]) -> list[Cut | InputError]:
    """What a worker runs."""
    cuts: list[Cut | InputError] = []
    for piece, receipts in batch:
        try:
            cut = cut_piece(piece)
            if receipts:
                write_receipt(receipts, piece, cut)
            cuts.append(cut)
        except InputError as error:
            cuts.append(error)
        except OSError as error:
            error.filename = error.filename or str(next(iter(piece.files.values())).parent)  # a full disk names none
            raise
    return cuts
