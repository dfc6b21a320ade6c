"""Choosing the unchecked tiles that are most worth a person's time."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from pwd_data import boxes
from pwd_data.annotation.beside import saved_files
from pwd_data.dataset import SPLITS, Dataset, Sample
from pwd_data.imagery.jpeg import read_jpeg
from pwd_data.progress import track
from pwd_data.splitting.assigning import DEFAULT_RATIOS

POOL = 2000  # tiles rated by default: minutes of work for a model on a CPU
_THUMBNAIL = 128
_COLOUR_BINS = 6
_VARIETY = 0.5  # how strongly likeness to a chosen tile counts against a tile's worth

Worth = Callable[[Sample, np.ndarray], float]


class Choice(NamedTuple):
    train: list[Sample]  # the most worthwhile first
    held_out: list[Sample]  # of val and test, at random, so that scores stay honest


def choose_tiles(dataset: Dataset, count: int, worth: Worth, pool: int, seed: int) -> Choice:
    """Rate at most `pool` unchecked train tiles by `worth`, and pick `count` tiles in all."""
    random = np.random.default_rng(seed)
    unchecked = [sample for sample in dataset.all_samples() if not sample.checked and sample.split in SPLITS]
    saved = saved_files(sample.path for sample in unchecked)
    shuffled = [unchecked[index] for index in random.permutation(len(unchecked)) if unchecked[index].path not in saved]
    train, *others = ([sample for sample in shuffled if sample.split == split] for split in SPLITS)
    checked = dict(dataset.db.execute("SELECT split, count(*) FROM listed GROUP BY 1"))
    held_out, spare = [], []
    for split, samples, ratio in zip(SPLITS[1:], others, dataset.setting("ratios", DEFAULT_RATIOS)[1:], strict=True):
        # Val and test keep pace with train, without taking over a round.
        due = round(ratio * (sum(checked.values()) + count)) - checked.get(split, 0)
        share = int(np.clip(due, 0, round(2 * ratio * count)))
        held_out += samples[:share]
        spare += samples[share:]
    chosen = _varied(train[: max(pool, count)], max(count - len(held_out), 0), worth)
    return Choice(chosen, (held_out + spare)[: count - len(chosen)])


def in_turns(samples: Sequence[Sample]) -> list[Sample]:
    """Each split spread evenly, so that a person who stops early has checked some of each."""
    places: dict[int, float] = {}
    for split in {sample.split for sample in samples}:
        own = [sample for sample in samples if sample.split == split]
        places |= {sample.id: rank / len(own) for rank, sample in enumerate(own)}
    return sorted(samples, key=lambda sample: places[sample.id])


def _varied(samples: Sequence[Sample], count: int, worth: Worth) -> list[Sample]:
    """Greedily the most worthwhile, each pick lowering the worth of tiles that overlap it or look like it."""
    if not count or not samples:
        return []
    values, looks = np.zeros(len(samples)), np.zeros((len(samples), _COLOUR_BINS**3))
    for index, sample in enumerate(track(samples, "Rating tiles", len(samples))):
        pixels = read_jpeg(sample.path)
        values[index], looks[index] = worth(sample, pixels) + 1e-9, _look(pixels)
    scenes = np.array([sample.scene_id for sample in samples])
    windows = boxes.as_boxes([sample.window for sample in samples])
    windows[:, 2:] += windows[:, :2]
    typical = max(float(np.median(np.linalg.norm(looks - looks.mean(axis=0), axis=1))), 1e-6)
    novelty, chosen = np.ones(len(samples)), []
    for _ in range(min(count, len(samples))):
        chosen.append(best := int(np.argmax(values * (0.05 + novelty) ** _VARIETY)))
        novelty = np.minimum(novelty, np.linalg.norm(looks - looks[best], axis=1) / typical)
        covered = boxes.shared_areas(windows, windows[best][None])[:, 0] / boxes.areas(windows)
        values *= np.where(scenes == scenes[best], np.maximum(1 - covered, 0.01), 1)
        values[best] = -1
    return [samples[index] for index in chosen]


def _look(pixels: np.ndarray) -> np.ndarray:
    """The root of a colour histogram, in which rare colours such as a crown's still count."""
    small = cv2.resize(pixels, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA)
    return np.sqrt(cv2.calcHist([small], [0, 1, 2], None, [_COLOUR_BINS] * 3, [0, 256] * 3).ravel()) / _THUMBNAIL


def discolouration(_: Sample, pixels: np.ndarray) -> float:
    """A tile's worth without a model: how far its oddest crown-sized spots stray from the canopy around them."""
    lab = cv2.cvtColor(cv2.resize(pixels, (_THUMBNAIL, _THUMBNAIL), interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2LAB)
    lit = (lab[..., 0] > 20).astype(np.float32)  # nodata and deep shadow have no colour to compare
    redness = lab[..., 1].astype(np.float32) - 128

    def mean_within(radius: float) -> np.ndarray:
        total, weight = (cv2.GaussianBlur(values, (0, 0), radius) for values in (redness * lit, lit))
        return total / np.maximum(weight, 0.2)

    # A road or a clearing is as red as its own surroundings, and canopy is green around a crown.
    around = mean_within(10)
    spots = (mean_within(2) - around) * np.clip(0.5 - around / 10, 0.2, 1) * lit
    return max(float(np.sort(spots, axis=None)[-_THUMBNAIL:].mean()), 0.0)
