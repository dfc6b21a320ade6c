"""Which sightings of two overlapping views may be the same tree."""

import math
from typing import NamedTuple

import numpy as np
import shapely

from pwd_data.boxes import centres
from pwd_data.boxes import corners as box_corners
from pwd_data.imagery.camera import metres_per_degree
from pwd_data.trees.views import PhotoPlacement, Placement, View

# How far apart two sightings of one crown may lie, beyond its radius: once aligned, and at most when not.
ALIGNED_SLACK_M, MAX_SLACK_M = 0.5, 6.0
# The radius as a share of the longest side, by cut sides: a half or a quarter shows less of the crown's width.
_RADIUS_SHARES = np.array([0.5, 0.85, 1.05, 1.05, 1.05])
_HEIGHT_DEVIATIONS = 2.5


class Crowns(NamedTuple):
    """Sightings on the ground."""

    lonlat: np.ndarray
    slopes: np.ndarray
    height_errors: np.ndarray
    errors: np.ndarray  # of the view as a whole
    sides: np.ndarray  # (n, 2) metres
    bounds: np.ndarray  # (n, 4) in longitude and latitude
    cut_sides: np.ndarray


class Placed(NamedTuple):
    crowns: Crowns
    footprint: shapely.Geometry
    placement: Placement


def place(view: View, placement: Placement) -> Placed:
    boxes = view.sightings.boxes
    middle = placement.locate(centres(boxes))
    if isinstance(placement, PhotoPlacement):
        # A crown is level, whatever the ground under it does.
        corners = placement.pose.to_lonlat(box_corners(boxes), placement.terrain.meet(middle.slopes)[:, None])
    else:
        corners = placement.georeference.to_lonlat(box_corners(boxes))
    sides = np.linalg.norm(np.diff(corners[:, :3], axis=1) * metres_per_degree(middle.lonlat[:, 1:]), axis=2)
    bounds = np.hstack([corners.min(axis=1), corners.max(axis=1)])
    shapely.prepare(view.footprint)
    crowns = Crowns(*middle, np.full(len(boxes), placement.error_m), sides, bounds, view.cut_sides)
    return Placed(crowns, view.footprint, placement)


def pair_up(one: Placed, another: Placed) -> tuple[np.ndarray, np.ndarray]:
    """(m, 2) pairs of sightings, and how many metres speak against each. Both views must have sightings."""
    from scipy.spatial import KDTree  # slow to import, and one scene alone does not need it

    from pwd_data.trees.constellations import match_pattern

    first, second = one.crowns, another.crowns
    scale = metres_per_degree(first.lonlat[0, 1])
    own, other = (first.lonlat - first.lonlat[0]) * scale, (second.lonlat - first.lonlat[0]) * scale
    blocks = [each.placement.block for each in (one, another) if isinstance(each.placement, PhotoPlacement)]
    is_aligned = len(blocks) == 2 and blocks[0] is not None and blocks[0] == blocks[1]
    error = math.hypot(one.placement.error_m, another.placement.error_m)
    # A map shows where it ends. A loose photo's edge is as uncertain as its trees.
    margin = error / scale[0] if blocks and not is_aligned else 0
    own_shown = shapely.dwithin(another.footprint, shapely.points(first.lonlat), margin)
    other_shown = shapely.dwithin(one.footprint, shapely.points(second.lonlat), margin)
    slack = ALIGNED_SLACK_M if is_aligned else min(error, MAX_SLACK_M)
    if not is_aligned:
        mine, theirs = own[own_shown & (first.cut_sides == 0)], other[other_shown & (second.cut_sides == 0)]
        if (pattern := match_pattern(mine, theirs, reach=3 * error, tolerance=slack / 2)) is not None:
            own, slack = own + np.median(theirs[pattern[:, 1]] - mine[pattern[:, 0]], axis=0), slack / 2

    parallax = _HEIGHT_DEVIATIONS * max(first.height_errors.max(), second.height_errors.max())
    furthest = _RADIUS_SHARES.max() * max(first.sides.max(), second.sides.max()) + slack + 2 * parallax
    near = KDTree(own).sparse_distance_matrix(KDTree(other), furthest, output_type="ndarray")
    a, b = near["i"], near["j"]
    gate = np.maximum(first.sides[a], second.sides[b]).max(axis=1)
    gate *= _RADIUS_SHARES[np.minimum(first.cut_sides[a], second.cut_sides[b])]
    # Where only one view could have seen a tree, its neighbour in the other view is another tree.
    gate += slack * (own_shown[a] & other_shown[b])
    # A crown that is higher or lower than assumed is displaced along the line between the two cameras only.
    heights = _HEIGHT_DEVIATIONS * np.maximum(first.height_errors[a], second.height_errors[b])
    apart, along = own[a] - other[b], (first.slopes[a] - second.slopes[b]) * heights[:, None]
    explained = (apart * along).sum(axis=1) ** 2 / (gate**2 + (along**2).sum(axis=1))
    cost = np.sqrt(np.maximum(near["v"] ** 2 - explained, 0))
    return np.column_stack([a, b])[cost < gate], cost[cost < gate]
