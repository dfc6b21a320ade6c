"""Splitting a dataset again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pwd_data.counting import Stats, count, warn_of_gaps
from pwd_data.dataset import SPLITS, Dataset
from pwd_data.dataset.writing import drop_stale_mosaics
from pwd_data.errors import UsageError
from pwd_data.splitting.assigning import reassign
from pwd_data.splitting.ground import Ground, components
from pwd_data.splitting.grouping import group_scenes


@dataclass(frozen=True)
class SplitResult:
    moved: int  # images whose split changed
    stats: Stats


def split(
    dataset: Path | str = "dataset",
    *,
    ratios: Sequence[float] | None = None,
    seed: int | None = None,
    group_by: str | None = None,
    repair: bool = False,
) -> SplitResult:
    """Assign train, val and test afresh, by ground. No file moves, and images that `check` matched stay together.

    Args:
        dataset: The dataset folder. It remembers `ratios`, `seed` and `group_by` for later commands.
        ratios: The shares of train, val and test; two values mean no test split.
        seed: Chooses among equally good splits.
        group_by: A regular expression for source file names. Names with the same match (or the same bracketed parts)
            stay together. An empty string forgets it.
        repair: Assign only the ground that leaks, and leave the rest as it is.
    """
    shares = None if ratios is None else _shares(ratios)
    if seed is not None and not 0 <= seed < 2**63:
        raise UsageError(f"--seed must be a whole number from 0, not {seed}.")
    with Dataset.edit(dataset) as store:
        for key, value in (("ratios", shares), ("seed", seed)):
            if value is not None:
                store.remember(key, value)
        group_scenes(store, group_by, must_match=True)
        ground = Ground(store)
        moved = reassign(store, ground, _leaking(ground) if repair else np.True_, keep_runs=not repair)
        drop_stale_mosaics(store)
        stats = count(store)
        warn_of_gaps(store, stats)
    return SplitResult(moved, stats)


def _shares(ratios: Sequence[float]) -> list[float]:
    total = sum(ratios)
    adds_up = any(math.isclose(total, whole, rel_tol=0.011) for whole in (1, 10, 100))
    if len(ratios) not in (2, 3) or min(ratios) < 0 or not ratios[0] > 0 or not adds_up:
        raise UsageError("--ratios takes the shares of train, val and test, adding up to 1, such as 0.8,0.1,0.1.")
    return [ratio / total for ratio in (*ratios, 0)[:3]]


def _leaking(ground: Ground) -> np.ndarray:
    """Marks all images that are connected with a pair in two splits."""
    splits = np.array([SPLITS.index(split) if split in SPLITS else -1 for split in ground.splits], np.int64)
    leaders: dict[str, int] = {}
    grouped = [
        (leaders.setdefault(scene.group, image), image)
        for scene in ground.scenes
        if scene.group
        for image in scene.images[splits[scene.images] >= 0]
    ]
    everywhere = ground.by_position(np.ones(len(ground), bool))
    pairs = np.concatenate([everywhere, ground.by_content(), np.array(grouped, np.int64).reshape(-1, 2)])
    first, second = splits[pairs].T
    regions = components(len(ground), pairs)
    return np.isin(regions, regions[pairs[(first != second) & (first >= 0) & (second >= 0), 0]])
