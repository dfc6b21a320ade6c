from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption
from ..options import GroupBy
from .adding import report, with_reading_options

if TYPE_CHECKING:
    from pwd_data import ImageOptions, LabelOptions, PoseOptions


@with_reading_options
def command(
    sources: Annotated[list[Path], Argument(metavar="SOURCE", help="Folders, images, label files or crews' lists.")],
    *,
    dataset: DatasetOption = DEFAULT_DATASET,
    labels: "LabelOptions",
    imagery: "ImageOptions",
    pose: "PoseOptions",
    group_by: GroupBy = None,
    as_json: JsonOption = False,
) -> None:
    """Add labelled images uncut, in any label format."""
    from pwd_data import convert

    result = convert(sources, dataset, imagery=imagery, labels=labels, pose=pose, group_by=group_by)
    report(result, "Images", dataset, as_json)
