"""Runs of consecutive photos: the only guide to the ground when images have no position."""

from collections.abc import Sequence
from itertools import groupby, pairwise

from pwd_data.files import natural_key

_RUNS = 10
_LEEWAY = 0.3  # how far from its even place a cut may move to find a natural break, in run lengths


def order_in_runs(sources: Sequence[str]) -> list[list[list[int]]]:
    """Indices into `sources`, in name order: sequences (one folder and name prefix), each cut into runs."""
    parts = [source.replace("\\", "/").rpartition("/") for source in sources]
    keys = [(folder, natural_key(name)) for folder, _, name in parts]
    ordered = sorted(range(len(sources)), key=keys.__getitem__)
    sequences = []
    for _, members in groupby(ordered, key=lambda index: (keys[index][0], keys[index][1][0][0])):
        sequence = list(members)
        count = min(len(sequence), max(1, round(_RUNS * len(sequence) / len(sources))))
        cuts = _cuts([keys[index][1] for index in sequence], count)
        sequences.append([sequence[start:end] for start, end in pairwise([0, *cuts, len(sequence)])])
    return sequences


def _cuts(names: list[list[tuple[str, int]]], runs: int) -> list[int]:
    length = len(names) / runs
    reach = int(_LEEWAY * length)
    cuts = set()
    for run in range(1, runs):
        even = round(run * length)
        nearest_first = sorted(range(even - reach, even + reach + 1), key=lambda place: abs(place - even))
        cuts.add(max(nearest_first, key=lambda place: _break_strength(names[place - 1], names[place])))
    return sorted(cuts)


def _break_strength(before: list[tuple[str, int]], after: list[tuple[str, int]]) -> tuple[int, int]:
    """Greater when names differ earlier (another mosaic or flight), then when their numbers lie further apart."""
    for position, (one, other) in enumerate(zip(before, after, strict=False)):
        if one != other:
            return -position, abs(one[1] - other[1])
    return -len(before), 0
