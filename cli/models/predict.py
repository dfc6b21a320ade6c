from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..console import JsonOption, finish, print_table
from ..grouping import with_groups
from ..options import (
    Area,
    Bands,
    Cluster,
    CrownSize,
    Encoding,
    LabelField,
    LabelsCrs,
    Overwrite,
    Scenes,
    SourceGsd,
    pose_options,
)
from .options import RunOption

if TYPE_CHECKING:
    from pwd_data import PoseOptions
    from pwd_models import Prediction

_FORMATS = ".gpkg, .geojson, .shp, .kml, .gpx, .csv, .xlsx, or .html for a map with pictures"


@with_groups(pose=pose_options)
def command(
    scenes: Scenes,
    outputs: Annotated[list[Path], Option("--output", "-o", metavar="FILE", help=f"{_FORMATS}. Repeat for more.")],
    *,
    run: RunOption = None,
    threshold: Annotated[
        float | None, Option(metavar="SCORE", help="The lowest score listed. [default: the run's]")
    ] = None,
    crs: Annotated[
        str | None,
        Option("--crs", metavar="CRS", help="The grid of easting and northing. [default: the scenes' own, or UTM]"),
    ] = None,
    compartments: Annotated[
        Path | None, Option(metavar="FILE", help="Polygons of sub-compartments, to count the trees in.")
    ] = None,
    compartment_field: Annotated[
        str | None, Option(metavar="NAME", help="The field with their codes, or several with commas.")
    ] = None,
    truth: Annotated[
        list[Path] | None, Option(metavar="PATH", help="Labels of the true trees, to score the list against.")
    ] = None,
    area: Area = None,
    labels_crs: LabelsCrs = None,
    crown_size: CrownSize = None,
    label_field: LabelField = None,
    overlap: Annotated[
        int | None, Option(metavar="PIXELS", help="Of the tiles. [default: from the run's crown sizes]")
    ] = None,
    bands: Bands = None,
    gsd: Annotated[
        float | None, Option(metavar="METRES", help="The resolution to detect at. [default: the run's]")
    ] = None,
    source_gsd: SourceGsd = None,
    pose: "PoseOptions",
    dem: Annotated[Path | None, Option(metavar="FILE", help="Elevations in metres, for raw photos of hills.")] = None,
    encoding: Encoding = None,
    runtime: Annotated[str, Option(metavar="NAME", help="auto, cuda, openvino, onnx or torch.")] = "auto",
    overwrite: Overwrite = False,
    cluster: Cluster = None,
    as_json: JsonOption = False,
) -> None:
    """List each suspected tree of a survey once, with its position."""
    from pwd_data.errors import UsageError
    from pwd_data.formats import LabelOptions
    from pwd_data.imagery.rendering import parse_bands
    from pwd_models import predict

    if not truth and (area or labels_crs or crown_size or label_field):
        raise UsageError("--area, --labels-crs, --crown-size and --label-field describe --truth: give that too.")
    labels = LabelOptions(truth or (), encoding, crown_size, labels_crs, area, label_field)
    result = predict(
        scenes,
        outputs,
        run,
        threshold=threshold,
        overlap=overlap,
        bands=parse_bands(bands) if bands else None,
        gsd=gsd,
        source_gsd=source_gsd,
        pose=pose,
        dem=dem,
        crs=crs,
        compartments=compartments,
        compartment_field=compartment_field,
        truth=labels if truth else None,
        encoding=encoding,
        runtime=runtime,
        overwrite=overwrite,
        cluster=cluster,
    )
    finish(result, as_json, _summary(result), _next_step(result), lambda: _show(result), bool(result.problems))


def _summary(result: "Prediction") -> str:
    area = f", {100 * result.surveyed_km2:,.1f} ha" if result.surveyed_km2 else ""
    written = ", ".join(map(str, result.outputs)) or "nothing"
    done = "Up to date already:" if result.repeated else "Wrote"
    problems = f" Inputs that could not be used: {len(result.problems)}." if result.problems else ""
    return f"Suspected trees: {result.trees:,} (images: {result.scenes:,}{area}). {done} {written}.{problems}"


def _next_step(result: "Prediction") -> str:
    if page := next((path for path in result.outputs if path.suffix.lower() == ".html"), None):
        return f"open {page} in a browser, and check the pictures before sending a crew"
    return "open the list in a GIS or a spreadsheet, or add -o trees.html to see each tree's picture"


def _show(result: "Prediction") -> None:
    print_table("Suspected trees", ["Class", "Trees"], result.by_class.items())
    if result.compartments:
        rows = [
            [row["compartment"], row["status"], row["trees"], row["trees_per_ha"], f"{row['share_surveyed']:.0%}"]
            for row in result.compartments
        ]
        print_table("Compartments", ["Code", "Status", "Trees", "Per ha", "Surveyed"], rows, text_columns=2)
    if score := result.score:
        shares = (score.precision, score.recall, score.false_alarms_per_km2)
        header = ["True", "Found", "Missed", "False alarms", "Precision", "Recall", "False alarms per km²"]
        counts = [score.true_trees, score.found, score.missed, score.false_alarms]
        row = [*counts, *(None if share is None else f"{share:.3f}" for share in shares)]
        print_table("Against the true trees", header, [row], text_columns=0)
