"""The tree list: one row for each suspected tree."""

import logging
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import CRS, Transformer
from pyproj.exceptions import CRSError

from pwd_data.boxes import sides
from pwd_data.errors import UsageError
from pwd_data.imagery.georeference import WGS84
from pwd_data.stages import name_key
from pwd_data.trees.merging import merge_views
from pwd_data.trees.sightings import Sightings, group_scores
from pwd_data.trees.views import MapPlacement, View

BOX = ["xmin", "ymin", "xmax", "ymax"]
# Names fit a Shapefile: ASCII, and ten bytes at most.
COLUMNS = [
    *("id", "longitude", "latitude", "easting", "northing", "crs", "class", "stage", "score", "crown_m"),
    *("views", "error_m", "source", *BOX),
]
_DECIMALS = {"longitude": 9, "latitude": 9, "score": 4, "crown_m": 2, "error_m": 1, **dict.fromkeys(BOX, 2)}
_AREA_MARGIN_DEGREES = 1.5

log = logging.getLogger(__name__)


def list_trees(views: Sequence[View], classes: Mapping[str, str | None], crs: CRS | None = None) -> pd.DataFrame:
    """COLUMNS, and also `view` and `picture`. `classes` gives the stage of each class name, in the order of ids."""
    sightings = Sightings.joined([Sightings.none(len(classes)), *(view.sightings for view in views)])
    seen_in = np.repeat(np.arange(len(views)), [len(view.sightings) for view in views])
    pixel_m = np.reshape([view.pixel_m or (np.nan, np.nan) for view in views], (-1, 2))[seen_in]
    rows = pd.DataFrame(sightings.boxes, columns=BOX).assign(
        longitude=np.nan, latitude=np.nan, error_m=np.nan, views=1, view=seen_in, picture=sightings.pictures
    )
    rows["crown_m"] = (sides(sightings.boxes) * pixel_m).mean(axis=1)
    scores = sightings.class_scores.copy()
    is_placed = np.array([view.placement is not None for view in views], bool)[seen_in]
    keep = ~is_placed
    if is_placed.any():
        merged, placed = merge_views(views), np.flatnonzero(is_placed)
        best = placed[merged.best]
        scores[best] = group_scores(merged.trees, scores[placed], merged.weights)
        rows.loc[best, ["longitude", "latitude"]] = merged.lonlat
        rows.loc[best, ["crown_m", "error_m"]] = np.column_stack([merged.widths, merged.errors])
        rows.loc[best, "views"] = np.bincount(merged.trees)
        keep[best[merged.is_tree]] = True
    rows["score"] = scores.max(axis=1)
    for column, texts, chosen in (
        ("class", list(classes), scores.argmax(axis=1)),
        ("stage", [stage or "" for stage in classes.values()], scores.argmax(axis=1)),
        ("source", [_short(view.path) for view in views], seen_in),
    ):
        rows[column] = pd.array(np.array(texts, object)[chosen], "string")
    # From north to south, so that neighbouring numbers are found near each other.
    rows = (
        rows[keep]
        .round(_DECIMALS)
        .sort_values(["latitude", "longitude", "view", "ymin", "xmin"], ascending=[False] + [True] * 4)
    )
    rows = _with_grid(rows.reset_index(drop=True), views, crs)
    return rows.assign(id=rows.index + 1)[[*COLUMNS, "view", "picture"]]


def parse_crs(text: str) -> CRS:
    text = unicodedata.normalize("NFKC", text).strip()
    try:
        crs = CRS.from_user_input(int(text) if text.isdecimal() else text)
    except CRSError as error:
        raise UsageError(f"--crs must be a CRS such as EPSG:4547, not {text!r}.") from error
    # PROJ takes a bare word for any name that resembles it, which could be another datum.
    if not re.search(r"^\d+$|[:=\[]", text) and name_key(text) != name_key(crs.name):
        raise UsageError(f"--crs must be a code such as EPSG:4547; {text!r} could mean several.")
    if not (crs.is_projected or crs.is_geographic):
        raise UsageError(f"--crs must be a map's CRS, and {crs.name} is not.")
    return crs


def _short(path: Path) -> str:
    text = str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
    return os.fsencode(text).decode(errors="replace")


def _with_grid(rows: pd.DataFrame, views: Sequence[View], crs: CRS | None) -> pd.DataFrame:
    is_placed = rows.longitude.notna()
    if not is_placed.any():
        return rows.assign(easting=np.nan, northing=np.nan, crs=pd.array([""] * len(rows), "string"))
    longitude, latitude = rows.longitude.median(), rows.latitude.median()
    if crs is None:
        crs = _default_grid(views, longitude, latitude)
    elif (area := crs.area_of_use) and area.west < area.east:
        gap = max(area.west - longitude, longitude - area.east, area.south - latitude, latitude - area.north)
        if gap > _AREA_MARGIN_DEGREES:
            log.warning(
                "The trees, at %.2f°, %.2f°, lie outside %s: check the zone of --crs.", longitude, latitude, crs.name
            )
    grid = Transformer.from_crs(WGS84, crs, always_xy=True).transform(
        rows.longitude.to_numpy(), rows.latitude.to_numpy()
    )
    easting, northing = np.where(np.isfinite(grid), np.round(grid, 3 if crs.is_projected else 9), np.nan)
    name = ":".join(crs.to_authority() or [crs.name])
    return rows.assign(easting=easting, northing=northing, crs=pd.array(np.where(is_placed, name, ""), "string"))


def _default_grid(views: Sequence[View], longitude: float, latitude: float) -> CRS:
    """The scenes' own grid if they share one, else the UTM zone."""
    own = {view.placement.georeference.crs for view in views if isinstance(view.placement, MapPlacement)}
    if len(own) == 1 and (crs := CRS.from_user_input(own.pop())).is_projected:
        return crs
    return CRS.from_epsg((32601 if latitude >= 0 else 32701) + int((longitude + 180) // 6) % 60)
