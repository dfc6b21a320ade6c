"""One offline HTML page: the trees on the imagery, each with its picture."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from jinja2 import Environment, PackageLoader

from pwd_data.boxes import centres
from pwd_data.boxes import corners as box_corners
from pwd_data.errors import UsageError
from pwd_data.imagery.camera import metres_per_degree
from pwd_data.imagery.jpeg import data_url
from pwd_data.trees.compartments import Compartments
from pwd_data.trees.finding import TreeMap
from pwd_data.trees.listing import BOX
from pwd_data.trees.views import View, area_m2

_STAGE_COLOURS = {"early": "#ffe23d", "middle": "#ff8a1f", "late": "#ff3bd4"}
_CLASS_COLOURS = ("#ff4545", "#35e0ff", "#ffffff", "#b28dff")
_SHEET_CELL = 100.0


class _Picture(NamedTuple):
    view: View
    matrix: np.ndarray  # (3, 2): its pixels, with a 1 appended, to the page's units


def render_page(
    found: TreeMap, trees: pd.DataFrame, compartments: Compartments | None, counts: pd.DataFrame | None
) -> str:
    """Placed images lie north up, in metres. Those without a position lie in rows below them."""
    if not found.views or any(view.overview is None for view in found.views):
        raise UsageError("The page needs images, and their pictures: call find_trees with pictures=True.")
    origin = np.zeros(2) if found.surveyed.is_empty else shapely.get_coordinates(found.surveyed.centroid)[0]

    def to_page(lonlat: np.ndarray) -> np.ndarray:
        return (lonlat - origin) * metres_per_degree(origin[1]) * (1, -1)

    pictures = _lay_out(found.views, to_page)
    shown = trees[trees.id.isin(found.pictures)]
    matrices = np.reshape([picture.matrix for picture in pictures], (-1, 3, 2))[shown["view"]]
    boxes, places = shown[BOX].to_numpy(), to_page(shown[["longitude", "latitude"]].to_numpy())
    on_pictures = np.einsum("ni,nij->nj", np.insert(centres(boxes), 2, 1, axis=1), matrices)
    x, y = np.where(np.isnan(places), on_pictures, places).T
    radius = (boxes[:, 2:] - boxes[:, :2]).max(axis=1) * np.sqrt(np.abs(np.linalg.det(matrices[:, :2]))) * 0.65
    kinds = trees.stage.where(trees.stage != "", trees["class"])
    present = set(kinds.unique())
    names = [stage for stage in _STAGE_COLOURS if stage in present] + sorted(present - set(_STAGE_COLOURS))
    legend = [
        (name, _STAGE_COLOURS.get(name, _CLASS_COLOURS[index % len(_CLASS_COLOURS)]), int((kinds == name).sum()))
        for index, name in enumerate(names)
    ]
    corners = np.vstack([_corners(picture) for picture in pictures])
    outlines = [] if compartments is None else shapely.transform(compartments.outlines, to_page)
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    environment.filters |= {"jpeg": data_url, "path": _svg_path, "name": lambda source: Path(source).name}
    environment.tests["known"] = pd.notna
    return environment.get_template("page.html").render(
        trees=shown.assign(x=x, y=y, radius=radius, kind=kinds[shown.index].map(names.index)).to_dict("records"),
        crowns=found.pictures,
        on_wgs84=found.on_wgs84,
        total=len(trees),
        legend=legend,
        pictures=pictures,
        bounds=[*corners.min(axis=0), *np.ptp(corners, axis=0)],
        hectares=area_m2(found.surveyed) / 1e4,
        unplaced=len(found.no_position),
        problems=found.problems,
        outlines=list(zip(outlines, shapely.point_on_surface(outlines), strict=True)),
        counts=None if counts is None else counts.to_dict("records"),
    )


def _lay_out(views: Sequence[View], to_page: Callable[[np.ndarray], np.ndarray]) -> list[_Picture]:
    pictures = {}
    for index, view in enumerate(views):
        if view.placement:
            pixels = np.mgrid[0.1:0.9:5j, 0.1:0.9:5j].reshape(2, -1).T * view.size
            places = to_page(view.placement.locate(pixels).lonlat)
            pictures[index] = _Picture(view, np.linalg.lstsq(np.insert(pixels, 2, 1, axis=1), places)[0])
    corners = np.vstack([_corners(picture) for picture in pictures.values()] or [np.zeros(2)])
    unplaced = [index for index in range(len(views)) if index not in pictures]
    columns = math.ceil(math.sqrt(len(unplaced)))
    for number, index in enumerate(unplaced):
        cell = np.ptp(corners[:, 0]) / columns or _SHEET_CELL
        scale, (row, column) = 0.96 * cell / max(views[index].size), divmod(number, columns)
        start = corners[:, 0].min() + column * cell, corners[:, 1].max() + (row + 0.04) * cell
        pictures[index] = _Picture(views[index], np.array([(scale, 0), (0, scale), start]))
    return [pictures[index] for index in range(len(views))]


def _corners(picture: _Picture) -> np.ndarray:
    return np.insert(box_corners([0, 0, *picture.view.size])[0], 2, 1, axis=1) @ picture.matrix


def _svg_path(area: Any) -> str:
    rings = shapely.get_rings(shapely.get_parts(shapely.get_parts(area)))
    return "".join("M" + "L".join(f"{x:.1f} {y:.1f}" for x, y in ring.coords) + "Z" for ring in rings)
