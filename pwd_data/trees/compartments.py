"""Counting trees by forest sub-compartment, so that "none found" differs from "not flown"."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from pwd_data.errors import InputError
from pwd_data.formats.gis.features import Features, as_text, read_features
from pwd_data.imagery.georeference import WGS84
from pwd_data.stages import STAGES
from pwd_data.trees.views import area_m2

_CODE_FIELDS = (
    *("小班号", "小班编号", "小班代码", "小班", "xiao_ban", "xbh", "xb", "소반", "林小班", "小班番号"),
    *("subcompartment", "subcompart", "compartment", "compartmen", "compart", "stand", "code", "name", "id"),
)
_FULLY_SURVEYED = 0.98

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Compartments:
    path: Path
    codes: list[str]
    outlines: np.ndarray  # polygons in longitude and latitude
    hectares: np.ndarray
    crs: str  # of the file

    def locate(self, trees: pd.DataFrame) -> np.ndarray:
        """The index of each tree's compartment, or -1. On a boundary or in an overlap, it is the smaller one."""
        points = shapely.points(trees[["longitude", "latitude"]].to_numpy())
        tree, compartment = shapely.STRtree(self.outlines).query(points, "intersects")
        order = np.lexsort((compartment, shapely.area(self.outlines)[compartment]))
        first = order[np.unique(tree[order], return_index=True)[1]]
        found = np.full(len(trees), -1)
        found[tree[first]] = compartment[first]
        return found

    def check_fit(self, trees: pd.DataFrame, surveyed: shapely.Geometry) -> None:
        """Say what the counts leave out."""
        if not shapely.intersects(surveyed, self.outlines).any():
            log.warning("No compartment of %s lies in the surveyed area: check the file and its CRS.", self.path)
        elif outside := int((self.locate(trees) < 0).sum()):
            log.info("Trees that lie in no compartment: %d. They are listed without a code.", outside)

    def summarise(self, trees: pd.DataFrame, surveyed: shapely.Geometry) -> pd.DataFrame:
        """One row for each compartment. Density is over the surveyed part, and empty where there is none."""
        inside = self.locate(trees)

        def count(chosen: Any) -> np.ndarray:
            return np.bincount(inside[(inside >= 0) & chosen], minlength=len(self.codes))

        # Cutting by a ragged survey outline is slow, so only compartments on its edge are cut.
        shapely.prepare(surveyed)
        flown = self.hectares * shapely.covers(surveyed, self.outlines)
        for index in np.flatnonzero(shapely.intersects(surveyed, self.outlines) & (flown == 0)):
            flown[index] = area_m2(self.outlines[index] & surveyed) / 1e4
        total, share = count(True), np.clip(flown / self.hectares, 0, 1).round(3)
        status = np.select(
            [total > 0, share == 0, share < _FULLY_SURVEYED],
            ["trees found", "not flown", "none found in the part flown"],
            "none found",
        )
        stages = {stage: count((trees.stage == stage).to_numpy(bool)) for stage in STAGES if trees.stage.ne("").any()}
        density = np.divide(total, flown, out=np.full(len(flown), np.nan), where=(share > 0) | (total * flown > 0))
        return pd.DataFrame(
            {"compartment": pd.array(self.codes, "string"), "status": pd.array(status, "string"), "trees": total}
            | stages
            | {"area_ha": self.hectares.round(4), "share_surveyed": share, "trees_per_ha": density.round(3)}
        )


def read_compartments(
    path: Path, field: str | None = None, crs: str | None = None, encoding: str | None = None
) -> Compartments:
    """Read a layer of polygons. `field` holds the code, or is several fields with commas. `crs`: if it states none."""
    layers = [layer for layer in read_features(path, encoding) if (shapely.get_dimensions(layer.geometries) == 2).any()]
    if len(layers) > 1 and path.suffix.lower() == ".gpkg":
        layers = [layer for layer in layers if layer.find(tuple(field.split(",")) if field else _CODE_FIELDS)] or layers
        if len(layers) > 1:
            cause = f"it has several layers of polygons: {', '.join(layer.name for layer in layers)}"
            raise InputError(path, cause, "Save the compartments as a file of their own.")
    if not layers:
        raise InputError(path, "it holds no polygons", "Give --compartments a layer of the compartments' outlines.")
    codes = [code for layer in layers for code in _codes(path, layer, field)]
    parts, systems = zip(*(_in_degrees(path, layer, crs) for layer in layers), strict=True)
    outlines = np.concatenate(parts)
    hectares = np.array([area_m2(outline) for outline in outlines]) / 1e4
    has_area = hectares > 0
    if not has_area.any():
        raise InputError(path, "none of its polygons has an area", "Repair their geometry in a GIS.")
    if not has_area.all():
        log.warning("%s: left out %d features that have no area.", path, (~has_area).sum())
    codes = np.array(codes, object)[has_area].tolist()
    if repeated := len(codes) - len(set(codes)):
        message = "%s: %d codes repeat, and each outline gets its own row. --compartment-field A,B joins two fields."
        log.warning(message, path, repeated)
    return Compartments(path, codes, outlines[has_area], hectares[has_area], systems[0])


def _codes(path: Path, layer: Features, field: str | None) -> list[str]:
    if field:
        fields = [layer.find((name,)) for name in field.replace("，", ",").split(",")]
    else:
        fields = [layer.find(_CODE_FIELDS) or (next(iter(layer.fields)) if len(layer.fields) == 1 else None)]
    if None in fields and (field or layer.fields):
        cause = f'it has no values in "{field}"' if field else "it is not clear which field holds the codes"
        raise InputError(path, cause, f"Give --compartment-field one of: {', '.join(layer.fields)[:300]}.")
    columns = [layer.fields[name] for name in fields if name] or [list(range(1, len(layer.geometries) + 1))]
    log.info("Compartments are named by %s.", ", ".join(filter(None, fields)) or "their order in the file")
    return ["-".join(map(as_text, values)) for values in zip(*columns, strict=True)]


def _in_degrees(path: Path, layer: Features, fallback: str | None) -> tuple[np.ndarray, str]:
    """The outlines in longitude and latitude, and the CRS that they were in."""
    looks_like_degrees = not np.any(np.abs(shapely.bounds(layer.geometries)) > 180)
    try:
        stated = layer.crs if layer.crs and not CRS(layer.crs).is_engineering else None
        crs = stated or (WGS84 if looks_like_degrees else fallback)
        if crs is None:
            raise InputError(path, "it states no CRS", "Copy its .prj file too, or name its CRS with --crs.")
        to_degrees = Transformer.from_crs(crs, WGS84, always_xy=True).transform
    except ProjError as error:
        raise InputError(path, "its CRS is damaged or unknown", "Assign the right CRS in a GIS.") from error
    outlines = shapely.transform(layer.geometries, lambda points: np.column_stack(to_degrees(*points.T)))
    if not np.all(np.abs(shapely.get_coordinates(outlines)) <= (360, 90)):
        raise InputError(path, "its coordinates are impossible in its CRS", "Assign the right CRS in a GIS.")
    parts, owners = shapely.get_parts(shapely.make_valid(outlines), return_index=True)
    parts, inner = shapely.get_parts(parts, return_index=True)
    is_polygon = shapely.get_dimensions(parts) == 2
    empty = np.full(len(outlines), None)
    return shapely.multipolygons(parts[is_polygon], indices=owners[inner][is_polygon], out=empty), crs
