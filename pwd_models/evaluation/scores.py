"""From detections and labels to the figures that are reported."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pwd_data.boxes import SIZE_CLASSES, areas, size_classes
from pwd_data.dataset import Sample
from pwd_data.stages import STAGES
from pwd_models.evaluation.bootstrap import map50_interval
from pwd_models.evaluation.coco import Boxes, Precisions, match, precisions
from pwd_models.evaluation.threshold import choose_threshold
from pwd_models.suppression import Detections


@dataclass(frozen=True)
class Scores:
    """From 0 to 1; None where there is nothing to measure. Precision, recall and F1 are at IoU 0.5."""

    boxes: int
    precision: float | None
    recall: float | None
    f1: float | None
    map50: float | None
    map50_95: float | None


@dataclass(frozen=True)
class EmptyTiles:
    """False alarms on the images that have no tree to find."""

    images: int
    false_alarms: int
    images_with_false_alarms: int


class Comparison:
    """The detections in some images, set against their labels."""

    def __init__(self, samples: Sequence[Sample], detections: Sequence[Detections], class_names: list[str]) -> None:
        self.samples, self.class_names = samples, class_names
        self.true = Boxes.true(samples)
        self.found = Boxes.found(detections)
        self.ranked = Boxes.found(detections, runners_up=True)
        self.matched = match(self.true, self.found, len(class_names))
        self.hits = self.matched >= 0
        self.best_scores = np.zeros(len(self.true))
        """For each true box, the score of the detection that finds it."""
        self.best_scores[self.matched[self.hits]] = self.found.scores[self.hits]

    @cached_property
    def precisions(self) -> Precisions:
        return precisions(self.true, self.ranked, len(self.class_names))

    @cached_property
    def _ranked_matches(self) -> np.ndarray:
        return match(self.true, self.ranked, len(self.class_names))

    def choose_threshold(self, recall: float | None = None) -> tuple[float, str] | None:
        return choose_threshold(self.found.scores, self.hits, len(self.true), recall)

    def overall(self, threshold: float) -> Scores:
        return self._scores(threshold, np.full(len(self.true), True), np.full(len(self.found), True), self.precisions)

    def by_class(self, threshold: float) -> dict[str, Scores]:
        return {
            name: self._scores(
                threshold, self.true.classes == index, self.found.classes == index, self.precisions, class_id=index
            )
            for index, name in enumerate(self.class_names)
        }

    def by_size(self, threshold: float) -> dict[str, Scores]:
        true_sizes, found_sizes = size_classes(areas(self.true.boxes)), size_classes(areas(self.found.boxes))
        found_sizes[self.hits] = true_sizes[self.matched[self.hits]]
        return {
            size: self._scores(threshold, true_sizes == index, found_sizes == index, self.precisions, size=size)
            for index, size in enumerate(SIZE_CLASSES)
        }

    def by_platform(self, threshold: float) -> dict[str, Scores]:
        platforms = np.array([sample.platform for sample in self.samples])
        scores = {}
        for platform in np.unique(platforms):
            true, found, ranked = (
                platforms[boxes.images] == platform for boxes in (self.true, self.found, self.ranked)
            )
            table = precisions(self.true[true], self.ranked[ranked], len(self.class_names))
            scores[str(platform)] = self._scores(threshold, true, found, table)
        return scores

    def by_stage(self, threshold: float) -> dict[str, Scores]:
        """A false alarm has no stage, so all count against each; detections of other stages' trees are left out."""
        stages = np.array([stage or "" for sample in self.samples for stage in sample.stages], dtype=str)
        scores = {}
        for stage in (stage for stage in STAGES if stage in stages):
            true = stages == stage
            counted = np.append(true, True)  # by match, where -1 is a false alarm
            table = precisions(self.true[true], self.ranked[counted[self._ranked_matches]], len(self.class_names))
            scores[stage] = self._scores(threshold, true, counted[self.matched], table)
        return scores

    def empty_tiles(self, threshold: float) -> EmptyTiles:
        empty = np.array([not len(sample.boxes) for sample in self.samples])
        alarms = self.found.images[(self.found.scores >= threshold) & empty[self.found.images]]
        return EmptyTiles(int(empty.sum()), len(alarms), len(np.unique(alarms)))

    def interval(self) -> tuple[float, float] | None:
        grounds = [sample.ground for sample in self.samples]
        return map50_interval(self.true, self.ranked, self._ranked_matches >= 0, grounds)

    def _scores(
        self,
        threshold: float,
        true: np.ndarray,
        found: np.ndarray,
        table: Precisions,
        class_id: int | None = None,
        size: str | None = None,
    ) -> Scores:
        counted = found & (self.found.scores >= threshold)
        trees, listed, right = int(true.sum()), int(counted.sum()), int((counted & self.hits).sum())
        return Scores(
            boxes=trees,
            precision=right / max(listed, 1) if trees or listed else None,
            recall=right / trees if trees else None,
            f1=2 * right / (trees + listed) if trees else None,
            map50=table.average(at_50=True, class_id=class_id, size=size),
            map50_95=table.average(at_50=False, class_id=class_id, size=size),
        )
