"""Matching each photo of a flight with one neighbour, at a small size, to check what its tags say."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from pwd_data.errors import InputError
from pwd_data.imagery.camera import GPS_ERROR_M, Pose, metres_per_degree
from pwd_data.imagery.matching import Features, Match, find_features, match_features, overlapping
from pwd_data.imagery.opening import open_scene
from pwd_data.progress import track
from pwd_data.windows import Window

_OVERVIEW_SIDE = 400
_NEIGHBOURS_TRIED = 4
_PHOTOS_A_PIECE = 32
_SAME_VIEW_SHARE = 0.03  # of a photo's longer side
_HEIGHT_DOUBT = 3  # photos that seem not to overlap may have been taken this many times as high as is recorded

Matches = Mapping[tuple[int, int], Match]  # by the photos' indices


def match_neighbours(given: Mapping[Path, Pose | None], executor: Executor) -> tuple[dict[Path, Pose], Matches]:
    """The photos that can be checked, and their matches. Only those that lie near another are decoded."""
    photos = {path: pose for path, pose in given.items() if pose and pose.gsd and not pose.sees_horizon}
    if len(photos) < 2:
        return photos, {}
    paths, poses = list(photos), list(photos.values())
    neighbours = overlapping(poses)
    if not all(neighbours):
        higher = overlapping([replace(pose, height=_HEIGHT_DOUBT * (pose.height or 0)) for pose in poses])
        neighbours = [near or far for near, far in zip(neighbours, higher, strict=True)]
    tried = [
        (index, [(other, paths[other]) for other in others if are_apart(poses[index], poses[other])])
        for index, others in enumerate(neighbours)
    ]
    jobs = [(index, paths[index], max(poses[index].size), near[:_NEIGHBOURS_TRIED]) for index, near in tried if near]
    length = min(_PHOTOS_A_PIECE, max(4, len(jobs) // 4))
    pieces = [jobs[start : start + length] for start in range(0, len(jobs), length)]
    matches: dict[tuple[int, int], Match] = {}
    for found in track(executor.map(_match_piece, pieces), "Checking photos", len(pieces)):
        matches |= found
    return photos, matches


def baseline(own: Pose, other: Pose) -> np.ndarray:
    """Metres east and north from the ground at the centre of one photo to that of the other."""
    cameras = np.subtract((other.longitude, other.latitude), (own.longitude, own.latitude))
    looks = [pose.offsets(np.divide(pose.size, 2)) for pose in (own, other)]
    return cameras * metres_per_degree(own.latitude) + looks[1] - looks[0]


def are_apart(own: Pose, other: Pose) -> bool:
    return bool(np.linalg.norm(baseline(own, other)) > 2 * GPS_ERROR_M)


def centre_shift(own: Pose, other: Pose, to_own: np.ndarray) -> np.ndarray | None:
    """In the pixels of `own`, from its centre to that of `other`. None for two pictures of one view."""
    shift = to_own @ (*np.divide(other.size, 2), 1) - np.divide(own.size, 2)
    return None if np.linalg.norm(shift) < _SAME_VIEW_SHARE * max(own.size) else shift


def _match_piece(jobs: Sequence[tuple[int, Path, int, list[tuple[int, Path]]]]) -> dict[tuple[int, int], Match]:
    features: Callable[[Path], Features | None] = lru_cache(maxsize=None)(_read_features)
    matches: dict[tuple[int, int], Match] = {}
    for index, path, side, others in jobs:
        for other, other_path in others:
            if (other, index) in matches:
                break
            own, theirs = features(path), features(other_path)
            if own and theirs and (match := match_features(own, theirs, side)):
                matches[index, other] = match
                break
    return matches


def _read_features(path: Path) -> Features | None:
    try:
        scene = open_scene(path)
        size, data = (scene.width, scene.height), path.read_bytes()
        if scene.frame.orientation == 1 and simplejpeg.is_jpeg(data):
            pixels = simplejpeg.decode_jpeg(data, "GRAY", min_width=_OVERVIEW_SIDE, strict=False)
        else:
            pixels = np.ascontiguousarray(next(scene.read([Window(0, 0, *size)])).pixels)
    except (InputError, OSError, ValueError, StopIteration):
        return None  # the command that reads its pixels says what is wrong
    shrink = min(1.0, _OVERVIEW_SIDE / max(pixels.shape[:2]))
    return find_features(cv2.resize(pixels, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), size)
