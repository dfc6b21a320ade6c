"""Which images each phase learns from: all of them, or one of PPAM's tasks and a replay of those before it."""

import logging
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

import numpy as np

from pwd_data.progress import track
from pwd_models.evaluation.detecting import detect_sample
from pwd_models.scpa_net.sentences import mean_vector
from pwd_models.training.crops import Place
from pwd_models.training.images import Pool
from pwd_models.training.learner import Learner
from pwd_models.training.phases import Phase
from pwd_models.training.ppam import REPLAY_SHARES, Retention, difficulty, split_tasks
from pwd_models.training.validating import Validator

log = logging.getLogger(__name__)
T = TypeVar("T")

_FISHER_CROPS = 64


class Lesson:
    """The batches of one phase."""

    def __init__(self, learner: Learner, phase: Phase, tasks: Sequence[Sequence[int]]) -> None:
        self.cropper, recipe = learner.cropper, learner.recipe
        self.side = recipe.final_crop if phase.trains == "output end" else recipe.crop
        self.batch = max(2, round(recipe.batch * (recipe.crop / self.side) ** 2))
        self.pixels = self.batch * self.side**2
        images = self.cropper.images
        current = range(len(images.samples)) if phase.task is None else tasks[phase.task]
        self.replayed = max(1, round(self.batch * REPLAY_SHARES[phase.task])) if phase.task else 0
        self.pools = [Pool(images, current, self.pixels)] * (self.batch - self.replayed)
        if self.replayed:
            self.pools += [Pool(images, list(chain(*tasks[: phase.task])), self.pixels)] * self.replayed

    def places(self, step: int, rng: np.random.Generator) -> list[Place]:
        return [self.cropper.place(pool.at(step), self.side, rng) for pool in self.pools]


def rank_into_tasks(learner: Learner, validator: Validator, seconds: float) -> list[list[int]]:
    """Score the train images' difficulty with the model as it is, for as long as `seconds` allow."""
    samples = learner.cropper.images.samples
    scorable = [index for index, sample in enumerate(samples) if len(sample.boxes) and not sample.is_mosaic]
    order, own = learner.team.part(np.random.default_rng(0).permutation(scorable).tolist()), {}
    for index in track(_for_at_most(seconds, order), "Scoring difficulty", len(order)):
        sample, oracle = samples[index], validator.oracle
        text = None if oracle is None else mean_vector(sample.texts, oracle)
        own[index] = difficulty(sample, detect_sample(validator.detector, sample, validator.run.imagery, text))
    difficulties = np.full(len(samples), np.nan)
    for part in learner.team.gather(own):
        difficulties[list(part)] = list(part.values())
    scored = int(np.isfinite(difficulties).sum())
    log.info("Ranked %d of %d images by difficulty; the rest are spread over the tasks.", scored, len(samples))
    return split_tasks(difficulties)


def retain(learner: Learner, finished: Sequence[int], seconds: float, rng: np.random.Generator) -> None:
    """Fix the teacher and the weights' importance at the end of a task with these images."""
    side, cropper = learner.recipe.crop, learner.cropper
    shard = Pool(cropper.images, finished, side**2).at(0)
    count = min(_FISHER_CROPS, math.ceil(cropper.images.areas[finished].sum() / side**2))
    places = (
        cropper.place(shard, side, rng) for _ in _for_at_most(seconds, range(math.ceil(count / learner.team.size)))
    )
    learner.retention = learner.retention or Retention(learner.network)
    learner.retention.remember(learner.network, learner.image_losses(places, side, rng))
    learner.team.average(list(learner.retention.fisher))


def _for_at_most(seconds: float, items: Iterable[T]) -> Iterator[T]:
    """The first item, and then more until the time is up."""
    started = time.monotonic()
    for item in items:
        yield item
        if time.monotonic() - started > seconds:
            return
