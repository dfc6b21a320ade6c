"""Finding images that show the same ground from their pixels alone."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from pwd_data.checking.candidates import candidate_pairs
from pwd_data.checking.images import Picture
from pwd_data.checking.landmarks import MAX_LANDMARKS, Landmarks, find_landmarks, read_view
from pwd_data.checking.matching import alignments, pixels_agree, shared_outlines
from pwd_data.workers import in_threads

# Landmarks take 32 bytes each while they are sorted. Past 20,000 images each gets fewer, and small overlaps go first.
_LANDMARK_BUDGET, _FEWEST_LANDMARKS = 24_000_000, 100


class Link(NamedTuple):
    """How two images show the same ground."""

    shared: float  # the part of an image that the other shows, whichever is larger
    alignment: np.ndarray  # 2×3, from the first to the second, in shares of their sides


def same_ground(pictures: Sequence[Picture]) -> dict[tuple[int, int], Link]:
    """By pairs of image ids, in the order of `pictures`."""
    originals: dict[bytes, Picture] = {}
    found = {}
    for picture in pictures:
        original = originals.setdefault(picture.digest, picture)
        if original.frame != picture.frame:  # a plain copy needs no landmarks
            found[original.id, picture.id] = Link(1.0, np.eye(2, 3))

    view = lru_cache(maxsize=128)(lambda index: read_view(pictures[index].path))
    everything, starts = _all_landmarks(pictures)
    landmarks = [Landmarks(*(values[start:end] for values in everything)) for start, end in pairwise(starts)]
    owners = np.repeat(np.arange(len(pictures), dtype=np.int32), np.diff(starts))
    pairs = candidate_pairs(everything.codes, owners, np.array([picture.frame for picture in pictures])).tolist()

    def compare(pair: list[int]) -> Link | None:
        first, second = pair
        for matrix in alignments(landmarks[first], landmarks[second]):
            if pixels_agree(view(first), view(second), matrix):
                return Link(round(max(map(cv2.contourArea, shared_outlines(matrix))), 3), matrix)
        return None

    links = in_threads(compare, pairs, "Comparing images")
    return found | {(pictures[a].id, pictures[b].id): link for (a, b), link in zip(pairs, links, strict=True) if link}


def _all_landmarks(pictures: Sequence[Picture]) -> tuple[Landmarks, list[int]]:
    """Every picture's landmarks end to end, and where each picture's start and the last one's end."""
    limit = int(np.clip(_LANDMARK_BUDGET // len(pictures), _FEWEST_LANDMARKS, MAX_LANDMARKS))
    points, codes = np.empty((limit * len(pictures), 2), np.float16), np.empty((limit * len(pictures), 2), np.uint64)
    starts = [0]
    for landmarks in in_threads(
        lambda each: find_landmarks(read_view(each.path), limit), pictures, "Finding landmarks"
    ):
        start, end = starts[-1], starts[-1] + len(landmarks.codes)
        points[start:end], codes[start:end] = landmarks
        starts.append(end)
    return Landmarks(points[: starts[-1]], codes[: starts[-1]]), starts
