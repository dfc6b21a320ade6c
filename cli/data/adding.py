"""What `tile` and `convert` share: their options and their closing report."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..console import finish, next_command, say
from .tables import show_account, show_splits

if TYPE_CHECKING:
    from pwd_data.intake import AddResult

Labels = Annotated[list[Path] | None, Option(metavar="PATH", help="Label files or folders, instead of those beside.")]
Encoding = Annotated[str | None, Option(help="Of label files and tables that are not UTF-8, such as gbk or cp949.")]
CrownSize = Annotated[float | None, Option(metavar="METRES", help="The width of the box that a point label becomes.")]
LabelsCrs = Annotated[str | None, Option(metavar="CRS", help="For layers and point lists that state no CRS.")]
Area = Annotated[Path | None, Option(metavar="FILE", help="Polygons of the ground that was labelled.")]
LabelField = Annotated[str | None, Option(metavar="NAME", help="The attribute or column that holds the class.")]
DefaultLabel = Annotated[str | None, Option(metavar="NAME", help="The label of shapes that have none.")]
Bands = Annotated[str | None, Option(metavar="R,G,B", help="The bands to show as red, green and blue, from 1.")]
Gsd = Annotated[float | None, Option(metavar="METRES", help="Resample to this ground resolution per pixel.")]
SourceGsd = Annotated[float | None, Option(metavar="METRES", help="The resolution of images that do not record it.")]
Platform = Annotated[str | None, Option(metavar="NAME", help="uav, satellite or your own name; guessed by default.")]
Pos = Annotated[Path | None, Option(metavar="FILE", help="A POS table that places raw drone photos.")]
PosCrs = Annotated[str | None, Option(metavar="CRS", help="Of the POS table's eastings and northings.")]
FlightHeight = Annotated[float | None, Option(metavar="METRES", help="The camera's height above the ground.")]
GroundElevation = Annotated[float | None, Option(metavar="METRES", help="The ground's height, as altitudes count it.")]
Focal35 = Annotated[float | None, Option("--focal-35mm", metavar="MM", help="The lens's 35 mm equivalent.")]
GroupBy = Annotated[
    str | None, Option(metavar="REGEX", help="Keep files whose names give the same match in one split, as in ^(\\d+)_")
]

_MOST_PROBLEMS_SHOWN = 30


def shared_arguments(given: dict[str, Any]) -> dict[str, Any]:
    """The keyword arguments that `tile` and `convert` have in common, from a command's parameters."""
    from pwd_data.formats import LabelOptions
    from pwd_data.imagery.pose import PoseOptions
    from pwd_data.imagery.rendering import parse_bands
    from pwd_data.intake import ImageOptions

    def pick(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names}

    bands = None if given["bands"] is None else parse_bands(given["bands"])
    label_reading = pick("encoding", "crown_size", "area", "label_field", "default_label")
    flight = pick("pos", "flight_height", "ground_elevation", "focal_35mm", "encoding")
    return {
        "imagery": ImageOptions(bands=bands, **pick("gsd", "source_gsd", "platform")),
        "labels": LabelOptions(labels=given["labels"] or (), crs=given["labels_crs"], **label_reading),
        "pose": PoseOptions(crs=given["pos_crs"], **flight),
        **pick("dataset", "group_by"),
    }


def report(result: "AddResult", noun: str, dataset: Path, as_json: bool) -> None:
    def show() -> None:
        if result.labels.total:
            show_account("Labels of these sources", result.labels)
        if result.stats and result.stats.images:
            show_splits(result.stats)

    for problem in result.problems[:_MOST_PROBLEMS_SHOWN]:
        say(f"Error: {problem}")
    if len(result.problems) > _MOST_PROBLEMS_SHOWN:
        say(f"... and {len(result.problems) - _MOST_PROBLEMS_SHOWN} more; --json lists them all.")
    statuses = ", ".join(f"{number:,} {status}" for status, number in Counter(s.status for s in result.scenes).items())
    images = sum(scene.images for scene in result.scenes)
    lines = [f"Sources: {statuses}. {noun} from them in {dataset}: {images:,}." if statuses else "Nothing was added."]
    if result.returned_images:
        news = f"Labelled tiles and visited trees: {result.returned_images:,}, of them new or changed: "
        lines = [*(lines if statuses else ()), f"{news}{result.returned_changed:,}."]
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
    else:
        next_step = f"{next_command('pwd-data annotate', dataset)} to label tiles, or this command again with --labels"
    finish(result, as_json, "\n".join(lines), next_step, show, failed=bool(result.problems))
