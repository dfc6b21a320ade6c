"""Checking recorded headings against the pictures.

Tags cannot be trusted alone: some aircraft store every other strip turned half round without saying so, and a fixed
camera can be mounted any way. Where a neighbour lies in a photo, beside where GPS puts it, gives the true heading.
"""

import cmath
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pwd_data.imagery.camera import GPS_ERROR_M, NADIR_AXES, Pose, rotation
from pwd_data.imagery.neighbours import Matches, are_apart, baseline, centre_shift

_COMPASS_ERROR = math.radians(15)

log = logging.getLogger(__name__)


def turn_to_match(poses: Sequence[Pose], matches: Matches, paths: Sequence[Path]) -> list[Pose]:
    """The poses with the headings that matched pairs show, where the recorded ones are wrong or missing."""
    votes: list[list[complex]] = [[] for _ in poses]
    for (first, second), match in matches.items():
        if are_apart(poses[first], poses[second]):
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


def _vote(own: Pose, other: Pose, to_own: np.ndarray) -> list[complex]:
    """The turn that the photo needs as a complex number, as long as the baseline in metres."""
    if (seen := centre_shift(own, other, to_own)) is None:
        return []
    expected = (NADIR_AXES if own.axes is None else own.axes)[:2, :2] @ baseline(own, other)
    return [complex(*expected) / complex(*seen) * abs(complex(*seen))]


def _turned(pose: Pose, votes: Sequence[complex]) -> Pose:
    if not votes:
        return pose
    # A false match points anywhere, so only the largest party counts; on a tie, the one nearest to what is recorded.
    parties = [[other for other in votes if abs(cmath.phase(other / vote)) < 2 * _COMPASS_ERROR] for vote in votes]
    votes = max(parties, key=lambda party: (len(party), -abs(cmath.phase(sum(party)))))
    turn = cmath.phase(sum(votes))
    if pose.axes is not None:
        tolerance = _COMPASS_ERROR + math.atan2(3 * GPS_ERROR_M, abs(sum(votes)) / len(votes))
        if abs(turn) < tolerance:
            return pose
        # A recorded heading is usually right but for quarter turns, and finer than GPS can give it.
        quarters = round(turn / (math.pi / 2)) * math.pi / 2
        turn = quarters if abs(turn - quarters) < tolerance else turn
    return replace(pose, axes=rotation(2, -math.degrees(turn)) @ (NADIR_AXES if pose.axes is None else pose.axes))
