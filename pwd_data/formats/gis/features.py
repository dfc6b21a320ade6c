"""The features of a GIS file: GeoPackage, Shapefile, GeoJSON, KML, GPX, or a list of points."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from pwd_data import tables
from pwd_data.cells import header_key
from pwd_data.errors import InputError
from pwd_data.formats.documents import read_json
from pwd_data.formats.drawing import MALFORMED, MAX_COORDINATE, check_count, malformed
from pwd_data.formats.folders import TABLE_SUFFIXES
from pwd_data.formats.gis.gdal_layers import EXPORT_AGAIN, read_gdal_layers
from pwd_data.imagery.georeference import WGS84

FORMAT_NAMES = {".gpkg": "GeoPackage", ".shp": "Shapefile", ".kml": "KML", ".kmz": "KML", ".gpx": "GPX"}
FORMAT_NAMES |= {".geojson": "GeoJSON", ".json": "GeoJSON"} | dict.fromkeys(TABLE_SUFFIXES, "list of points")
_ENOUGH_TO_TELL = 5  # points, that all are rounded and not just round
_DEGREES = {"longitude": tables.LONGITUDE, "latitude": tables.LATITUDE}
_GRID = {"easting": tables.EASTING, "northing": tables.NORTHING}
_XY = {
    "x": ("x", "point_x", "xcoord", "x坐标", "x좌표", "x座標"),
    "y": ("y", "point_y", "ycoord", "y坐标", "y좌표", "y座標"),
}


@dataclass
class Features:
    """One layer of a file."""

    name: str
    geometries: np.ndarray  # None where a feature has no position
    fields: dict[str, list[Any]]
    crs: str | None
    axes_known: bool = True  # surveyors call the northing X

    def find(self, names: tuple[str, ...]) -> str | None:
        """The first of these fields that has any value."""
        fields = {header_key(name): name for name, values in self.fields.items() if any(map(is_filled, values))}
        return next((fields[key] for key in map(header_key, names) if key in fields), None)


def is_filled(value: Any) -> bool:
    return value is not None and value == value and value != ""  # NaN is GDAL's null for numbers


def as_text(value: Any) -> str:
    """A column of whole numbers comes as floats if it has a gap."""
    if not is_filled(value):
        return ""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def read_features(file: Path, encoding: str | None) -> list[Features]:
    suffix = file.suffix.lower()
    if suffix not in FORMAT_NAMES:
        raise InputError(file, "it is not a GIS layer", "Give a GeoPackage, Shapefile, GeoJSON or KML file.")
    if suffix in TABLE_SUFFIXES:
        return [_point_list(file, encoding)]
    if suffix in (".geojson", ".json"):
        layers = [_geojson(file, encoding)]
    else:
        layers = [Features(*layer) for layer in read_gdal_layers(file, encoding)]
    for layer in layers:
        coordinates, owners = shapely.get_coordinates(layer.geometries, return_index=True)
        if (wrong := owners[~(abs(coordinates) < MAX_COORDINATE).all(axis=1)]).size:
            raise InputError(file, f"feature {wrong[0] + 1} has a coordinate that is NaN or impossible", EXPORT_AGAIN)
    return layers


def _point_list(file: Path, encoding: str | None) -> Features:
    table = tables.read_table(file, [_DEGREES, _GRID, _XY], encoding)
    columns = next(each for each in (_DEGREES, _GRID, _XY) if None not in map(table.find, each.values()))
    xs, ys = (np.array(table.numbers(table.find(names) or 0, columns is _DEGREES)) for names in columns.values())
    if columns is _DEGREES and (wrong := np.flatnonzero((abs(xs) > 180) | (abs(ys) > 90))).size:
        cause = f"line {table.lines[wrong[0]]} has longitude {xs[wrong[0]]:g} and latitude {ys[wrong[0]]:g}"
        raise InputError(file, f"{cause}, which are impossible", "See whether the columns are swapped, or in metres.")
    if columns is _DEGREES:
        _refuse_rounded(file, np.column_stack([xs, ys]))
    points = shapely.points(xs, ys)
    points[np.isnan(xs + ys)] = None
    fields = {name: table.texts(column) for column, name in enumerate(table.header)}
    return Features(file.stem, points, fields, WGS84 if columns is _DEGREES else None, columns is not _XY)


def _refuse_rounded(file: Path, degrees: np.ndarray) -> None:
    """A spreadsheet saves to CSV only the decimals that it shows, and boxes there would miss their crowns."""
    degrees = np.unique(degrees[np.isfinite(degrees).all(axis=1)], axis=0)
    for steps, unit, metres in ((10_000, "four decimals or fewer", 11), (3600, "whole seconds", 30)):
        if len(degrees) >= _ENOUGH_TO_TELL and np.allclose(degrees * steps, (degrees * steps).round(), 0, 1e-4):
            cause = f"its degrees are rounded to {unit}, which is {metres} m on the ground and wider than a crown"
            raise InputError(file, cause, "Export the points again with six decimals or more.")


def _geojson(file: Path, encoding: str | None) -> Features:
    """Not through GDAL, which follows a link to a CRS, and calls coordinates WGS84 even when they are metres."""
    document = read_json(file, encoding)
    where, geometries = "it", []
    try:
        features = document["features"] if document["type"] == "FeatureCollection" else [document]
        check_count(file, len(features))
        crs = CRS.from_user_input(document["crs"]["properties"]["name"]).to_wkt() if document.get("crs") else None
        properties = [feature.get("properties") or {} for feature in features]
        names = list(dict.fromkeys(name for each in properties for name in each))[: tables.MAX_COLUMNS]
        tables.check_cells(file, len(names) * len(features))
        fields = {name: [each.get(name) for each in properties] for name in names}
        for index, feature in enumerate(features):
            where = f"feature {index + 1}"
            geometry = feature.get("geometry", None if feature["type"] == "Feature" else feature)
            geometries.append(geometry and shapely.geometry.shape(geometry))
    except (*MALFORMED, CRSError, RecursionError, shapely.errors.ShapelyError) as error:
        raise malformed(file, where, error) from error
    return Features(file.stem, np.array([each or None for each in geometries], object), fields, crs)
