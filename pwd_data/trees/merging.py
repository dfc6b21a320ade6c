"""One tree for each crown, from the sightings of overlapping scenes and photos."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from pwd_data.boxes import centres
from pwd_data.imagery.camera import metres_per_degree
from pwd_data.trees.pairing import ALIGNED_SLACK_M, MAX_SLACK_M, Crowns, Placed, pair_up, place
from pwd_data.trees.sightings import group_best, group_bounds, group_mean, group_sightings
from pwd_data.trees.views import View


@dataclass(frozen=True)
class Merged:
    """Sightings are counted through all placed views in turn."""

    trees: np.ndarray  # the tree of each sighting
    weights: np.ndarray  # how much each sighting says about its tree
    best: np.ndarray  # each tree's clearest sighting
    lonlat: np.ndarray
    widths: np.ndarray
    errors: np.ndarray
    is_tree: np.ndarray  # False for a fragment that another view saw whole and rejected


def merge_views(views: Sequence[View]) -> Merged:
    """Merge the sightings of the views that have a placement. There must be at least one."""
    placed = [place(view, view.placement) for view in views if view.placement]
    scores = np.concatenate([view.sightings.scores for view in views if view.placement])
    crowns = Crowns(*map(np.concatenate, zip(*(each.crowns for each in placed), strict=True)))
    trees = _group([each for each in placed if len(each.crowns.lonlat)])

    is_whole = crowns.cut_sides == 0
    has_whole = np.bincount(trees, is_whole) > 0
    weights = scores / crowns.errors**2 * (is_whole | ~has_whole[trees])
    best = group_best(trees, weights * np.where(has_whole[trees], 1, crowns.sides.prod(axis=1)))
    lonlat, errors = _intersect_rays(trees, crowns, weights, best)
    widths, longest = group_mean(trees, crowns.sides, weights).mean(axis=1), crowns.sides[best].max(axis=1)

    # A crown on the line between two sheets is the sum of its parts.
    is_pieced = ~has_whole & (np.bincount(trees) > 1)
    bounds = group_bounds(trees, crowns.bounds)
    lonlat[is_pieced] = centres(bounds)[is_pieced]
    widths[is_pieced] = ((bounds[:, 2:] - bounds[:, :2]) * metres_per_degree(lonlat[:, 1])).mean(axis=1)[is_pieced]

    is_tree = has_whole.copy()
    is_tree[~has_whole] = ~_is_well_inside(placed, lonlat[~has_whole], (longest + errors)[~has_whole])
    return Merged(trees, weights, best, lonlat, widths, errors, is_tree)


def _group(placed: Sequence[Placed]) -> np.ndarray:
    counts = [len(each.crowns.lonlat) for each in placed]
    starts, footprints = np.cumsum([0, *counts]), [each.footprint for each in placed]
    reach = [
        max(each.placement.error_m, MAX_SLACK_M) / metres_per_degree(each.crowns.lonlat[0, 1])[0] for each in placed
    ]
    neighbours = np.unique(np.sort(shapely.STRtree(footprints).query(footprints, "dwithin", reach).T), axis=0)
    pairs, costs = [np.empty((0, 2), int)], [np.empty(0)]
    for a, b in neighbours[neighbours[:, 0] < neighbours[:, 1]]:
        found, cost = pair_up(placed[a], placed[b])
        pairs.append(found + starts[[a, b]])
        costs.append(cost)
    seen_in = np.repeat(np.arange(len(placed)), counts)
    return group_sightings(seen_in, np.vstack(pairs)[np.argsort(np.concatenate(costs), kind="stable")])


def _intersect_rays(
    trees: np.ndarray, crowns: Crowns, weights: np.ndarray, best: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each tree's position, at the height where its sightings agree best, and the error of that position."""
    origin = crowns.lonlat[best]
    scale = metres_per_degree(origin[:, 1])
    points = (crowns.lonlat - origin[trees]) * scale[trees]
    mean, slope = group_mean(trees, points, weights), group_mean(trees, crowns.slopes, weights)
    points, slopes = points - mean[trees], crowns.slopes - slope[trees]
    terms = [(points * slopes).sum(axis=1), (slopes**2).sum(axis=1), crowns.height_errors, crowns.errors]
    pull, parallax, height_error, shared_error = group_mean(trees, np.column_stack(terms), weights).T
    # Least squares for one unknown, how much lower the crown is; its expected error holds it when rays are parallel.
    firmness = parallax + (ALIGNED_SLACK_M / np.maximum(height_error, 1e-6)) ** 2
    lower = (-pull / firmness)[:, None]
    scatter = group_mean(trees, (points + slopes * lower[trees]) ** 2, weights).sum(axis=1)
    from_height = (slope**2).sum(axis=1) * ALIGNED_SLACK_M**2 / firmness
    return origin + (mean + slope * lower) / scale, np.sqrt(shared_error**2 + scatter + from_height)


def _is_well_inside(placed: Sequence[Placed], lonlat: np.ndarray, room_m: np.ndarray) -> np.ndarray:
    """Whether some view shows each place with `room_m` of ground all round it."""
    room = room_m[:, None] / metres_per_degree(lonlat[:, 1])
    surroundings = shapely.box(*(lonlat - room).T, *(lonlat + room).T)
    inside = shapely.STRtree(surroundings).query([each.footprint for each in placed], "contains")[1]
    return np.bincount(inside, minlength=len(lonlat)) > 0
