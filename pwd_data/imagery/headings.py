"""Checking recorded headings against the pictures.

Tags cannot be trusted alone: some aircraft store every other strip turned half round without saying so, and a fixed
camera can be mounted any way. Where a neighbour lies in a photo, beside where GPS puts it, gives the true heading.
"""

import cmath
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import simplejpeg

from pwd_data.errors import InputError
from pwd_data.imagery.camera import GPS_ERROR_M, NADIR_AXES, Pose, metres_per_degree, rotation
from pwd_data.imagery.matching import Features, Match, find_features, match_features, overlapping
from pwd_data.imagery.opening import open_scene
from pwd_data.progress import track
from pwd_data.windows import Window

_OVERVIEW_SIDE = 400
_NEIGHBOURS_TRIED = 4
_COMPASS_ERROR = math.radians(15)
_PHOTOS_A_PIECE = 32

log = logging.getLogger(__name__)


def check_headings(photos: Mapping[Path, Pose], executor: Executor) -> dict[Path, Pose]:
    """The poses, turned where needed. Only photos that overlap another are decoded, and at a small size."""
    paths, poses = list(photos), list(photos.values())
    tried = [
        (index, [(other, paths[other]) for other in others if _apart(poses[index], poses[other])][:_NEIGHBOURS_TRIED])
        for index, others in enumerate(overlapping(poses))
    ]
    jobs = [(index, paths[index], max(poses[index].size), others) for index, others in tried if others]
    length = min(_PHOTOS_A_PIECE, max(4, len(jobs) // 4))
    pieces = [jobs[start : start + length] for start in range(0, len(jobs), length)]
    matches: dict[tuple[int, int], Match] = {}
    for found in track(executor.map(_match_piece, pieces), "Checking headings", len(pieces)):
        matches |= found
    return dict(zip(paths, turn_to_match(poses, matches, paths), strict=True))


def turn_to_match(poses: Sequence[Pose], matches: Mapping[tuple[int, int], Match], paths: Sequence[Path]) -> list[Pose]:
    """The poses with the headings that matched pairs show, where the recorded ones are wrong or missing."""
    votes: list[list[complex]] = [[] for _ in poses]
    for (first, second), match in matches.items():
        if _apart(poses[first], poses[second]):
            inverse = cv2.invertAffineTransform(match.similarity)
            for own, other, to_own in ((first, second, inverse), (second, first, match.similarity)):
                votes[own] += _vote(poses[own], poses[other], to_own)
    turned = [_turned(pose, cast) for pose, cast in zip(poses, votes, strict=True)]
    wrong = [
        path for path, old, new in zip(paths, poses, turned, strict=True) if new is not old and old.axes is not None
    ]
    if not wrong:
        return turned
    log.info("%d photos, such as %s, do not face the way that is recorded; their neighbours gave the heading.",
             len(wrong), wrong[0].name)  # fmt: skip
    return [pose if cast else replace(pose, heading_in_doubt=True) for pose, cast in zip(turned, votes, strict=True)]


def _baseline(own: Pose, other: Pose) -> np.ndarray:
    """Metres east and north from the ground at the centre of one photo to that of the other."""
    cameras = np.subtract((other.longitude, other.latitude), (own.longitude, own.latitude))
    looks = [pose.offsets(np.divide(pose.size, 2)) for pose in (own, other)]
    return cameras * metres_per_degree(own.latitude) + looks[1] - looks[0]


def _apart(own: Pose, other: Pose) -> bool:
    return bool(np.linalg.norm(_baseline(own, other)) > 2 * GPS_ERROR_M)


def _vote(own: Pose, other: Pose, to_own: np.ndarray) -> list[complex]:
    """The turn that the photo needs as a complex number, as long as the baseline in metres."""
    seen = to_own @ (*np.divide(other.size, 2), 1) - np.divide(own.size, 2)
    if np.linalg.norm(seen) < 0.03 * max(own.size):  # two pictures of one view have no direction between them
        return []
    expected = (NADIR_AXES if own.axes is None else own.axes)[:2, :2] @ _baseline(own, other)
    return [complex(*expected) / complex(*seen) * abs(complex(*seen))]


def _turned(pose: Pose, votes: Sequence[complex]) -> Pose:
    if not votes:
        return pose
    turn = cmath.phase(sum(votes))
    if pose.axes is not None:
        tolerance = _COMPASS_ERROR + math.atan2(3 * GPS_ERROR_M, abs(sum(votes)) / len(votes))
        if abs(turn) < tolerance:
            return pose
        # A recorded heading is usually right but for quarter turns, and finer than GPS can give it.
        quarters = round(turn / (math.pi / 2)) * math.pi / 2
        turn = quarters if abs(turn - quarters) < tolerance else turn
    return replace(pose, axes=rotation(2, -math.degrees(turn)) @ (NADIR_AXES if pose.axes is None else pose.axes))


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
