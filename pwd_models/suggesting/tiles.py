"""Picking the unchecked tiles to label next, and pre-labelling them."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pwd_data.annotation.choosing import POOL, choose_tiles, discolouration
from pwd_data.annotation.offering import offer, withdraw_offers
from pwd_data.dataset import Dataset, Sample
from pwd_data.errors import UsageError
from pwd_models.run import RUNS, SETTINGS
from pwd_models.suggesting.adviser import Adviser
from pwd_models.suppression import Detections

# Deleting a box is quicker than finding and drawing one, so pre-labels start below the run's threshold.
_PRE_LABEL_SHARE = 0.75
# Examples of trees are what a young dataset lacks most, and a sure one needs no drawing.
_SURE_WORTH = 0.5

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SuggestResult:
    run: Path | None  # None if tiles were ranked by discolouration
    tiles: list[str]  # relative to images/, the most useful first and the random ones last
    random_tiles: int  # of val and test; they get no pre-labels
    pre_labels: int


def suggest(
    dataset: Path | str = "dataset",
    run: Path | str | None = None,
    *,
    count: int = 50,
    pool: int = POOL,
    seed: int = 0,
    device: str = "auto",
) -> SuggestResult:
    """Queue the most useful unchecked tiles for `pwd-data annotate`, with a LabelMe file of pre-labels beside each.

    Unchecked tiles that an earlier call queued go back among the others.

    Args:
        dataset: The dataset folder.
        run: By default the newest. If there is none, tiles are ranked by discolouration and get no pre-labels.
        count: How many tiles to pick.
        pool: The most tiles to look at; a larger dataset is sampled.
        seed: For that sample, and for val and test.
        device: As for training.
    """
    if count < 1 or pool < 1 or seed < 0:
        raise UsageError("--count and --pool must be 1 or more, and --seed 0 or more.")
    adviser = Adviser(run, device) if run or any(RUNS.glob(f"*/{SETTINGS}")) else None
    found: dict[int, Detections] = {}

    def worth(sample: Sample, pixels: np.ndarray) -> float:
        if adviser is None:
            return discolouration(sample, pixels)
        detections = adviser.detect(sample)
        found[sample.id] = detections[detections.scores >= _PRE_LABEL_SHARE * adviser.run.threshold]
        return lessons(detections.scores, adviser.run.threshold)

    if adviser is None:
        log.info("There is no run yet, so tiles are ranked by discolouration against the canopy around.")
    with Dataset.edit(dataset) as store:
        choice = choose_tiles(store, count, worth, pool, seed)
        proposed = [
            (sample, [adviser.pre_label(found[sample.id], n) for n in range(len(found[sample.id]))] if adviser else [])
            for sample in choice.train
        ]
        withdraw_offers(store, checked=False)
        # Val and test get no pre-labels: people tend to accept them, which would flatter the model.
        offer(store, proposed + [(sample, []) for sample in choice.held_out])
    files = [sample.file for sample in choice.train + choice.held_out]
    pre_labels = sum(len(proposals) for _, proposals in proposed)
    return SuggestResult(adviser.run.folder if adviser else None, files, len(choice.held_out), pre_labels)


def lessons(scores: np.ndarray, threshold: float) -> float:
    """What a tile would teach: a candidate at the threshold counts 1, a sure tree a half and a hopeless one nothing."""
    odds = scores / np.maximum(1 - scores, 1e-6) * (1 - threshold) / max(threshold, 1e-6)
    doubt = 4 * odds / (1 + odds) ** 2
    return float(np.where(odds > 1, np.maximum(doubt, _SURE_WORTH), doubt**2).sum(where=odds > 0.2))
