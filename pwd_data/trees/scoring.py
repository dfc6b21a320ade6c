"""Scoring a tree list against the true trees: each tree counts once, however many tiles and photos show it."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from pwd_data.boxes import areas, as_boxes, centres, clip, sides
from pwd_data.clipping import labelled_shape
from pwd_data.errors import InputError
from pwd_data.formats import LabelOptions, find_inputs
from pwd_data.imagery.camera import metres_per_degree
from pwd_data.labels import Annotation
from pwd_data.stages import is_background
from pwd_data.trees.finding import TreeMap
from pwd_data.trees.listing import BOX, list_trees
from pwd_data.trees.planning import Survey
from pwd_data.trees.sightings import Sightings
from pwd_data.trees.views import View, area_m2

# A point finds a tree if it lies within the crown's radius of its centre, and this far is always near enough.
MIN_REACH_M = 1.5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TreeScore:
    true_trees: int
    found: int
    missed: int
    false_alarms: int
    precision: float | None  # None where there is nothing to divide by
    recall: float | None
    area_km2: float | None
    false_alarms_per_km2: float | None
    median_distance_m: float | None  # from a found tree to the true one


def read_truth(survey: Survey, options: LabelOptions) -> dict[Path, Annotation]:
    """The labels of the survey's scenes that have any. Raises InputError if a label file cannot be used."""
    scenes = {plan.scene.path: plan.scene for plan in survey.plans}
    inputs, truth = find_inputs(list(scenes), options), {}
    if inputs.problems:
        raise inputs.problems[0]
    for item in inputs.items:
        if scene := scenes.get(item.image):
            annotation = item.read(scene.frame, scene.source_pixel_m[0] if scene.source_pixel_m else None)
            if annotation and annotation.area != ():
                truth[item.image] = annotation
    if not truth:
        raise InputError(options.labels[0], "it has no labels for these scenes", "Give --truth their true trees.")
    names = Counter(label.name for annotation in truth.values() for label in annotation.labels)
    counted = [f"{name} {count}{' (not a target)' * is_background(name)}" for name, count in names.most_common()]
    log.info("True labels in %d of %d scenes: %s.", len(truth), len(scenes), ", ".join(counted) or "none")
    return truth


def score_trees(found: TreeMap, truth: Mapping[Path, Annotation]) -> TreeScore:
    """Only ground that is both surveyed and labelled counts."""
    labelled = {i: _true_view(view, truth[view.path]) for i, view in enumerate(found.views) if view.path in truth}
    true_trees, listed = list_trees(list(labelled.values()), {"tree": None}), found.trees
    ground = shapely.union_all([shapely.Polygon(), *(view.footprint for view in labelled.values())])
    true_placed, placed = true_trees.dropna(subset="longitude"), listed.dropna(subset="longitude")
    scale = metres_per_degree(0 if ground.is_empty else ground.centroid.y)
    true_points, points = (rows[["longitude", "latitude"]].to_numpy() for rows in (true_placed, placed))
    reach = np.maximum(true_placed.crown_m.to_numpy() / 2, MIN_REACH_M)
    hits, distances = _match(true_points * scale, reach, points * scale)
    false_alarms = _unmatched_inside(points, hits, ground)
    count, area = len(hits), area_m2(ground)

    for number, (index, view) in enumerate(labelled.items()):
        if view.placement is None:
            true_boxes, boxes = _boxes(true_trees, number), _boxes(listed, index)
            hits = _match(centres(true_boxes), sides(true_boxes).mean(axis=1) / 2, centres(boxes))[0]
            count += len(hits)
            false_alarms += _unmatched_inside(centres(boxes), hits, view.surveyed)
            area += view.surveyed.area * np.prod(view.pixel_m or np.nan)
    area_km2 = float(area) / 1e6 if area > 0 else None
    return TreeScore(
        true_trees=len(true_trees),
        found=count,
        missed=len(true_trees) - count,
        false_alarms=false_alarms,
        precision=count / (count + false_alarms) if count + false_alarms else None,
        recall=count / len(true_trees) if len(true_trees) else None,
        area_km2=area_km2,
        false_alarms_per_km2=false_alarms / area_km2 if area_km2 else None,
        median_distance_m=float(np.median(distances)) if len(distances) else None,
    )


def _true_view(view: View, annotation: Annotation) -> View:
    targets = [label.box for label in annotation.labels if not is_background(label.name)]
    boxes, looked_at = clip(as_boxes(targets), (0, 0, *view.size)), view.surveyed
    if annotation.area is not None:
        looked_at &= labelled_shape(annotation.area)
    boxes = boxes[(areas(boxes) > 0) & shapely.intersects_xy(looked_at, centres(boxes))]
    sightings = Sightings(boxes, np.ones((len(boxes), 1)), np.zeros(len(boxes), int))
    return replace(view, sightings=sightings, surveyed=looked_at)


def _boxes(rows: pd.DataFrame, view: int) -> np.ndarray:
    return rows.loc[rows["view"] == view, BOX].to_numpy()


def _match(true_points: np.ndarray, reach: np.ndarray, points: np.ndarray) -> tuple[Sequence[int], np.ndarray]:
    """Which points find a true tree, one to one and as many as possible, and how far from it each lies."""
    from scipy import sparse
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching
    from scipy.spatial import KDTree

    if not len(true_points) or not len(points):
        return [], np.empty(0)
    near = KDTree(true_points).sparse_distance_matrix(KDTree(points), reach.max(), output_type="ndarray")
    near = near[near["v"] <= reach[near["i"]]]
    costs = sparse.csr_array((1 + near["v"], (near["i"], near["j"])), shape=(len(true_points), len(points)))
    # Every true tree may also go unmatched, at a cost above that of any chain of matches nearby.
    unmatched = sparse.eye_array(len(true_points)) * 100 * (1 + reach.max())
    trees, hits = min_weight_full_bipartite_matching(sparse.hstack([costs, unmatched], format="csr"))
    trees, hits = trees[hits < len(points)], hits[hits < len(points)]
    return hits.tolist(), np.linalg.norm(true_points[trees] - points[hits], axis=1)


def _unmatched_inside(points: np.ndarray, hits: Sequence[int], area: shapely.Geometry) -> int:
    return int(shapely.intersects_xy(area, np.delete(points, hits, axis=0)).sum())
