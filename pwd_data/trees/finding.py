"""From a survey and any detector to the list of trees."""

from collections.abc import Mapping
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass

import pandas as pd
import shapely

from pwd_data.errors import InputError
from pwd_data.trees.alignment import align_photos
from pwd_data.trees.listing import list_trees, parse_crs
from pwd_data.trees.planning import Survey
from pwd_data.trees.scanning import Detect, scan
from pwd_data.trees.views import View
from pwd_data.workers import worker_count


@dataclass(frozen=True)
class TreeMap:
    trees: pd.DataFrame  # see `listing.COLUMNS`
    views: list[View]
    surveyed: shapely.Geometry  # in longitude and latitude
    crs: str | None  # as the user asked for it
    problems: list[InputError]  # inputs that could not be used
    no_position: list[InputError]  # inputs whose trees have pixel boxes only


def find_trees(
    survey: Survey,
    detect: Detect,
    classes: Mapping[str, str | None],
    crs: str | None = None,
    pictures: bool = False,
    executor: Executor | None = None,
) -> TreeMap:
    """Run `detect` over a survey and merge what it finds across tiles, scenes and photos.

    `classes` maps each class name, in the order of the detector's scores, to its stage. `crs` is the grid of the
    eastings and northings. `pictures` keeps what the HTML page shows.
    """
    grid = parse_crs(crs) if crs else None
    with nullcontext(executor) if executor else ThreadPoolExecutor(worker_count()) as pool:
        scanned = list(scan(survey.plans, detect, len(classes), pictures, pool))
        views = {each.path: each for each in scanned if isinstance(each, View)}
        views |= {view.path: view for view in align_photos(list(views.values()), pool)}
    problems = survey.problems + [each for each in scanned if isinstance(each, InputError)]
    unplaced = {path for path, view in views.items() if view.placement is None}
    no_position = [plan.no_position for plan in survey.plans if plan.scene.path in unplaced]
    seen = list(views.values())
    surveyed = shapely.union_all([shapely.Polygon(), *(view.footprint for view in seen)])
    return TreeMap(list_trees(seen, classes, grid), seen, surveyed, crs, problems, no_position)
