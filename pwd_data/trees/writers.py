"""Rows as CSV, Excel and GIS files, in which text stays text."""

import io
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from pwd_data.imagery.georeference import WGS84
from pwd_data.trees.listing import parse_crs

# These need a position for every tree.
MAP_DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".shp": "ESRI Shapefile", ".kml": "KML", ".gpx": "GPX"}
_OPTIONS: dict[str, dict[str, Any]] = {
    # Version 1.2 opens without a warning in older QGIS and ArcGIS.
    ".gpkg": {"dataset_options": {"VERSION": "1.2"}},
    ".geojson": {"layer_options": {"RFC7946": "YES", "COORDINATE_PRECISION": "9"}},
    ".shp": {"encoding": "UTF-8"},
    ".gpx": {"dataset_options": {"GPX_USE_EXTENSIONS": "YES", "CREATOR": "pwd-models"}},
}
# GDAL would read 007 in a GPX extension as a number, so the code goes in GPX's own comment.
_RENAMED = {".shp": {"compartment": "compart"}, ".gpx": {"description": "desc", "compartment": "cmt"}}
EXCEL_ROWS = 1_048_575  # on one sheet, below the header
_CONTROL_CHARACTERS = r"[\x00-\x08\x0b-\x1f\ufffe\uffff]"  # XML cannot hold them


def _replace_in_texts(rows: pd.DataFrame, pattern: str, replacement: str) -> pd.DataFrame:
    texts = rows.select_dtypes("string")
    return rows.assign(
        **{name: texts[name].str.replace(re.compile(pattern), replacement, regex=True) for name in texts}
    )


def write_csv(path: Path, rows: pd.DataFrame) -> None:
    # Excel needs the BOM, and would run a cell that starts like a formula.
    rows = _replace_in_texts(rows, r"^(?=\s*[=+\-@＝＋－＠])", "'")
    rows.to_csv(path, index=False, encoding="utf-8-sig", lineterminator="\r\n")


def write_excel(path: Path, sheets: dict[str, pd.DataFrame]) -> None:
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
        for number, start in enumerate(range(0, max(len(rows), 1), EXCEL_ROWS), 1):
            sheet = book.create_sheet(f"{title} {number}" if start else title)
            sheet.freeze_panes = "B2"
            sheet.column_dimensions["A"].width, sheet.sheet_format.defaultColWidth = 14, 14
            sheet.append(list(rows))
            part = _replace_in_texts(rows[start : start + EXCEL_ROWS], _CONTROL_CHARACTERS, " ")
            for row in part.itertuples(index=False):
                sheet.append([cell(value) for value in row])
    book.save(path)


def write_points(path: Path, rows: pd.DataFrame, grid: str | None) -> None:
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
    write_layer(path, "trees", rows, points, "Point", parse_crs(grid) if grid and on_grid else WGS84)


def write_layer(path: Path, name: str, rows: pd.DataFrame, shapes: np.ndarray, kind: str, crs: CRS | str) -> None:
    from pyogrio import errors, raw

    contents = shapely.to_wkb(shapes), [rows[column].to_numpy() for column in rows], list(rows)
    layer = {"layer": None if path.suffix == ".shp" else name, "geometry_type": kind, "crs": CRS(crs).to_wkt()}
    # GDAL says nothing when the disk fills. So it writes to memory or, where it cannot, its work is checked.
    target = str(path) if path.suffix in (".gpkg", ".shp") else io.BytesIO()
    try:
        with warnings.catch_warnings(action="ignore"):
            raw.write(target, *contents, driver=MAP_DRIVERS[path.suffix], **layer, **_OPTIONS.get(path.suffix, {}))
            if isinstance(target, io.BytesIO):
                path.write_bytes(target.getbuffer())
            elif not _is_whole(path, layer["layer"], len(rows)):
                raise OSError("it was cut short")
    except (errors.DataSourceError, errors.DataLayerError) as error:
        raise OSError(str(error)) from error


def _is_whole(path: Path, layer: str | None, count: int) -> bool:
    """Whether the parts that are written last are there: the last feature, and a table's end mark or an index."""
    from pyogrio import raw, read_info

    about, last = read_info(path, layer), raw.read(path, layer, skip_features=max(count - 1, 0))[2]
    if path.suffix == ".shp":
        with path.with_suffix(".dbf").open("rb") as table:
            table.seek(-1, io.SEEK_END)
            is_closed = table.read() == b"\x1a"
    else:
        is_closed = about["capabilities"]["fast_spatial_filter"]
    return bool(is_closed and about["crs"] and about["features"] == count and sum(map(bool, last)) == min(count, 1))
