"""The tree list as files for crews and offices. The extension picks the format."""

import re
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from pyogrio import errors, raw
from pyproj import CRS

from pwd_data.errors import InputError, UsageError
from pwd_data.imagery.georeference import WGS84
from pwd_data.trees.compartments import Compartments
from pwd_data.trees.finding import TreeMap
from pwd_data.trees.listing import COLUMNS, parse_crs

# These need a position for every tree.
MAP_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".shp": "ESRI Shapefile", ".kml": "KML", ".gpx": "GPX"}
SUFFIXES = (*MAP_DRIVERS, ".csv", ".xlsx", ".html")
_OPTIONS: dict[str, dict[str, Any]] = {
    # Version 1.2 opens without a warning in older QGIS and ArcGIS.
    ".gpkg": {"dataset_options": {"VERSION": "1.2"}},
    ".geojson": {"layer_options": {"RFC7946": "YES", "COORDINATE_PRECISION": "9"}},
    ".shp": {"encoding": "UTF-8"},
    ".gpx": {"dataset_options": {"GPX_USE_EXTENSIONS": "YES", "CREATOR": "pwd-models"}},
}
# GDAL would read 007 in a GPX extension as a number, so the code goes in GPX's own comment.
_RENAMED = {".shp": {"compartment": "compart"}, ".gpx": {"description": "desc", "compartment": "cmt"}}
_SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".qix", ".sbn", ".sbx")
_EXCEL_ROWS = 1_048_575
_CONTROL_CHARACTERS = r"[\x00-\x08\x0b-\x1f]"  # XML cannot hold them


def check_outputs(paths: Sequence[Path], with_compartments: bool = False, overwrite: bool = False) -> None:
    """Raise before any work is done if one of the files could not be written, or would replace another unasked."""
    for path in paths:
        if path.suffix.lower() not in SUFFIXES:
            raise UsageError(f"{path}: the extension picks the format, and must be one of {', '.join(SUFFIXES)}.")
        for file in _files(path, with_compartments):
            if file.is_dir() or (file.exists() and not overwrite):
                raise InputError(file, "it exists already", "Give another name, or --overwrite to replace a file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()


def write_trees(
    found: TreeMap, path: Path, compartments: Compartments | None = None, overwrite: bool = False
) -> list[Path]:
    """Write the list, and with `compartments` their counts. Gives the files written, without a Shapefile's parts.

    Map formats hold only the trees that have a position.
    """
    check_outputs([path], compartments is not None, overwrite)
    suffix, trees, counts = path.suffix.lower(), found.trees, None
    if compartments:
        counts = compartments.summarise(trees, found.surveyed)
        trees = trees.assign(
            compartment=pd.array(np.array([*compartments.codes, ""])[compartments.locate(trees)], "string")
        )
    rows = trees[COLUMNS + ["compartment"] * bool(compartments)]
    if suffix not in (".kml", ".gpx"):
        rows = rows.assign(status=pd.array([""] * len(rows), "string"))  # for the crew to fill in
    # Files appear whole or not at all.
    with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
        partial = Path(folder, path.stem + suffix)
        if suffix == ".html":
            from pwd_data.trees.page import render_page

            partial.write_text(render_page(found, trees, compartments, counts), encoding="utf-8")
        elif suffix == ".xlsx":
            _write_excel(partial, {"trees": rows, "compartments": counts})
        elif suffix == ".csv":
            _write_csv(partial, rows)
        else:
            _write_points(partial, rows.dropna(subset="longitude"), found.crs)
        if suffix == ".gpkg" and compartments and counts is not None:
            _write_layer(partial, "compartments", counts, compartments.outlines, "MultiPolygon", WGS84)
        elif counts is not None and (beside := _counts_file(partial)):
            _write_csv(beside, counts)
        if suffix == ".shp":  # an old index would describe other points
            for part in _SHAPEFILE_PARTS:
                path.with_suffix(part).unlink(missing_ok=True)
        for file in Path(folder).iterdir():
            file.replace(path if file == partial else path.with_name(file.name))
    return [path, *filter(None, [_counts_file(path) if compartments else None])]


def _counts_file(path: Path) -> Path | None:
    holds_two_tables = path.suffix.lower() in (".gpkg", ".xlsx", ".html")
    return None if holds_two_tables else path.with_name(f"{path.stem}_compartments.csv")


def _files(path: Path, with_compartments: bool) -> list[Path]:
    parts = [path.with_suffix(part) for part in _SHAPEFILE_PARTS] if path.suffix.lower() == ".shp" else []
    return [path, *parts, *filter(None, [_counts_file(path) if with_compartments else None])]


def _replace_in_texts(rows: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    texts = rows.select_dtypes("string")
    return rows.assign(
        **{name: texts[name].str.replace(re.compile(pattern), replacement, regex=True) for name in texts}
    )


def _write_csv(path: Path, rows: pd.DataFrame) -> None:
    # Excel needs the BOM, and would run a cell that starts like a formula.
    rows = _replace_in_texts(rows, r"^(?=\s*[=+\-@])", "'")
    rows.to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def _write_excel(path: Path, sheets: dict[str, pd.DataFrame | None]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    def cell(value: Any) -> Any:
        if not isinstance(value, str) or not value:
            return None if pd.isna(value) or value == "" else value
        text = WriteOnlyCell(sheet, value)
        text.data_type, text.number_format = "s", "@"  # never a formula, and 007 keeps its zeros when edited
        return text

    book = Workbook(write_only=True)
    for title, rows in sheets.items():
        if rows is None:
            continue
        if len(rows) > _EXCEL_ROWS:
            raise InputError(path.name, f"Excel cannot hold {len(rows):,} rows", "Write .gpkg or .csv.")
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "B2"
        sheet.column_dimensions["A"].width, sheet.sheet_format.defaultColWidth = 14, 14
        sheet.append(list(rows))
        for row in _replace_in_texts(rows, _CONTROL_CHARACTERS, " ").itertuples(index=False):
            sheet.append([cell(value) for value in row])
    book.save(path)


def _write_points(path: Path, rows: pd.DataFrame, grid: str | None) -> None:
    on_grid = grid and path.suffix in (".gpkg", ".shp")
    points = shapely.points(rows[["easting", "northing"] if on_grid else ["longitude", "latitude"]].to_numpy())
    if path.suffix in (".kml", ".gpx"):
        # Google Earth and GPS receivers show a point's name and description.
        about = [
            f"Suspected tree, {stage or 'stage unknown'}, score {score:.2f}, crown {width:.1f} m"
            for stage, score, width in zip(rows.stage, rows.score, rows.crown_m, strict=True)
        ]
        rows = rows.assign(name=rows.id.astype(str), description=pd.array(about, "string"))
        rows = _replace_in_texts(rows, _CONTROL_CHARACTERS, " ")
    rows = rows.rename(columns=_RENAMED.get(path.suffix, {}))
    _write_layer(path, "trees", rows, points, "Point", parse_crs(grid) if grid and on_grid else WGS84)


def _write_layer(path: Path, name: str, rows: pd.DataFrame, shapes: np.ndarray, kind: str, crs: CRS | str) -> None:
    contents = shapely.to_wkb(shapes), [rows[column].to_numpy() for column in rows], list(rows)
    layer = {"layer": None if path.suffix == ".shp" else name, "geometry_type": kind, "crs": CRS(crs).to_wkt()}
    try:
        with warnings.catch_warnings(action="ignore"):
            raw.write(str(path), *contents, driver=MAP_DRIVERS[path.suffix], **layer, **_OPTIONS.get(path.suffix, {}))
    except (errors.DataSourceError, errors.DataLayerError) as error:
        raise InputError(path.name, f"it cannot be written ({error})", "Check the free disk space.") from error
