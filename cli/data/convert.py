from pathlib import Path
from typing import Annotated

from typer import Argument

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption
from . import adding


def command(
    sources: Annotated[list[Path], Argument(metavar="SOURCE...", help="Folders, images or label files.")],
    dataset: DatasetOption = DEFAULT_DATASET,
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
    as_json: JsonOption = False,
) -> None:
    """Add labelled images uncut, in any label format."""
    shared = adding.shared_arguments(locals())
    from pwd_data.converting import convert

    adding.report(convert(sources, **shared), "Images", dataset, as_json)
