"""What `tile` and `convert` share: their options and their closing report."""

import textwrap
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from ..console import finish, next_command
from ..grouping import with_groups
from ..options import image_options, label_options, pose_options
from .tables import show_account, show_splits

if TYPE_CHECKING:
    from pwd_data import AddResult

_LONGEST_LIST = 200

with_reading_options = with_groups(labels=label_options, imagery=image_options, pose=pose_options)


def report(result: "AddResult", noun: str, dataset: Path, as_json: bool) -> None:
    def show() -> None:
        if result.labels.total:
            show_account("Labels of these sources", result.labels)
        if result.stats and result.stats.images:
            show_splits(result.stats)

    statuses = ", ".join(f"{number:,} {status}" for status, number in Counter(s.status for s in result.scenes).items())
    images = sum(scene.images for scene in result.scenes)
    lines = [f"Sources: {statuses}. {noun} from them in {dataset}: {images:,}." if statuses else "Nothing was added."]
    if result.returned_images:
        news = f"Labelled tiles and visited trees: {result.returned_images:,}, of them new or changed: "
        lines = [*(lines if statuses else ()), f"{news}{result.returned_changed:,}."]
    if result.labels.kept and result.stats:
        names = textwrap.shorten(", ".join(result.stats.class_names), _LONGEST_LIST, placeholder=" and more")
        lines.append(f"Learned as diseased: {names}. `{next_command('pwd-data classes', dataset)}` changes that.")
    if result.copies:
        lines.append(f"Passed over as copies of other sources: {len(result.copies):,}.")
    if nodata := sum(scene.nodata_tiles for scene in result.scenes):
        lines.append(f"Skipped for holding only nodata: {nodata:,}.")
    if unlabelled := [Path(scene.source).name for scene in result.scenes if scene.label_file is None]:
        lines.append(
            f"Without a label file: {len(unlabelled):,}, such as {unlabelled[0]}. Unchecked images are not trained on."
        )
    if result.problems:
        lines.append(f"Could not be used: {len(result.problems):,}.")
        next_step = "put the errors right and run this command again; finished work is not repeated"
    elif result.stats and result.stats.boxes:
        next_step = next_command("pwd-data build-text", dataset)
    elif result.labels.left_out:
        next_step = "no label was kept: see why in the table above, and run this command again"
    else:
        next_step = f"{next_command('pwd-data annotate', dataset)} to label tiles, or this command again with --labels"
    finish(result, as_json, "\n".join(lines), next_step, show, failed=bool(result.problems))
