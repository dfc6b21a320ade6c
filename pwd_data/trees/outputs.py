"""The tree list as files for crews and offices. The extension picks the format."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

import numpy as np
import pandas as pd

from pwd_data.annotation.field import has_verdicts
from pwd_data.errors import InputError, UsageError
from pwd_data.imagery.georeference import WGS84
from pwd_data.staging import Staging, stage
from pwd_data.trees.compartments import Compartments
from pwd_data.trees.datums import check_datum
from pwd_data.trees.finding import TreeMap
from pwd_data.trees.listing import COLUMNS
from pwd_data.trees.planning import Survey
from pwd_data.trees.writers import MAP_DRIVERS, write_csv, write_excel, write_layer, write_points

SUFFIXES = (*MAP_DRIVERS, ".csv", ".xlsx", ".html")
_WGS84_ONLY = (".geojson", ".kml", ".gpx")
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")


def claim_outputs(paths: Sequence[Path], overwrite: bool = False, job: str = "") -> AbstractContextManager[Staging]:
    """Hold the outputs for one `job`."""
    if not paths:
        raise UsageError("Name at least one file to write.")
    for path in paths:
        if path.suffix.lower() not in SUFFIXES:
            raise UsageError(f"{path}: the extension picks the format, and must be one of {', '.join(SUFFIXES)}.")
    return stage(paths, job, overwrite)


def files_of(paths: Sequence[Path], with_compartments: bool) -> list[Path]:
    """All that writing these outputs would replace."""
    return [file for path in paths for file in (path, *_parts(path), *_beside(path, with_compartments))]


def check_outputs(claim: Staging, paths: Sequence[Path], survey: Survey, compartments: Compartments | None) -> None:
    """Raise, before the long work, if an output would replace a file unasked or could not place its trees."""
    for path in paths:
        if has_verdicts(path):
            raise InputError(path, "it holds a crew's verdicts, so it is never replaced", "Give another name.")
        if path.suffix.lower() in _WGS84_ONLY:
            remedy = "Write .gpkg, .shp or .xlsx, on the scene's own grid; or reproject the scene in a GIS."
            check_datum(survey, WGS84, path, remedy)
    if compartments:
        check_datum(survey, compartments.crs, compartments.path)
    claim.check(files_of(paths, compartments is not None))


def write_trees(
    found: TreeMap,
    path: Path,
    compartments: Compartments | None = None,
    overwrite: bool = False,
    claim: Staging | None = None,
) -> list[Path]:
    """Write the list, and with `compartments` their counts. Gives the files written, without a Shapefile's parts.

    Map formats hold only the trees that have a position. `claim` is from a `claim_outputs` that included `path`.
    """
    suffix, trees, counts = path.suffix.lower(), found.trees, None
    if compartments:
        counts = compartments.summarise(trees, found.surveyed)
        codes = np.array([*compartments.codes, ""], object)[compartments.locate(trees)]
        trees = trees.assign(compartment=pd.array(codes, "string"))
    rows = trees[COLUMNS + ["compartment"] * bool(compartments)]
    if not found.on_wgs84:
        rows = rows.assign(longitude=np.nan, latitude=np.nan)
    if suffix not in (".kml", ".gpx"):
        rows = rows.assign(status=pd.array([""] * len(rows), "string"))  # for the crew to fill in
    with (
        nullcontext(claim) if claim else claim_outputs([path], overwrite) as staging,
        staging.drafting(path, _parts(path)) as draft,
    ):
        if suffix == ".html":
            from pwd_data.trees.page import render_page

            draft.write_text(render_page(found, trees, compartments, counts), encoding="utf-8", errors="replace")
        elif suffix == ".xlsx":
            write_excel(draft, {"trees": rows} | ({} if counts is None else {"compartments": counts}))
        elif suffix == ".csv":
            write_csv(draft, rows)
        else:
            write_points(draft, rows[trees.longitude.notna()], found.crs)
        if suffix == ".gpkg" and compartments:
            write_layer(draft, "compartments", counts, compartments.outlines, "MultiPolygon", WGS84)
        for file in _beside(draft, counts is not None):
            write_csv(file, counts)
    return [path, *_beside(path, counts is not None)]


def _beside(path: Path, with_compartments: bool) -> list[Path]:
    """The file of the counts, for a format that holds only one table."""
    is_needed = with_compartments and path.suffix.lower() not in (".gpkg", ".xlsx", ".html")
    return [path.with_name(f"{path.stem}_compartments.csv")] if is_needed else []


def _parts(path: Path) -> list[Path]:
    """Files that a GIS reads together with this one. An old index or log would describe other points."""
    if path.suffix.lower() == ".gpkg":
        return [path.with_name(path.name + ending) for ending in ("-wal", "-shm", "-journal")]
    return [path.with_suffix(part) for part in _SHAPEFILE_PARTS] if path.suffix.lower() == ".shp" else []
