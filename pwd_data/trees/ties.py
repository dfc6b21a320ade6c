"""Ground points that several photos show: features of the pictures or, where those fail, the detected crowns."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pwd_data.boxes import centres, sides
from pwd_data.imagery.camera import Pose, metres_per_degree
from pwd_data.imagery.matching import Match, overlapping
from pwd_data.trees.adjustment import Ties
from pwd_data.trees.constellations import match_pattern
from pwd_data.trees.views import FEATURE_SIDE, View

Pair = tuple[int, int]
_CLOSEST, _DIRECTIONS = 3, 8
_POINTS_A_PAIR = 40


def pairs_to_match(poses: Sequence[Pose]) -> list[Pair]:
    """For each photo its closest neighbours and the closest in every direction, so that strips are tied together."""
    pairs = set()
    for index, (pose, others) in enumerate(zip(poses, overlapping(poses), strict=True)):
        scale, sectors = metres_per_degree(pose.latitude), {}
        for other in reversed(others):
            east, north = scale * (poses[other].longitude - pose.longitude, poses[other].latitude - pose.latitude)
            sectors[round(math.atan2(east, north) / math.tau * _DIRECTIONS) % _DIRECTIONS] = other
        pairs |= {(min(index, other), max(index, other)) for other in (*others[:_CLOSEST], *sectors.values())}
    return sorted(pairs)


def match_crowns(first: View, second: View) -> np.ndarray | None:
    """(m, 2) pairs of sightings, from the pattern of the crowns where two photos overlap."""
    shared = first.footprint & second.footprint
    if shared.is_empty or first.placement is None or second.placement is None:
        return None
    error, scale = math.hypot(first.placement.error_m, second.placement.error_m), metres_per_degree(shared.centroid.y)
    chosen, points = [], []
    for view, placement in ((first, first.placement), (second, second.placement)):
        lonlat = placement.locate(centres(view.sightings.boxes)).lonlat
        is_near = shapely.dwithin(shared, shapely.points(lonlat), error / scale[1])
        chosen.append(np.flatnonzero(is_near & (view.cut_sides == 0)))
        points.append(lonlat[chosen[-1]] * scale)
    pairs = match_pattern(points[0], points[1], reach=2 * error, tolerance=0.35 * error)
    return None if pairs is None else np.column_stack([chosen[0][pairs[:, 0]], chosen[1][pairs[:, 1]]])


def link_ties(
    views: Sequence[View], poses: Sequence[Pose], matches: Mapping[Pair, Match], crowns: Mapping[Pair, np.ndarray]
) -> Ties:
    """Chain the matches of pairs into points. Seen from three photos, a point also carries the scale along."""
    planes, errors, feature_counts = [], [], []
    for view, pose in zip(views, poses, strict=True):
        features, boxes = view.features.pixels if view.features else np.empty((0, 2)), view.sightings.boxes
        planes.append(pose.image_plane(np.vstack([features, centres(boxes)])))
        feature_error = np.full(len(features), 0.7 * max(pose.size) / min(FEATURE_SIDE, max(pose.size)))
        errors.append(np.append(feature_error, 1 + 0.08 * sides(boxes).max(axis=1)) / pose.focal_px)
        feature_counts.append(len(features))
    starts = np.cumsum([0, *map(len, planes)])
    links = [np.column_stack([match.first, match.second]) + starts[list(pair)] for pair, match in matches.items()]
    links += [found + (starts[:-1] + feature_counts)[list(pair)] for pair, found in crowns.items()]
    edges = np.vstack([np.empty((0, 2), int), *links])
    graph = sparse.coo_array((np.ones(len(edges), bool), edges.T), shape=(starts[-1],) * 2)
    count, points = connected_components(graph, directed=False)
    cameras = np.repeat(np.arange(len(views)), np.diff(starts))

    is_wanted, rng = np.zeros(count, bool), np.random.default_rng(0)
    for link in links:
        is_wanted[points[rng.permutation(link[:, 0])[:_POINTS_A_PAIR]]] = True
    # A chain that comes back to a photo at another place holds a false match.
    visits, repeats = np.unique(points.astype(np.int64) * len(views) + cameras, return_counts=True)
    is_wanted[visits[repeats > 1] // len(views)] = False
    return Ties(cameras, points, np.vstack(planes), np.concatenate(errors)).subset(is_wanted[points])
