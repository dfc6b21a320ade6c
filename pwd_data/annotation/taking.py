"""Taking in the label files that people saved beside a dataset's own images."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pwd_data.annotation.beside import saved_files
from pwd_data.annotation.drawings import apply_drawings, store_drawing
from pwd_data.clipping import usable_labels
from pwd_data.dataset import Dataset
from pwd_data.errors import InputError
from pwd_data.formats import LabelOptions, find_inputs
from pwd_data.formats.offers import comes_from_offer, is_sealed_file
from pwd_data.imagery import Frame

log = logging.getLogger(__name__)


@dataclass
class Taken:
    """Work that came back from people."""

    images: int = 0  # that have a saved file, or a visited tree
    changed: int = 0  # of those, the ones that are new or differ from last time
    scene_ids: set[int] = field(default_factory=set)
    problems: list[InputError] = field(default_factory=list)


def _drop_deleted(dataset: Dataset, without_file: list[tuple[int, int]]) -> set[int]:
    """Deleting a label file undoes its drawing. Takes image and scene ids, and returns the scenes that changed."""
    drawn = {key for (key,) in dataset.db.execute("SELECT image_id FROM drawings EXCEPT SELECT image_id FROM chips")}
    undone = [pair for pair in without_file if pair[0] in drawn]
    dataset.db.executemany("DELETE FROM drawings WHERE image_id = ?", [pair[:1] for pair in undone])
    if undone:
        log.warning("Images whose label file was deleted, and that are as they were before it: %d.", len(undone))
    return {scene_id for _, scene_id in undone}


def take_in(dataset: Dataset, within: Sequence[Path], options: LabelOptions, taken: Taken) -> None:
    """Store the drawing of each image at or below `within`, and merge its trees into its scene's."""
    db, folder = dataset.db, dataset.root / "images"
    rows = db.execute(
        "SELECT i.file, i.id, scene_id, i.width, i.height, gsd FROM images i JOIN scenes s ON s.id = scene_id "
        "WHERE kind != 'mosaic'"
    )
    images = {folder / row[0]: row[1:] for row in rows}
    named = {path.with_suffix(".jpg") for path in within if path.is_file()}
    folders = [path for path in within if path.is_dir()]
    wanted = {image for image in images if image in named or any(map(image.is_relative_to, folders))}
    saved = saved_files(wanted)
    changed_scenes = _drop_deleted(dataset, [images[image][:2] for image in wanted if image not in saved])
    taken.scene_ids |= changed_scenes
    for image in saved:
        if is_sealed_file(offer := image.with_suffix(".json")):  # another tool's file has answered it
            offer.unlink()
    inputs = find_inputs(list(saved), replace(options, labels=()), skip=dataset.root)
    taken.problems += inputs.problems
    for item in inputs.items:
        image_id, scene_id, width, height, gsd = images[item.image]
        try:
            annotation = item.read(Frame(width, height), gsd)
            if annotation and annotation.area is not None:
                reasons = ", ".join(sorted({each.reason for each in annotation.left_out}))
                raise InputError(annotation.file, f"none of its shapes gives a box ({reasons})", "Draw rectangles.")
            usable = usable_labels(annotation, width, height) if annotation else None
        except InputError as error:
            taken.problems.append(error)
            continue
        if annotation is None or usable is None:
            continue
        taken.images += 1
        taken.scene_ids.add(scene_id)
        file = annotation.file.relative_to(dataset.root).as_posix()
        if store_drawing(db, image_id, file, *usable, saw_existing=comes_from_offer(annotation.file)):
            taken.changed += 1
            changed_scenes.add(scene_id)
    for scene_id in sorted(changed_scenes):
        apply_drawings(dataset, scene_id)
