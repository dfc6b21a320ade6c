"""Giving a split to every image that has none, and moving no other."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from pwd_data.annotation.drawings import apply_drawings
from pwd_data.dataset import Dataset
from pwd_data.dataset.arrays import SPLIT_CODES, Tables
from pwd_data.splitting.balance import SET_ASIDE, TEST, TRAIN, UNASSIGNED, VAL, Balance
from pwd_data.splitting.carving import Carver
from pwd_data.splitting.dealing import deal_regions
from pwd_data.splitting.ground import Ground
from pwd_data.splitting.layout import Layout

DEFAULT_RATIOS = (0.8, 0.1, 0.1)
_FEW_IMAGES = 300  # with so few, one block decides much, and trying several times is cheap

log = logging.getLogger(__name__)


def assign_splits(dataset: Dataset, wishes: Mapping[str, str] | None = None) -> None:
    """Uses the ratios and seed that the dataset remembers. `wishes` give files a split where nothing leaks."""
    if dataset.db.execute("SELECT 1 FROM images WHERE split IS NULL").fetchall():
        reassign(dataset, Ground(dataset), np.False_, wishes=wishes)


def reassign(
    dataset: Dataset,
    ground: Ground,
    released: np.ndarray | np.bool_,
    keep_runs: bool = True,
    wishes: Mapping[str, str] | None = None,
) -> int:
    """As `assign_splits`, taking the images marked in `released` to have none. Returns how many changed split."""
    db, stored = dataset.db, np.array([SPLIT_CODES.index(split) for split in ground.splits])
    before = np.where(released, UNASSIGNED, stored)
    free = before == UNASSIGNED
    if not free.any():
        return 0
    layout = Layout(ground, free, keep_runs)
    balance = Balance(ground, Tables(dataset), dataset.setting("ratios", DEFAULT_RATIOS))
    wished = np.full(len(ground), UNASSIGNED)
    if wishes:
        files = dict(db.execute("SELECT id, file FROM images"))
        wished = np.array([SPLIT_CODES.index(wishes.get(files[image_id])) for image_id in ground.ids.tolist()])
    after = _assign(before, wished, layout, balance, np.random.default_rng(dataset.setting("seed", 0)))
    # A model chose the trees that a crew visited, so scoring on them would flatter it.
    chips = dict(db.execute("SELECT image_id, scene_id FROM chips JOIN images ON id = image_id"))
    is_chip = np.isin(ground.ids, list(chips))
    after[is_chip & (after != TRAIN)] = SET_ASIDE
    moved = after != stored
    changes = zip((SPLIT_CODES[split] for split in after[moved].tolist()), ground.ids[moved].tolist(), strict=True)
    db.executemany("UPDATE images SET split = ? WHERE id = ?", changes)
    if aside := int((is_chip & moved & (after != TRAIN)).sum()):
        log.info("Visited trees that lie on val's or test's ground, and are not used: %d.", aside)
    turned = ground.ids[is_chip & ((after == TRAIN) != (stored == TRAIN))]
    for scene_id in sorted({chips[key] for key in turned.tolist()}):
        apply_drawings(dataset, scene_id)
    return int(moved.sum())


def _assign(
    before: np.ndarray, wished: np.ndarray, layout: Layout, balance: Balance, random: np.random.Generator
) -> np.ndarray:
    free = before == UNASSIGNED
    start, bound = _follow_earlier(before, wished, layout)
    best = deal_regions(start, layout, balance, random)
    if balance.is_fair(balance.totals(best)):
        return best
    # Too few regions to share out: the large ones start in train, and blocks are cut from them.
    sizes = np.bincount(layout.regions)[layout.regions]
    large = sizes > 1.5 * len(before) * balance.ratios[balance.ratios > 0].min()
    start = deal_regions(np.where((start == UNASSIGNED) & large, TRAIN, start), layout, balance, random)
    needed = np.isin(layout.regions, layout.regions[balance.unlearned(start)])
    start[needed & ~np.isin(layout.regions, layout.regions[~free | bound])] = TRAIN
    carver = Carver(layout, balance, free & ~bound, random)
    wanted = [split for split in (VAL, TEST) if balance.ratios[split]]
    orders: Sequence[list[int]] = [wanted, wanted[::-1]] if len(before) <= _FEW_IMAGES else [wanted]
    trials = [best, *(carver.carve(start, order) for order in orders)]
    return min(trials, key=lambda trial: float(balance.cost(balance.totals(trial))))


def _follow_earlier(before: np.ndarray, wished: np.ndarray, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """Assign the regions that hold images of earlier commands. Also returns which new images had no choice."""
    free, count = before == UNASSIGNED, len(before)
    held = np.eye(5, dtype=np.int64)[before][:, : TEST + 1]
    in_region, in_atom, beside = (np.zeros((count, 3), np.int64) for _ in range(3))
    np.add.at(in_region, layout.regions, held + np.eye(5, dtype=np.int64)[wished][:, : TEST + 1])
    np.add.at(in_atom, layout.atoms, held)
    both_ways = np.concatenate([layout.pairs, layout.pairs[:, ::-1]])
    earlier = both_ways[before[both_ways[:, 1]] <= TEST]
    np.add.at(beside, (earlier[:, 0], before[earlier[:, 1]]), 1)

    votes = in_region[layout.regions]
    # A large new scene that merely touches val must not follow it whole.
    newcomers = np.bincount(layout.regions, free, count)[layout.regions]
    outgrows = newcomers > np.maximum(2 * votes.sum(axis=1), count / 20)
    result = np.where(free & votes.any(axis=1), np.where(outgrows, TRAIN, votes.argmax(axis=1)), before)
    result = np.where(free & (wished != UNASSIGNED), wished, result)

    claims = (beside + in_atom[layout.atoms]) > 0
    bound = free & claims.any(axis=1)
    result[bound] = np.where(claims[bound].sum(axis=1) > 1, SET_ASIDE, claims[bound].argmax(axis=1))
    # Where two new images now disagree, the larger split gives way.
    for loser in (TRAIN, TEST):
        mine, theirs = result[both_ways].T
        result[both_ways[free[both_ways[:, 0]] & (mine == loser) & (theirs <= TEST) & (theirs != loser), 0]] = SET_ASIDE
    # An atom that was pulled two ways stays in one of them.
    leading = np.full(count, -1)
    np.maximum.at(leading, layout.atoms[result <= TEST], result[result <= TEST])
    result[free & (result <= TEST) & (result != leading[layout.atoms])] = SET_ASIDE
    return result, bound | (wished != UNASSIGNED)
