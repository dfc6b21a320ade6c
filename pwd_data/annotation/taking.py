"""Taking in the label files that people saved beside a dataset's own images."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pwd_data.annotation.beside import saved_files
from pwd_data.annotation.drawings import apply_drawings, store_drawing
from pwd_data.clipping import usable_labels
from pwd_data.dataset import Dataset
from pwd_data.errors import InputError
from pwd_data.formats import LabelOptions, find_inputs
from pwd_data.formats.offers import is_sealed_file
from pwd_data.imagery import Frame


@dataclass
class Taken:
    """Work that came back from people."""

    images: int = 0  # that have a saved file, or a visited tree
    changed: int = 0  # of those, the ones that are new or differ from last time
    scene_ids: set[int] = field(default_factory=set)
    problems: list[InputError] = field(default_factory=list)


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
    saved = saved_files(i for i in images if i in named or any(map(i.is_relative_to, folders)))
    for image in saved:
        if is_sealed_file(offer := image.with_suffix(".json")):  # another tool's file has answered it
            offer.unlink()
    inputs = find_inputs(list(saved), replace(options, labels=()), skip=dataset.root)
    taken.problems += inputs.problems
    changed_scenes = set()
    for item in inputs.items:
        image_id, scene_id, width, height, gsd = images[item.image]
        try:
            annotation = item.read(Frame(width, height), gsd)
            if annotation and annotation.area is not None:
                reasons = ", ".join(sorted({each.reason for each in annotation.left_out}))
                raise InputError(annotation.file, f"none of its shapes gives a box ({reasons})", "Draw rectangles.")
        except InputError as error:
            taken.problems.append(error)
            continue
        if annotation is None:
            continue
        taken.images += 1
        taken.scene_ids.add(scene_id)
        file = annotation.file.relative_to(dataset.root).as_posix()
        if store_drawing(db, image_id, file, *usable_labels(annotation, width, height)):
            taken.changed += 1
            changed_scenes.add(scene_id)
    for scene_id in sorted(changed_scenes):
        apply_drawings(dataset, scene_id)
