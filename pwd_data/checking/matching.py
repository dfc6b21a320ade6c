"""Deciding whether two images show the same ground: landmarks propose an alignment, and the pixels must agree."""

from collections.abc import Iterator

import cv2
import numpy as np

from pwd_data.checking.landmarks import Landmarks, View, detail

_MAX_MATCH_DISTANCE = 25  # bits
_BEST_MATCHES, _MIN_MATCHES = 60, 5
_TOLERANCE = 0.02  # of an image's side, which leaves room for the parallax between drone frames
_MAX_STRETCH, _MAX_ZOOM = 2.5, 6

_PATCH, _SEARCH = 20, 7  # pixels at the working size
_PATCHES, _HALVINGS = 40, 2
_MIN_CORRELATION = 0.6  # unrelated canopy reaches this in about one patch of a hundred
_MAX_PEAK_PIXELS = 16
_MIN_AGREEING = 4
# Tall trees hide much of the ground that two drone frames share, so a small part of it has to do. Images that lie
# exactly on each other have no such excuse, and that is how a logo or a date stamp makes them lie.
_SHARE_IF_SHIFTED, _SHARE_IF_IN_PLACE = 0.15, 0.5

_FRAME = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)


def alignments(first: Landmarks, second: Landmarks) -> Iterator[np.ndarray]:
    """The 2×3 affine maps from the first image to the second, in shares of their sides, that landmarks suggest."""
    if min(len(first.codes), len(second.codes)) < _MIN_MATCHES:
        return
    low, high = second.codes.T.copy()
    distances = np.bitwise_count(first.codes[:, :1] ^ low) + np.bitwise_count(first.codes[:, 1:] ^ high)
    least = distances.min(axis=1)
    best = np.argsort(least, kind="stable")[: np.count_nonzero(least <= _MAX_MATCH_DISTANCE)]
    partners = distances[best].argmin(axis=1)
    # One landmark that many resemble would pull the whole image onto itself.
    once = np.sort(np.unique(partners, return_index=True)[1])
    sources, targets = first.points[best[once]].astype(np.float32), second.points[partners[once]].astype(np.float32)

    # Landmarks that stay in place are tried apart: they may be a date stamp, over ground that has moved.
    has_moved = abs(sources - targets).max(axis=1) > _TOLERANCE / 2
    if np.count_nonzero(~has_moved) >= _MIN_MATCHES:
        yield np.eye(2, 3)
    sources, targets = sources[has_moved][:_BEST_MATCHES], targets[has_moved][:_BEST_MATCHES]
    if len(sources) < _MIN_MATCHES:
        return
    matrix, agreeing = cv2.estimateAffine2D(sources, targets, ransacReprojThreshold=_TOLERANCE, maxIters=500)
    if matrix is not None and agreeing.sum() >= _MIN_MATCHES and np.isfinite(matrix).all():
        longest, shortest = np.linalg.svd(matrix[:, :2], compute_uv=False)
        if shortest > 1 / _MAX_ZOOM and longest < _MAX_ZOOM:
            yield matrix


def shared_outlines(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The area that an alignment has in common, as a polygon in each image, in shares of its sides."""
    covered = cv2.transform(_FRAME[None], matrix)[0]
    _, outline = cv2.intersectConvexConvex(covered, _FRAME)
    if outline is None:
        return np.zeros((1, 2), np.float32), np.zeros((1, 2), np.float32)
    return cv2.transform(outline, cv2.invertAffineTransform(matrix))[:, 0], outline[:, 0]


def pixels_agree(first: View, second: View, matrix: np.ndarray) -> bool:
    """Whether patches all over the area that `matrix` says two images share are found in both."""
    to_second = _from_shares(second) @ np.vstack([matrix, (0, 0, 1)]) @ np.linalg.inv(_from_shares(first))
    longest, shortest = np.linalg.svd(to_second[:2, :2], compute_uv=False)
    if longest > _MAX_STRETCH * shortest:
        return False
    if longest * shortest < 1:  # compare at the coarser image's scale
        first, second, to_second = second, first, np.linalg.inv(to_second)

    size = first.grey.shape[::-1]
    shared = cv2.warpAffine(1 - second.blank, to_second[:2], size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP)
    shared &= 1 - first.blank
    left, top, width, height = cv2.boundingRect(shared)
    if min(width, height) < _PATCH:
        return False
    area = np.s_[top : top + height, left : left + width]
    to_second = to_second @ [(1, 0, left), (0, 1, top), (0, 0, 1)]
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid_over = cv2.warpAffine(second.grey, to_second[:2], (width, height), None, flags, cv2.BORDER_REPLICATE)
    is_in_place = abs(matrix - matrix.round()).max() < 2 * _TOLERANCE  # also when flipped or turned
    share = _SHARE_IF_IN_PLACE if is_in_place else _SHARE_IF_SHIFTED
    ours, theirs, shared = first.grey[area], laid_over, shared[area]
    for _ in range(_HALVINGS + 1):  # soft or enlarged images have their pattern at a coarser scale
        if _patches_agree(detail(ours), detail(theirs), shared, share):
            return True
        ours, theirs, shared = cv2.pyrDown(ours), cv2.pyrDown(theirs), shared[::2, ::2].copy()
    return False


def _patches_agree(ours: np.ndarray, theirs: np.ndarray, shared: np.ndarray, share: float) -> bool:
    fits = cv2.erode(shared, np.ones((_PATCH, _PATCH), np.uint8), anchor=(0, 0), borderValue=(0,))
    left, top, _, _ = cv2.boundingRect(fits)
    corners = np.argwhere(fits[top::_PATCH, left::_PATCH]) * _PATCH + (top, left)
    corners = np.random.default_rng(0).permutation(corners)[:_PATCHES]
    theirs = np.pad(theirs, _SEARCH)
    missing = max(_MIN_AGREEING, share * len(corners))
    for y, x in corners.tolist():
        around = theirs[y : y + _PATCH + 2 * _SEARCH, x : x + _PATCH + 2 * _SEARCH]
        scores = cv2.matchTemplate(around, ours[y : y + _PATCH, x : x + _PATCH], cv2.TM_CCOEFF_NORMED)
        best = scores.max()
        # A road's edge or a row of crops fits in many places, which proves nothing.
        if best >= _MIN_CORRELATION and np.count_nonzero(scores > 0.8 * best) <= _MAX_PEAK_PIXELS:
            missing -= 1
            if missing <= 0:
                return True
    return False


def _from_shares(view: View) -> np.ndarray:
    """From shares of the sides to OpenCV's pixel centres."""
    height, width = view.grey.shape
    return np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]])
