"""Scoring the model while it trains, and keeping its best weights."""

import json
import time
import timeit
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import torch
from torch import Tensor

from pwd_data.dataset import Sample
from pwd_models.detector import Detector
from pwd_models.evaluation.detecting import detect_samples
from pwd_models.evaluation.scores import Comparison
from pwd_models.run import Run
from pwd_models.training.history import SCORES
from pwd_models.training.team import Team
from pwd_models.weights import read_note, write_weights

_MAX_PIXELS = 1000 * 640**2
_SCORING_OVERHEAD = 1.5


@dataclass(frozen=True)
class Validation:
    scores: dict[str, float]
    threshold: float
    threshold_rule: str

    @property
    def merit(self) -> float:
        """mAP50 alone is soon 1 on easy data, and noisy on little."""
        return self.scores["map50"] + self.scores["map50_95"]

    def applied(self, run: Run) -> Run:
        return replace(run, threshold=self.threshold, threshold_rule=self.threshold_rule)


def read_best(run: Run) -> Validation | None:
    """The best weights carry their own validation, so that no kill can part the two."""
    return Validation(**json.loads(read_note(run.best_weights))) if run.best_weights.is_file() else None


class Validator:
    """Scores on `split`: val, or train for a dataset too small to have trees in val."""

    def __init__(
        self,
        run: Run,
        detector: Detector,
        samples: Sequence[Sample],
        split: str,
        oracle: Mapping[str, Tensor] | None,
        team: Team,
        best: Validation | None,
    ) -> None:
        self.run, self.detector, self.split, self.oracle = run, detector, split, oracle
        self.team, self.best = team, best
        # Any first part of this order is a fair sample, and has a tree.
        shuffled = [samples[index] for index in np.random.default_rng(0).permutation(len(samples))]
        shuffled.insert(0, shuffled.pop(next(index for index, sample in enumerate(shuffled) if len(sample.boxes))))
        self.samples = shuffled
        self._pixels = np.cumsum([sample.width * sample.height for sample in shuffled])
        self._seconds_per_pixel = self._time_detection() / team.size

    def seconds(self, images: int) -> float:
        """About how long a validation on this many images takes."""
        return float(self._pixels[images - 1] * self._seconds_per_pixel)

    def images_within(self, seconds: float) -> int:
        return max(1, int(np.searchsorted(self._pixels, min(_MAX_PIXELS, seconds / self._seconds_per_pixel), "right")))

    def validate(self, images: int) -> dict[str, float]:
        """Score the detector. If it is no worse than the best, its weights and threshold become the run's."""
        started = time.monotonic()
        validation = self._score(self.samples[:images])
        self._seconds_per_pixel = (time.monotonic() - started) / self._pixels[images - 1]
        if self.best is None or validation.merit >= self.best.merit:
            self.best = validation
        if self.team.leads:
            weights = self.detector.network.state_dict()
            write_weights(self.run.last_weights, weights)
            if self.best is validation:
                write_weights(self.run.best_weights, weights, json.dumps(asdict(validation)))
                validation.applied(self.run).save()
        return validation.scores

    def _score(self, samples: list[Sample]) -> Validation:
        parts = self.team.gather(detect_samples(self.detector, self.team.part(samples), self.run.imagery, self.oracle))
        found = [parts[index % len(parts)][index // len(parts)] for index in range(len(samples))]
        comparison = Comparison(samples, found, self.run.class_names)
        chosen = comparison.choose_threshold()
        threshold, rule = (chosen[0], f"{chosen[1]} on {self.split}") if chosen else (Run.threshold, Run.threshold_rule)
        overall = comparison.overall(threshold)
        return Validation({name: getattr(overall, name) for name in SCORES}, threshold, rule)

    @torch.no_grad()
    def _time_detection(self) -> float:
        """From the network alone: an untrained one finds trees everywhere, and merging those would mislead."""
        size, device = self.run.imagery.tile_size, next(self.detector.parameters()).device
        tile = torch.full((1, size, size, 3), 99, dtype=torch.uint8, device=device)
        return (
            _SCORING_OVERHEAD * min(timeit.repeat(lambda: self.detector(tile)[1].cpu(), number=1, repeat=3)) / size**2
        )
