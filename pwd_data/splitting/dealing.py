"""Dealing whole regions to the splits."""

import numpy as np

from pwd_data.splitting.balance import UNASSIGNED, Balance
from pwd_data.splitting.layout import Layout

_MOST_EXCHANGED = 48
_SEAM_COST = 0.03  # photos on both sides of a cut between runs overlap, so such cuts should be few
_WHIM = 0.01  # lets the seed choose between assignments that are nearly as good


def deal_regions(assignment: np.ndarray, layout: Layout, balance: Balance, random: np.random.Generator) -> np.ndarray:
    """A copy of `assignment` in which each region that was unassigned has a split."""
    images = np.flatnonzero(assignment == UNASSIGNED)
    regions, member = np.unique(layout.regions[images], return_inverse=True)
    contents = np.zeros((len(regions), balance.contents.shape[1]))
    np.add.at(contents, member, balance.contents[images])
    totals = balance.totals(assignment)

    # Largest first, each to the split that still lacks the greatest part of what it brings.
    chosen = np.zeros(len(regions), np.int64)
    pull = contents / np.maximum(balance.total, 1) * balance.weights
    quotas = np.maximum(balance.ratios[:, None] * balance.total, 1e-9)
    closed = np.where(balance.ratios > 0, 0, np.inf)
    for region in np.argsort(-pull.sum(axis=1) * random.uniform(0.5, 1, len(regions))):
        chosen[region] = np.argmin((totals + contents[region] / 2) / quotas @ pull[region] + closed)
        totals[chosen[region]] += contents[region]

    loose = random.permutation(len(regions))[:_MOST_EXCHANGED]
    seams = layout.regions[layout.run_seams]
    seams = seams[np.isin(seams, regions[loose]).all(axis=1)]
    seams = np.argmax(seams[..., None] == regions[loose], axis=-1) if len(seams) else seams
    chosen[loose] = _exchange(chosen[loose], contents[loose], totals, seams, balance, random)
    result = assignment.copy()
    result[images] = chosen[member]
    return result


def _exchange(
    chosen: np.ndarray,
    contents: np.ndarray,
    totals: np.ndarray,
    seams: np.ndarray,
    balance: Balance,
    random: np.random.Generator,
) -> np.ndarray:
    """Move or swap regions for as long as that lowers the cost."""
    count, one_hot = len(chosen), np.eye(3)
    others = totals - one_hot[chosen].T @ contents
    whims = random.uniform(0, _WHIM, (count, 3)) / max(1, count / 10)
    first, second = np.triu_indices(count, 1)
    while True:
        swaps = np.tile(chosen, (len(first), 1))
        swaps[np.arange(len(first)), first], swaps[np.arange(len(first)), second] = chosen[second], chosen[first]
        moves = [np.where(np.eye(count, dtype=bool), split, chosen) for split in np.flatnonzero(balance.ratios)]
        trials = np.vstack([chosen, swaps[chosen[first] != chosen[second]], *moves])
        costs = balance.cost(others + one_hot[trials].swapaxes(1, 2) @ contents)
        costs += _SEAM_COST * (trials[:, seams[:, 0]] != trials[:, seams[:, 1]]).sum(axis=1)
        costs += whims[np.arange(count), trials].sum(axis=1)
        if costs.min() > costs[0] - 1e-9:
            return chosen
        chosen = trials[costs.argmin()]
