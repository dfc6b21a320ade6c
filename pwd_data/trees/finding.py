"""From a survey and any detector to the list of trees."""

from collections.abc import Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass

import pandas as pd
import shapely

from pwd_data import workers
from pwd_data.errors import InputError
from pwd_data.trees.datums import check_datum, local_grid
from pwd_data.trees.journal import Journal
from pwd_data.trees.listing import list_trees, parse_crs
from pwd_data.trees.pictures import MAX_TREES
from pwd_data.trees.pieces import Detect
from pwd_data.trees.planning import Survey
from pwd_data.trees.scanning import scan
from pwd_data.trees.views import PhotoPlacement, View


@dataclass(frozen=True)
class TreeMap:
    trees: pd.DataFrame  # see `listing.COLUMNS`
    views: list[View]
    surveyed: shapely.Geometry  # in longitude and latitude
    crs: str | None  # as the user asked for it, or the scenes' own if they are not on WGS84
    on_wgs84: bool  # if not, longitudes and latitudes may be 100 m off, and serve only to merge and draw
    problems: list[InputError]  # inputs that could not be used
    no_position: list[InputError]  # inputs whose trees have pixel boxes only
    pictures: dict[int, bytes]  # a JPEG of each tree that the page shows, by its id


def find_trees(
    survey: Survey,
    detect: Detect,
    classes: Mapping[str, str | None],
    crs: str | None = None,
    pictures: bool = False,
    pool: workers.Pool | None = None,
    journal: Journal | None = None,
) -> TreeMap:
    """Run `detect` over a survey and merge what it finds across tiles, scenes and photos.

    `classes` maps each class name, in the order of the detector's scores, to its stage. `crs` is the grid of the
    eastings and northings. `pictures` keeps what the HTML page shows. `pool` is by default this machine's threads;
    for a cluster, `detect` must be picklable. Pieces that `journal` holds are not detected again.
    """
    local = local_grid(survey)
    if crs:
        check_datum(survey, crs, "--crs", "Leave it out, or reproject the scenes in a GIS.")
    elif crs := local:
        check_datum(survey, crs, "The scenes' grid", "Take one datum at a time, or reproject the scenes in a GIS.")
    grid = parse_crs(crs) if crs else None
    with nullcontext(journal) if journal else closing(Journal()) as journal:
        with nullcontext(pool) if pool else workers.pool() as pool:
            scanned = list(scan(survey.plans, detect, len(classes), pictures, pool, journal))
            views = {each.path: each for each in scanned if isinstance(each, View)}
            if photos := [view for view in views.values() if isinstance(view.placement, PhotoPlacement)]:
                from pwd_data.trees.alignment import align_photos

                views |= {view.path: view for view in align_photos(photos, pool)}
        seen = list(views.values())
        trees = list_trees(seen, classes, grid)
        shown = trees.nlargest(MAX_TREES * pictures, "score")
        jpegs = dict(zip(shown.id.tolist(), map(journal.picture, shown.picture.tolist()), strict=True))
    problems = survey.problems + [each for each in scanned if isinstance(each, InputError)]
    unplaced = {path for path, view in views.items() if view.placement is None}
    no_position = [plan.no_position for plan in survey.plans if plan.scene.path in unplaced]
    surveyed = shapely.union_all([shapely.Polygon(), *(view.footprint for view in seen)])
    return TreeMap(trees.drop(columns="picture"), seen, surveyed, crs, not local, problems, no_position, jpegs)
