"""Finding the same ground in two photos."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from pwd_data.imagery.camera import Pose

MAX_FEATURES = 1200
_MIN_MATCHES, _MIN_AGREEING_SHARE = 12, 0.25
_DISTINCTNESS = 0.85
# Treetops shift against the ground between two photos, so matches agree only this closely, as a share of the side.
_PARALLAX_SHARE, _RELIEF_SHARE, _LINE_SHARE = 0.03, 0.15, 0.004


class Features(NamedTuple):
    pixels: np.ndarray  # (n, 2) in the photo's own upright pixels
    descriptors: np.ndarray  # (n, 128) uint8


class Match(NamedTuple):
    first: np.ndarray  # indices into the first photo's features
    second: np.ndarray
    similarity: np.ndarray  # (2, 3): the first photo's pixels to the second's


def find_features(overview: np.ndarray, size: tuple[int, int]) -> Features:
    """From a small copy, grey or RGB, of a photo of `size`. Foliage matches better small than at full size."""
    sift = cv2.SIFT.create(MAX_FEATURES, contrastThreshold=0.02, enable_precise_upscale=True)
    points, descriptors = sift.detectAndCompute(overview, None)
    if not points:
        return Features(np.empty((0, 2)), np.empty((0, 128), np.uint8))
    # OpenCV counts from pixel centres.
    pixels = (np.array([point.pt for point in points]) + 0.5) * np.divide(size, overview.shape[1::-1])
    return Features(pixels, descriptors.astype(np.uint8))


def match_features(first: Features, second: Features, side: int) -> Match | None:
    """The features that two photos, `side` pixels long, share; None if they do not show the same ground."""
    if min(len(first.pixels), len(second.pixels)) < _MIN_MATCHES:
        return None
    likeness = _unit(first.descriptors) @ _unit(second.descriptors).T
    rows, best = np.arange(len(likeness)), likeness.argmax(axis=1)
    top = likeness[rows, best]
    mutual = likeness.max(axis=0)[best] == top
    likeness[rows, best] = 0
    rows = rows[mutual & (1 - top < _DISTINCTNESS**2 * (1 - likeness.max(axis=1)))]
    if len(rows) < _MIN_MATCHES:
        return None
    similarity, agree = cv2.estimateAffinePartial2D(
        first.pixels[rows], second.pixels[best[rows]], ransacReprojThreshold=_PARALLAX_SHARE * side
    )
    if similarity is None or agree.sum() < max(_MIN_MATCHES, _MIN_AGREEING_SHARE * len(rows)):
        return None
    if not 0.2 < np.hypot(*similarity[0, :2]) < 5:
        return None
    # Hilltops and valleys miss the similarity by more, but still lie on their epipolar lines.
    own, theirs = first.pixels[rows], second.pixels[best[rows]]
    near = np.linalg.norm(own @ similarity[:, :2].T + similarity[:, 2] - theirs, axis=1) < _RELIEF_SHARE * side
    lines, on_line = cv2.findFundamentalMat(own[near], theirs[near], cv2.FM_RANSAC, _LINE_SHARE * side)
    # When OpenCV finds no lines, the mask that it returns is uninitialised memory.
    has_lines = lines is not None and on_line.sum() >= agree.sum() / 2
    rows = rows[near][on_line.ravel() > 0] if has_lines else rows[agree.ravel() > 0]
    return Match(rows, best[rows], similarity)


def overlapping(poses: Sequence[Pose]) -> list[list[int]]:
    """For each photo, the others that share its ground, those that share most first."""
    outlines = shapely.polygons([pose.footprints([0, 0, *pose.size])[0] for pose in poses])
    firsts, seconds = shapely.STRtree(outlines).query(outlines, "intersects")
    shared = shapely.area(shapely.intersection(outlines[firsts], outlines[seconds]))
    neighbours: list[list[int]] = [[] for _ in poses]
    for pair in np.argsort(-shared, kind="stable"):
        if firsts[pair] != seconds[pair]:
            neighbours[firsts[pair]].append(int(seconds[pair]))
    return neighbours


def _unit(descriptors: np.ndarray) -> np.ndarray:
    # RootSIFT: the dot product of these is the Hellinger kernel, which tells histograms apart better.
    values = descriptors.astype(np.float32)
    return np.sqrt(values / np.maximum(values.sum(axis=1, keepdims=True), 1))
