from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..clustering import ClusterOption
from ..console import DEFAULT_DATASET, DatasetOption, JsonOption
from . import adding


def command(
    scenes: Annotated[list[Path], Argument(metavar="SCENE...", help="Photos, rasters or folders of them.")],
    dataset: DatasetOption = DEFAULT_DATASET,
    size: Annotated[int | None, Option(metavar="PIXELS", help="The side of a tile.  [default: 640]")] = None,
    overlap: Annotated[
        int | None,
        Option(metavar="PIXELS", help="The least overlap; make it a large crown's width.  [default: size/5]"),
    ] = None,
    empty: Annotated[
        float | None, Option(metavar="FRACTION", help="The share of tiles without targets to keep.  [default: 1]")
    ] = None,
    labels: adding.Labels = None,
    encoding: adding.Encoding = None,
    crown_size: adding.CrownSize = None,
    labels_crs: adding.LabelsCrs = None,
    area: adding.Area = None,
    label_field: adding.LabelField = None,
    default_label: adding.DefaultLabel = None,
    bands: adding.Bands = None,
    gsd: adding.Gsd = None,
    source_gsd: adding.SourceGsd = None,
    platform: adding.Platform = None,
    pos: adding.Pos = None,
    pos_crs: adding.PosCrs = None,
    flight_height: adding.FlightHeight = None,
    ground_elevation: adding.GroundElevation = None,
    focal_35mm: adding.Focal35 = None,
    group_by: adding.GroupBy = None,
    cluster: ClusterOption = None,
    as_json: JsonOption = False,
) -> None:
    """Cut scenes and their labels into tiles."""
    shared = adding.shared_arguments(locals())
    from pwd_data.tiling import tile

    result = tile(scenes, size=size, overlap=overlap, empty=empty, cluster=cluster, **shared)
    adding.report(result, "Tiles", dataset, as_json)
