"""The options that say how imagery, labels and flights are read."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from pwd_data import ImageOptions, LabelOptions, PoseOptions

Scenes = Annotated[list[Path], Argument(metavar="SCENE", help="Photos, rasters or folders of them.")]
Bands = Annotated[str | None, Option(metavar="R,G,B", help="The bands to show as red, green and blue, from 1.")]
SourceGsd = Annotated[float | None, Option(metavar="METRES", help="The resolution of images that do not record it.")]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="Of the label files and layers, such as gbk or cp949. [default: utf-8]")
]
CrownSize = Annotated[float | None, Option(metavar="METRES", help="The width of the box that a point label becomes.")]
LabelsCrs = Annotated[str | None, Option(metavar="CRS", help="For layers and point lists that state no CRS.")]
Area = Annotated[Path | None, Option(metavar="FILE", help="Polygons of the ground that was labelled.")]
LabelField = Annotated[str | None, Option(metavar="NAME", help="The attribute or column that holds the class.")]
GroupBy = Annotated[
    str | None, Option(metavar="REGEX", help="Keep files whose names give the same match in one split, as in ^(\\d+)_")
]
Cluster = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Work on the Dask cluster with this scheduler, such as tcp://10.0.0.5:8786."),
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace output files that exist.")]


def label_options(
    labels: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Label files or folders, instead of those beside.")
    ] = None,
    encoding: Encoding = None,
    crown_size: CrownSize = None,
    labels_crs: LabelsCrs = None,
    area: Area = None,
    label_field: LabelField = None,
    default_label: Annotated[str | None, Option(metavar="NAME", help="The label of shapes that have none.")] = None,
) -> "LabelOptions":
    from pwd_data import LabelOptions

    return LabelOptions(labels or (), encoding, crown_size, labels_crs, area, label_field, default_label)


def image_options(
    bands: Bands = None,
    gsd: Annotated[float | None, Option(metavar="METRES", help="Resample to this ground resolution per pixel.")] = None,
    source_gsd: SourceGsd = None,
    platform: Annotated[
        str | None, Option(metavar="NAME", help="uav, satellite or your own name. [default: by the resolution]")
    ] = None,
) -> "ImageOptions":
    from pwd_data import ImageOptions
    from pwd_data.imagery.rendering import parse_bands

    return ImageOptions(None if bands is None else parse_bands(bands), gsd, source_gsd, platform)


def pose_options(
    pos: Annotated[Path | None, Option(metavar="FILE", help="A POS table that places raw drone photos.")] = None,
    pos_crs: Annotated[str | None, Option(metavar="CRS", help="Of the POS table's eastings and northings.")] = None,
    pos_encoding: Annotated[
        str | None, Option(metavar="NAME", help="Of the POS table, such as gbk or cp949. [default: utf-8]")
    ] = None,
    flight_height: Annotated[
        float | None, Option(metavar="METRES", help="The camera's height above the ground.")
    ] = None,
    ground_elevation: Annotated[
        float | None, Option(metavar="METRES", help="The ground's height, as altitudes count it.")
    ] = None,
    focal_35mm: Annotated[float | None, Option(metavar="MM", help="The lens's 35 mm equivalent.")] = None,
) -> "PoseOptions":
    from pwd_data import PoseOptions

    return PoseOptions(pos, flight_height, ground_elevation, focal_35mm, pos_crs, pos_encoding)
