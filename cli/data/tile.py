from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption
from ..options import Cluster, GroupBy, Scenes
from .adding import report, with_reading_options

if TYPE_CHECKING:
    from pwd_data import ImageOptions, LabelOptions, PoseOptions


@with_reading_options
def command(
    scenes: Scenes,
    *,
    dataset: DatasetOption = DEFAULT_DATASET,
    size: Annotated[int | None, Option(metavar="PIXELS", help="The side of a tile. [default: 640]")] = None,
    overlap: Annotated[
        int | None, Option(metavar="PIXELS", help="The least overlap; make it a large crown's width. [default: size/5]")
    ] = None,
    empty: Annotated[
        float | None, Option(metavar="FRACTION", help="The share of tiles without targets to keep. [default: 1]")
    ] = None,
    labels: "LabelOptions",
    imagery: "ImageOptions",
    pose: "PoseOptions",
    group_by: GroupBy = None,
    cluster: Cluster = None,
    as_json: JsonOption = False,
) -> None:
    """Cut scenes and their labels into tiles."""
    from pwd_data import tile

    result = tile(
        scenes,
        dataset,
        size=size,
        overlap=overlap,
        empty=empty,
        imagery=imagery,
        labels=labels,
        pose=pose,
        group_by=group_by,
        cluster=cluster,
    )
    report(result, "Tiles", dataset, as_json)
