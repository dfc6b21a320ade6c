"""Scoring the model while it trains, and keeping its best weights."""

import time
import timeit
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
import torch
from torch import Tensor

from pwd_data.dataset import Sample
from pwd_models.detector import Detector
from pwd_models.evaluation.detecting import detect_samples
from pwd_models.evaluation.scores import Comparison
from pwd_models.run import Run
from pwd_models.training.history import SCORES, Row
from pwd_models.weights import write_weights

_MAX_PIXELS = 1000 * 640**2
_SCORING_OVERHEAD = 1.5


class Validator:
    """Scores on ``split``: val, or train for a dataset too small to have trees in val."""

    def __init__(
        self, run: Run, detector: Detector, samples: Sequence[Sample], split: str, oracle: Mapping[str, Tensor] | None
    ) -> None:
        self.run, self.detector, self.split, self.oracle = run, detector, split, oracle
        # Any first part of this order is a fair sample, and has a tree.
        shuffled = [samples[index] for index in np.random.default_rng(0).permutation(len(samples))]
        shuffled.insert(0, shuffled.pop(next(index for index, sample in enumerate(shuffled) if len(sample.boxes))))
        self.samples = shuffled
        self._pixels = np.cumsum([sample.width * sample.height for sample in shuffled])
        self._seconds_per_pixel = self._time_detection()

    def seconds(self, images: int) -> float:
        """About how long a validation on this many images takes."""
        return float(self._pixels[images - 1] * self._seconds_per_pixel)

    def images_within(self, seconds: float) -> int:
        return max(1, int(np.searchsorted(self._pixels, min(_MAX_PIXELS, seconds / self._seconds_per_pixel), "right")))

    def validate(self, images: int, best: Row | None) -> tuple[Row, bool]:
        """Score the detector. If it is no worse than ``best``, its weights and threshold become the run's."""
        started, samples = time.monotonic(), self.samples[:images]
        found = detect_samples(self.detector, samples, self.run.imagery, self.oracle)
        comparison = Comparison(samples, found, self.run.class_names)
        chosen = comparison.choose_threshold()
        threshold, rule = (chosen[0], f"{chosen[1]} on {self.split}") if chosen else (Run.threshold, Run.threshold_rule)
        scores = {name: value for name, value in asdict(comparison.overall(threshold)).items() if name in SCORES}
        self._seconds_per_pixel = (time.monotonic() - started) / self._pixels[images - 1]

        weights = self.detector.network.state_dict()
        write_weights(self.run.last_weights, weights)
        # mAP50 alone is soon 1 on easy data, and noisy on little.
        improved = best is None or scores["map50"] + scores["map50_95"] >= best["map50"] + best["map50_95"]
        if improved:
            write_weights(self.run.best_weights, weights)
            self.run = replace(self.run, threshold=threshold, threshold_rule=rule)
            self.run.save()
        return scores, improved

    @torch.no_grad()
    def _time_detection(self) -> float:
        """From the network alone: an untrained one finds trees everywhere, and merging those would mislead."""
        size, device = self.run.imagery.tile_size, next(self.detector.parameters()).device
        tile = torch.full((1, size, size, 3), 99, dtype=torch.uint8, device=device)
        return (
            _SCORING_OVERHEAD * min(timeit.repeat(lambda: self.detector(tile)[1].cpu(), number=1, repeat=3)) / size**2
        )
