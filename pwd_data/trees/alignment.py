"""Aligning overlapping photos before their trees are merged, since GPS error is as large as a crown."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from pwd_data.imagery.camera import Pose, metres_per_degree
from pwd_data.imagery.headings import turn_to_match
from pwd_data.imagery.matching import Features, Match, match_features
from pwd_data.progress import track
from pwd_data.trees.adjustment import Block, Ties, adjust
from pwd_data.trees.terrain import Terrain
from pwd_data.trees.ties import Pair, link_ties, match_crowns, pairs_to_match
from pwd_data.trees.views import PhotoPlacement, View
from pwd_data.workers import Pool, in_order

_MIN_TIES = 3
_NEAREST_POINTS = 7
_HEIGHT_RATIO = 1.5
_UNEVEN_SHARE = 0.05  # of the height: how far hills and a rough heading move a point, beyond the error of GPS
# Crowns stand above and below the measured points, and ground far from any of them may slope this much.
_MIN_HEIGHT_ERROR_M, _UNSEEN_SLOPE = 1.5, 0.15

log = logging.getLogger(__name__)


def align_photos(views: Sequence[View], pool: Pool) -> list[View]:
    """Raw photos, with their best placements. One whose heading stays unknown gets none."""
    placements = [view.placement for view in views if isinstance(view.placement, PhotoPlacement)]
    poses, paths = [placement.pose for placement in placements], [view.path for view in views]
    pairs = pairs_to_match(poses)
    jobs = ((views[a].features, views[b].features, max(poses[b].size)) for a, b in pairs)
    found = track(in_order(pool.executor, _match, jobs, pool.ahead), "Aligning photos", len(pairs))
    matches = {pair: match for pair, match in zip(pairs, found, strict=True) if match}
    poses = turn_to_match(poses, matches, paths)
    placements = [replace(placement, pose=pose) for placement, pose in zip(placements, poses, strict=True)]
    views = [replace(v, placement=None if p.pose.missing else p) for v, p in zip(views, placements, strict=True)]

    pairs = [(a, b) for a, b in pairs if views[a].placement and views[b].placement]
    matches = _believable({pair: matches[pair] for pair in pairs if pair in matches}, views)
    unmatched = ((pair, match_crowns(views[pair[0]], views[pair[1]])) for pair in pairs if pair not in matches)
    ties = link_ties(views, poses, matches, {pair: crowns for pair, crowns in unmatched if crowns is not None})
    aligned: dict[int, PhotoPlacement] = {}
    for members in _blocks(ties, len(views)):
        aligned |= _align_block(placements, members, ties.subset(np.isin(ties.cameras, members)))
    _report(paths, aligned, {index for pair in pairs for index in pair})
    return [replace(view, placement=aligned.get(i, view.placement), features=None) for i, view in enumerate(views)]


def _match(job: tuple[Features | None, Features | None, int]) -> Match | None:
    first, second, side = job
    return match_features(first, second, side) if first and second else None


def _believable(matches: dict[Pair, Match], views: Sequence[View]) -> dict[Pair, Match]:
    """Without those that join ground far apart, as alike roofs or planted rows can. A few would fold the whole block.

    A photo that has only such matches keeps them: it is its GPS that jumped.
    """

    def fits(pair: Pair, match: Match) -> bool:
        places, error = [], 0.0
        for view, chosen in zip((views[index] for index in pair), match[:2], strict=True):
            assert isinstance(view.placement, PhotoPlacement) and view.features
            places.append(view.placement.locate(view.features.pixels[chosen]).lonlat)
            error += view.placement.error_m + _UNEVEN_SHARE * (view.placement.pose.height or 0)
        apart = np.median(places[0] - places[1], axis=0) * metres_per_degree(places[0][0, 1])
        return bool(np.hypot(*apart) < 1.5 * error)

    sound = {pair for pair, match in matches.items() if len(match.first) and fits(pair, match)}
    anchored = {index for pair in sound for index in pair}
    return {pair: match for pair, match in matches.items() if pair in sound or not anchored.issuperset(pair)}


def _blocks(ties: Ties, cameras: int) -> list[np.ndarray]:
    """The groups of photos that hang together."""
    seen = sparse.csr_array((np.ones(len(ties.points)), (ties.cameras, ties.points)), (cameras, len(ties.points)))
    labels = connected_components(seen @ seen.T >= _MIN_TIES, directed=False)[1]
    return [np.flatnonzero(labels == label) for label in np.flatnonzero(np.bincount(labels) > 1)]


def _align_block(placements: Sequence[PhotoPlacement], members: np.ndarray, ties: Ties) -> dict[int, PhotoPlacement]:
    ties = ties._replace(cameras=np.searchsorted(members, ties.cameras))
    own = [placements[index] for index in members]
    lonlat = np.array([(each.pose.longitude, each.pose.latitude) for each in own])
    origin = lonlat.mean(axis=0)
    scale = metres_per_degree(origin[1])
    has_altitudes = all(each.pose.altitude is not None for each in own)
    heights = np.array([_elevation(each.pose, has_altitudes) for each in own])
    positions = np.column_stack([(lonlat - origin) * scale, heights])
    rows = np.split(np.arange(len(ties.cameras)), np.searchsorted(ties.cameras, range(1, len(own))))

    guesses = np.vstack([_on_terrain(each, ties.planes[seen]) for each, seen in zip(own, rows, strict=True)])
    guesses += positions[ties.cameras]
    points = np.column_stack([np.bincount(ties.points, values) / np.bincount(ties.points) for values in guesses.T])
    block, agrees = adjust(Block(positions, np.array([each.pose.axes for each in own]), points), ties)

    agrees &= (np.bincount(ties.points, agrees) >= 2)[ties.points]
    measured = block.points[np.unique(ties.points[agrees])]
    finder, aligned = KDTree(measured[:, :2]), {}
    for camera, (each, seen) in enumerate(zip(own, rows, strict=True)):
        if agrees[seen].sum() >= max(_MIN_TIES, 0.3 * len(seen)):
            longitude, latitude = origin + block.positions[camera, :2] / scale
            pose = replace(
                each.pose, longitude=longitude, latitude=latitude, axes=block.axes[camera], distortion=block.distortion
            )
            terrain = _measured_terrain(each.terrain, block.positions[camera], measured, finder)
            aligned[int(members[camera])] = PhotoPlacement(pose, terrain, int(members[0]), len(own))
    return aligned


def _elevation(pose: Pose, has_altitudes: bool) -> float | None:
    """A recorded height that is wrong about the ground still says how high one camera is above another."""
    return pose.altitude if has_altitudes else pose.recorded_height or pose.height


def _on_terrain(placement: PhotoPlacement, planes: np.ndarray) -> np.ndarray:
    """(n, 3) from the camera to where points of its picture meet the ground."""
    pose = placement.pose
    slopes = pose.offsets(planes * pose.focal_px + np.divide(pose.size, 2), 1.0)
    return np.insert(slopes, 2, -1, axis=1) * placement.terrain.meet(slopes)[:, None]


def _measured_terrain(terrain: Terrain, camera: np.ndarray, points: np.ndarray, finder: KDTree) -> Terrain:
    """The terrain, raised or lowered to pass through the nearest measured points."""
    distances, nearest = finder.query(terrain.nodes + camera[:2], range(1, min(_NEAREST_POINTS, len(points)) + 1))
    relative = points[nearest] - camera
    corrections = -relative[..., 2] - terrain.at(relative[..., :2])[0]
    correction = np.median(corrections, axis=-1)
    scatter = 1.5 * np.median(np.abs(corrections - correction[..., None]), axis=-1)
    errors = np.hypot(scatter, _MIN_HEIGHT_ERROR_M + _UNSEEN_SLOPE * distances[..., 0])
    drops = terrain.at(terrain.nodes)[0] + correction
    return Terrain(terrain.reach, drops.astype(np.float32), errors.astype(np.float32))


def _report(paths: Sequence[Path], aligned: Mapping[int, PhotoPlacement], overlap: set[int]) -> None:
    if aligned:
        log.info("Aligned %d of %d photos with their neighbours.", len(aligned), len(paths))
    # The photos were resampled by their recorded height, before the true one was known.
    ratios = {i: float(each.terrain.at(np.zeros(2))[0]) / (each.pose.height or 1) for i, each in aligned.items()}
    if wrong := [index for index, ratio in ratios.items() if not 1 / _HEIGHT_RATIO < ratio < _HEIGHT_RATIO]:
        log.warning(
            "%d photos were not at their expected height above the trees: %s was %.1f times as high. Their trees may "
            "be missed or misplaced; give --dem or --flight-height.",
            len(wrong), paths[wrong[0]].name, ratios[wrong[0]],
        )  # fmt: skip
    if loose := sorted(overlap - aligned.keys()):
        log.warning(
            "%d photos, such as %s, could not be aligned with their neighbours, so their trees may be listed twice.",
            len(loose), paths[loose[0]].name,
        )  # fmt: skip
