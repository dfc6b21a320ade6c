"""Recognising the same trees in two pictures by the pattern that they make."""

import numpy as np
from scipy.spatial import KDTree

_MIN_TREES, _MIN_SHARE = 3, 0.4
_MAX_VOTERS = 200


def match_pattern(first: np.ndarray, second: np.ndarray, reach: float, tolerance: float) -> np.ndarray | None:
    """(m, 2) pairs of indices, if one shift of at most `reach` clearly brings two sets of points together.

    The points are in metres, and should be those on the ground that both pictures show.
    """
    if min(len(first), len(second)) < _MIN_TREES:
        return None
    others = KDTree(second)
    voters = first[:: 1 + len(first) // _MAX_VOTERS]
    near = KDTree(voters).sparse_distance_matrix(others, reach, output_type="ndarray")
    if len(near) < _MIN_TREES:
        return None
    shifts = second[near["j"]] - voters[near["i"]]
    votes = KDTree(shifts).query_ball_point(shifts, tolerance, return_length=True)
    apart = np.linalg.norm(shifts - shifts[votes.argmax()], axis=1)
    # Planted rows match at many shifts, and a dense stand at any.
    if votes.max() < 1.5 * votes[apart > 2 * tolerance].max(initial=1):
        return None
    shifted = first + np.median(shifts[apart <= tolerance], axis=0)
    distances, nearest = others.query(shifted)
    mutual = KDTree(shifted).query(second)[1][nearest] == np.arange(len(first))
    matched = np.flatnonzero(mutual & (distances <= tolerance))
    if len(matched) < max(_MIN_TREES, _MIN_SHARE * min(len(first), len(second))):
        return None
    return np.column_stack([matched, nearest[matched]])
