"""Guards on replacing a scene that is in the dataset already, so that a forgotten option loses nothing."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pwd_data import boxes
from pwd_data.dataset import Dataset
from pwd_data.errors import InputError
from pwd_data.intake.earlier import Earlier
from pwd_data.stages import name_key
from pwd_data.windows import Window

if TYPE_CHECKING:
    from pwd_data.intake.planning import Plan

_OR_REMOVE = "or take the scene out first with `pwd-data remove`. The dataset keeps what it has."

log = logging.getLogger(__name__)


def refuse_losses(dataset: Dataset, plan: "Plan", earlier: Earlier) -> None:
    entry, annotation, path = plan.entry, plan.annotation, plan.source.item.image
    if earlier.kind == "tiled" and entry.kind == "whole":
        raise InputError(path, "it is in the dataset as tiles", f"Use `pwd-data tile`, {_OR_REMOVE}")
    if earlier.place == "earth" and entry.place is None:
        raise InputError(path, "it had a position, and this command gives it none", f"Give --pos again, {_OR_REMOVE}")
    if earlier.settings.has_area and annotation and annotation.area is None:
        cause = "only a part of it was labelled, and this command would take all of it as checked"
        raise InputError(path, cause, f"Give --area again, {_OR_REMOVE}")
    if earlier.label_file is None:
        return
    if earlier.label_file == entry.label_file:
        _refuse_garbling(dataset, plan, earlier)
        is_same = plan.version.labels in (earlier.labels_version or "").split()
        if (naming := earlier.settings.naming) and not plan.settings.naming and not is_same:
            cause = f"its labels were read with {naming}, and this command would name them otherwise"
            raise InputError(path, cause, f"Give that again, {_OR_REMOVE}")
        return
    query = "SELECT xmin, ymin, xmax, ymax FROM labels WHERE scene_id = ?"
    before = boxes.as_boxes(dataset.db.execute(query, (earlier.id,)).fetchall())
    staying = np.unique(boxes.overlapping(before, boxes.as_boxes([label.box for label in entry.labels]))[0])
    if annotation and 2 * len(staying) >= len(before):
        return  # a corrected version under a new name
    if Path(earlier.label_file).exists():
        cause = f"this command would drop {len(before) - len(staying):,} labels that it has from {earlier.label_file}"
        raise InputError(path, cause, f"Name that file too with --labels, mend any error in it, {_OR_REMOVE}")
    log.warning("%s is gone, so %s loses the labels that it gave.", earlier.label_file, path.name)


def _refuse_garbling(dataset: Dataset, plan: "Plan", earlier: Earlier) -> None:
    """An --encoding that is meant for other files of the folder can turn this one's names into nonsense."""
    before, now = earlier.settings.encoding, plan.settings.encoding
    if before == now:
        return
    known = {key for (key,) in dataset.db.execute("SELECT key FROM names")}
    for name in {label.name for label in plan.entry.labels}:
        if not name.isascii() and name_key(name) not in known:
            cause = f'it was read as {before or "UTF-8"} before, and as {now or "UTF-8"} it has the label "{name}"'
            remedy = f"Give files in different encodings to separate commands, {_OR_REMOVE}"
            raise InputError(str(earlier.label_file), cause, remedy)


def keep_worked_on(dataset: Dataset, plan: "Plan", earlier: Earlier) -> None:
    """An image that a person has labelled must stay, with the same pixels."""
    scene, path = plan.source.scene, plan.source.item.image
    planned = {image.file: window for window, image in plan.images.items()}
    for sample in earlier.worked_on(dataset):
        labelled = f"people have labelled its images, such as {sample.file}"
        if earlier.digest != plan.entry.digest:
            raise InputError(path, f"{labelled}, and it has changed since", "Add the new scene under another name.")
        exact = np.array(sample.window) / np.tile(scene.scale, 2)
        window = Window(round(exact[0]), round(exact[1]), sample.width, sample.height)
        fits = np.allclose(exact, window, atol=0.01) and planned.get(sample.file, window) == window
        if not fits or earlier.kind != plan.entry.kind:
            remedy = "Leave out --size and --gsd to keep the earlier ones, or use another --dataset."
            raise InputError(path, f"{labelled}, and this command would cut it otherwise", remedy)
        if sample.file not in planned:
            plan.add_images({window: sample.file})
    plan.missing = sorted(plan.images, key=lambda window: (window.y, window.x))


def inherited_splits(dataset: Dataset, plan: "Plan", earlier: Earlier) -> dict[str, str]:
    """The split of each planned image by the ground that it covers, so that train's ground never becomes val's."""
    rows = dataset.db.execute(
        "SELECT split, x, y, x + window_width, y + window_height FROM listed WHERE scene_id = ?", (earlier.id,)
    ).fetchall()
    if not rows or earlier.digest != plan.entry.digest or earlier.place != plan.entry.place:
        return {}
    touched: list[set[str]] = [set() for _ in plan.images]
    pairs = boxes.overlapping(plan.source.bounds(list(plan.images)), boxes.as_boxes([row[1:] for row in rows]))
    for new, old in zip(*pairs, strict=True):
        touched[new].add(rows[old][0])
    # New ground is left to be assigned; ground of several splits can only be trained on.
    images = zip(plan.images.values(), touched, strict=True)
    return {image.file: splits.pop() if len(splits) == 1 else "train" for image, splits in images if splits}
