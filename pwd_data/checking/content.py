"""Finding images that show the same ground from their pixels alone."""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np

from pwd_data.checking.candidates import candidate_pairs
from pwd_data.checking.images import Picture
from pwd_data.checking.landmarks import MAX_LANDMARKS, Landmarks, find_landmarks, read_view
from pwd_data.checking.matching import alignments, pixels_agree, shared_outlines
from pwd_data.progress import track
from pwd_data.workers import in_order, worker_count

# Landmarks take 32 bytes each while they are sorted. Past 20,000 images each gets fewer, and small overlaps go first.
_LANDMARK_BUDGET, _FEWEST_LANDMARKS = 24_000_000, 100


def same_ground(pictures: Sequence[Picture]) -> dict[tuple[int, int], float]:
    """Pairs of image ids, the lower first, with the part of an image that the other shows, whichever is larger."""
    originals: dict[bytes, Picture] = {}
    found = {}
    for picture in pictures:
        original = originals.setdefault(picture.digest, picture)
        if original.frame != picture.frame:  # a plain copy needs no landmarks
            found[_ids(original, picture)] = 1.0

    view = lru_cache(maxsize=128)(lambda index: read_view(pictures[index].path))
    with ThreadPoolExecutor(worker_count()) as pool:
        everything, starts = _all_landmarks(pool, pictures)
        landmarks = [Landmarks(*(values[start:end] for values in everything)) for start, end in pairwise(starts)]
        owners = np.repeat(np.arange(len(pictures), dtype=np.int32), np.diff(starts))
        pairs = candidate_pairs(everything.codes, owners, np.array([picture.frame for picture in pictures])).tolist()

        def compare(pair: list[int]) -> float:
            first, second = pair
            for matrix in alignments(landmarks[first], landmarks[second]):
                if pixels_agree(view(first), view(second), matrix):
                    return max(cv2.contourArea(outline) for outline in shared_outlines(matrix))
            return 0

        shares = track(in_order(pool, compare, pairs), "Comparing images", len(pairs))
        found |= {_ids(pictures[a], pictures[b]): round(s, 3) for (a, b), s in zip(pairs, shares, strict=True) if s}
    return found


def outline_shared_ground(first: Path, second: Path) -> tuple[np.ndarray, np.ndarray] | None:
    """What two images both show, as a polygon in each, in shares of its sides."""
    views = read_view(first), read_view(second)
    agreed = (matrix for matrix in alignments(*map(find_landmarks, views)) if pixels_agree(*views, matrix))
    return next(map(shared_outlines, agreed), None)


def _ids(first: Picture, second: Picture) -> tuple[int, int]:
    return min(first.id, second.id), max(first.id, second.id)


def _all_landmarks(pool: Executor, pictures: Sequence[Picture]) -> tuple[Landmarks, list[int]]:
    """Every picture's landmarks end to end, and where each picture's start and the last one's end."""
    limit = int(np.clip(_LANDMARK_BUDGET // len(pictures), _FEWEST_LANDMARKS, MAX_LANDMARKS))
    points, codes = np.empty((limit * len(pictures), 2), np.float16), np.empty((limit * len(pictures), 2), np.uint64)
    starts = [0]
    each = in_order(pool, lambda picture: find_landmarks(read_view(picture.path), limit), pictures)
    for landmarks in track(each, "Finding landmarks", len(pictures)):
        start, end = starts[-1], starts[-1] + len(landmarks.codes)
        points[start:end], codes[start:end] = landmarks
        starts.append(end)
    return Landmarks(points[: starts[-1]], codes[: starts[-1]]), starts
