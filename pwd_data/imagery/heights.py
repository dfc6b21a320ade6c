"""Checking recorded heights against the pictures.

A drone records its height above the take-off point, which in hills can be half or twice that above the trees. How far
the ground moves between two photos, beside how far GPS says that the camera moved, gives the true height.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from pwd_data.imagery.camera import GPS_ERROR_M, Pose
from pwd_data.imagery.neighbours import Matches, baseline, centre_shift

_PAIRS = 9  # of the photos taken nearest in time; one pair alone is as uncertain as its GPS
_LEAST_CHANGE = math.log(1.2)
_LEAST_STEEPNESS = math.cos(math.radians(15))  # in a more tilted photo the scale varies too much

log = logging.getLogger(__name__)


def lift_to_match(poses: Sequence[Pose], matches: Matches, paths: Sequence[Path]) -> list[Pose]:
    """The poses, given in the order of their names, with the measured height where the recorded one is far off."""
    rows = [
        (first, *measured)
        for (first, second), match in sorted(matches.items())
        if (measured := _measure(poses[first], poses[second], match.similarity))
    ]
    owners, misses, errors = np.reshape(rows, (-1, 3)).T
    matched, lifted = {index for pair in matches for index in pair}, list(poses)
    for index in sorted(matched) if rows else ():
        start = max(0, min(int(np.searchsorted(owners, index)) - _PAIRS // 2, len(rows) - _PAIRS))
        near = [row for row in range(start, min(start + _PAIRS, len(rows))) if _same_flight(paths, index, owners[row])]
        if not near:
            continue
        miss, doubt = float(np.median(misses[near])), 2 * float(np.median(errors[near])) / math.sqrt(len(near))
        if abs(miss) > max(_LEAST_CHANGE, doubt):
            miss *= 1 - (doubt / miss) ** 2  # the less certain it is, the more the recorded height still counts
            height = poses[index].height or 0
            lifted[index] = replace(poses[index], height=round(height * math.exp(miss), 1), recorded_height=height)
    if wrong := [(path, pose) for path, pose in zip(paths, lifted, strict=True) if pose.recorded_height]:
        path, pose = wrong[0]
        log.warning(
            "%d photos were not at the height given: %s was %.0f m above the trees, not %.0f m, by its neighbours.",
            *(len(wrong), path.name, pose.height, pose.recorded_height),
        )
    return lifted


def _measure(own: Pose, other: Pose, similarity: np.ndarray) -> tuple[float, float] | None:
    """The logarithm of the true over the recorded height, and its error."""
    if any(pose.axes is not None and -pose.axes[2, 2] < _LEAST_STEEPNESS for pose in (own, other)):
        return None
    if (shift := centre_shift(other, own, similarity)) is None:
        return None
    metres, pixels = float(np.linalg.norm(baseline(own, other))), float(np.linalg.norm(shift))
    return math.log(metres / pixels / (other.gsd or 1)), math.sqrt(2) * GPS_ERROR_M / metres


def _same_flight(paths: Sequence[Path], first: int, second: float) -> bool:
    return paths[first].parent == paths[int(second)].parent
