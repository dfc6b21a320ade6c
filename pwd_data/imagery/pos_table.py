"""POS tables: the position and attitude of each photo, as a flight controller or a PPK program lists them."""

import math
import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from pwd_data.cells import Table
from pwd_data.errors import InputError
from pwd_data.imagery import IMAGE_SUFFIXES
from pwd_data.imagery.camera import aircraft_axes, gimbal_axes, photogrammetric_axes
from pwd_data.imagery.pose_tags import Recorded
from pwd_data.stages import name_key
from pwd_data.tables import EASTING, LATITUDE, LONGITUDE, NORTHING, read_table

_PHOTO = (
    *("photo", "image", "file", "filename", "imagename", "photoname", "imagefile", "picture", "img", "name", "label"),
    *("照片", "照片名", "照片名称", "照片号", "像片号", "相片名", "影像名", "影像名称", "文件名", "名称"),
    *("사진", "사진명", "파일명", "画像", "画像名", "ファイル名", "photoid", "imageid", "id"),
)
_ALTITUDE = (
    "altitude",
    "alt",
    "absolutealtitude",
    "gpsaltitude",
    "elevation",
    "z",
    "高程",
    "海拔",
    "大地高",
    "绝对高度",
    "고도",
    "標高",
)
_ABOVE_GROUND = (
    "agl",
    "heightagl",
    "heightaboveground",
    "relativealtitude",
    "relativeheight",
    "flightheight",
    "航高",
    "相对航高",
    "相对高度",
    "対地高度",
)
_EITHER_HEIGHT = ("height", "h", "高度")
_YAW = ("gimbalyaw", "yaw", "heading", "course", "航向", "航向角", "偏航", "偏航角", "방위각")
_PITCH, _ROLL = ("gimbalpitch", "pitch", "俯仰", "俯仰角"), ("gimbalroll", "roll", "横滚", "横滚角", "翻滚角", "滚转角")
_X, _Y = ("x",), ("y",)
_AREA_MARGIN_DEGREES = 1.0


class PosTable:
    def __init__(self, path: Path, crs: str | None, encoding: str | None) -> None:
        wanted = [
            {"photo": _PHOTO, "longitude": LONGITUDE, "latitude": LATITUDE},
            {"photo": _PHOTO, "easting": EASTING + _X, "northing": NORTHING + _Y},
        ]
        self.path, table = path, read_table(path, wanted, encoding, "--pos-encoding")
        altitudes, heights = _column(table, _ALTITUDE), _column(table, _ABOVE_GROUND)
        # A lone "height" is most often ellipsoidal; beside an altitude it can only be above the ground.
        if table.find(_ALTITUDE) is None:
            altitudes = _column(table, _EITHER_HEIGHT)
        elif table.find(_ABOVE_GROUND) is None:
            heights = _column(table, _EITHER_HEIGHT)
        names = table.texts(table.find(_PHOTO) or 0)
        rows = zip(names, table.lines, _positions(table, crs), altitudes, heights, _attitudes(table), strict=True)
        self._rows: dict[str, list[tuple[list[str], int, Recorded]]] = defaultdict(list)
        for name, line, lonlat, altitude, height, axes in rows:
            *folders, stem = _parts(name)
            position = tuple(lonlat.tolist()) if np.isfinite(lonlat).all() and lonlat.any() else None
            self._rows[stem].append((folders, line, Recorded(position, _known(altitude), _known(height), axes)))
        self._users: dict[int, Path] = {}

    def find(self, photo: Path) -> Recorded | None:
        """The photo's row, by its name with or without the extension, and by its folders where rows give those."""
        *folders, stem = _parts(str(photo.absolute()))
        rows = self._rows.get(stem, [])
        if len(rows) > 1:
            rows = [row for row in rows if not row[0] or row[0][-1:] == folders[-1:]]
        if not rows:
            return None
        _, line, recorded = rows[0]
        remedy = "Write each photo with its folder, as flight1/DSC0001.JPG, or take one flight at a time."
        if other := next((row for row in rows if row[2][:3] != recorded[:3]), None):
            raise InputError(self.path, f"lines {line} and {other[1]} put {photo.name} at different places", remedy)
        if (first := self._users.setdefault(line, photo)).parent != photo.parent:
            raise InputError(self.path, f"line {line} fits both {first} and {photo}", remedy)
        return recorded


def _parts(name: str) -> list[str]:
    *folders, file = re.split(r"[\\/]", name_key(name))
    stem, dot, suffix = file.rpartition(".")
    return [*folders, stem if dot + suffix in IMAGE_SUFFIXES | {".arw", ".dng"} else file]


def _known(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def _column(table: Table, names: tuple[str, ...], degrees: bool = False) -> np.ndarray:
    column = table.find(names)
    return np.full(len(table.rows), np.nan) if column is None else np.array(table.numbers(column, degrees))


def _positions(table: Table, crs: str | None) -> np.ndarray:
    if table.find(LONGITUDE) is not None and table.find(LATITUDE) is not None:
        lonlat = np.column_stack([_column(table, LONGITUDE, True), _column(table, LATITUDE, True)])
        for row in np.flatnonzero((np.abs(lonlat) > (180, 90)).any(axis=1)):
            cause = f"line {table.lines[row]} has longitude {lonlat[row, 0]:g} and latitude {lonlat[row, 1]:g}"
            raise InputError(table.path, cause, "Give degrees, and check that the two columns are not swapped.")
        return lonlat
    if crs is None:
        remedy = "Name their CRS, such as EPSG:4547, or name the columns longitude and latitude if they are degrees."
        raise InputError(table.path, "its positions are map coordinates in an unknown CRS", remedy)
    from pyproj import CRS, Transformer
    from pyproj.exceptions import ProjError

    try:
        to_wgs84, area = Transformer.from_crs(crs, 4326, always_xy=True), CRS(crs).area_of_use
    except ProjError as error:
        raise InputError(table.path, f"{crs!r} is not a known CRS", "Give a code such as EPSG:4547.") from error
    east, north = _column(table, EASTING + _X), _column(table, NORTHING + _Y)
    # Surveyors in East Asia call the northing X.
    orders = [(east, north)] if table.find(EASTING) is not None else [(east, north), (north, east)]
    options = [np.column_stack(to_wgs84.transform(*order)) for order in orders]
    west, south, east_edge, north_edge = area.bounds if area else (-180, -90, 180, 90)
    low, high = np.subtract((west, south), _AREA_MARGIN_DEGREES), np.add((east_edge, north_edge), _AREA_MARGIN_DEGREES)
    fitting = [each for each in options if not ((each < low) | (each > high)).any()]
    if len(fitting) != 1:
        cause = "X and Y could be either way round" if fitting else f"its positions lie outside the area of {crs}"
        raise InputError(table.path, cause, "Name the columns easting and northing, and check the CRS and its zone.")
    return fitting[0]


def _attitudes(table: Table) -> list[np.ndarray | None]:
    def angles(*columns: tuple[str, ...]) -> np.ndarray:
        return np.column_stack([_column(table, names, degrees=True) for names in columns])

    if table.find(_YAW) is None:
        rows = angles(("omega",), ("phi",), ("kappa",))
        return [None if math.isnan(row[2]) else photogrammetric_axes(*np.nan_to_num(row)) for row in rows]
    rows = angles(_YAW, _PITCH, _ROLL)
    # A gimbal that looks down has a pitch near -90°; an aircraft in level flight, near 0°.
    is_gimbal = 2 * np.sum(np.sin(np.radians(rows[:, 1])) < -0.5) > len(rows)
    to_axes = gimbal_axes if is_gimbal else aircraft_axes
    rows[np.isnan(rows[:, 1]), 1] = -90 if is_gimbal else 0
    return [None if math.isnan(row[0]) else to_axes(*np.nan_to_num(row)) for row in rows]
