"""Matching detections to true boxes, and COCO's average precision, both by faster-coco-eval."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from pwd_data.boxes import SIZE_CLASSES, areas, sides
from pwd_data.dataset import Sample
from pwd_models.evaluation.detecting import MIN_SCORE
from pwd_models.suppression import Detections


@dataclass(frozen=True)
class Boxes:
    """The true or the detected boxes of many images, as parallel arrays."""

    images: np.ndarray  # indices into the list of samples
    boxes: np.ndarray
    classes: np.ndarray
    scores: np.ndarray

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, index: np.ndarray) -> "Boxes":
        return Boxes(self.images[index], self.boxes[index], self.classes[index], self.scores[index])

    @classmethod
    def true(cls, samples: Sequence[Sample]) -> "Boxes":
        images = np.repeat(np.arange(len(samples)), [len(sample.boxes) for sample in samples])
        boxes = np.concatenate([sample.boxes for sample in samples])
        return cls(images, boxes, np.concatenate([sample.classes for sample in samples]), np.ones(len(images)))

    @classmethod
    def found(cls, detections: Sequence[Detections], *, runners_up: bool = False) -> "Boxes":
        """One box per tree, with its best class. Average precision ranks each class apart, so it takes them all."""
        images = np.repeat(np.arange(len(detections)), [len(found) for found in detections])
        boxes = np.concatenate([found.boxes for found in detections])
        scores = np.concatenate([found.class_scores for found in detections]).astype(np.float64)
        rows, classes = np.nonzero(scores >= MIN_SCORE) if runners_up else (np.arange(len(scores)), scores.argmax(1))
        return cls(images[rows], boxes[rows], classes, scores[rows, classes])

    def annotations(self) -> list[dict[str, Any]]:
        xywh = np.hstack([self.boxes[:, :2], sides(self.boxes)])
        columns = (self.images, self.classes, xywh, areas(self.boxes), self.scores)
        keys = ("image_id", "category_id", "bbox", "area", "score")
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return [dict(zip(keys, row, strict=True), id=number, iscrowd=0) for number, row in enumerate(rows, 1)]


@dataclass(frozen=True)
class Precisions:
    """COCO's table of precision by IoU threshold, recall, class and size; -1 where there is no true box."""

    table: np.ndarray

    def average(self, *, at_50: bool, class_id: int | None = None, size: str | None = None) -> float | None:
        table = self.table[: 1 if at_50 else None, :, :, 0 if size is None else 1 + SIZE_CLASSES.index(size)]
        table = table if class_id is None else table[:, :, class_id]
        return float(table[table >= 0].mean()) if (table >= 0).any() else None

    def curve(self, class_id: int) -> np.ndarray:
        """Precision at IoU 0.5 for recall 0, 0.01, ... 1."""
        return self.table[0, :, class_id, 0]


def precisions(true: Boxes, found: Boxes, classes: int) -> Precisions:
    evaluator = _evaluator(true, found, classes)
    evaluator.evaluate()
    evaluator.accumulate()
    return Precisions(np.asarray(evaluator.eval["precision"])[..., -1])


def match(true: Boxes, found: Boxes, classes: int) -> np.ndarray:
    """For each detection, the index of the true box that it finds at IoU 0.5, or -1."""
    evaluator = _evaluator(true, found, classes, extra_calc=True)
    evaluator.params.iouThrs = np.array([0.5])
    evaluator.params.areaRng, evaluator.params.areaRngLbl = evaluator.params.areaRng[:1], ["all"]
    evaluator.evaluate()
    evaluator.accumulate()
    matched = np.full(len(found), -1)
    for pair in evaluator.eval["matched"]:
        found_id, true_id = map(int, pair.split("_"))
        matched[found_id - 1] = true_id - 1
    return matched


def _evaluator(true: Boxes, found: Boxes, classes: int, **options: bool) -> COCOeval_faster:
    frame = {
        "images": [{"id": int(index)} for index in np.union1d(np.append(true.images, 0), found.images)],
        "categories": [{"id": index} for index in range(classes)],
    }
    truth, results = (COCO(frame | {"annotations": boxes.annotations()}) for boxes in (true, found))
    evaluator = COCOeval_faster(truth, results, "bbox", print_function=lambda *_: None, **options)
    # COCO's 100 detections an image would cap the recall in a dense stand or an uncut photo.
    evaluator.params.maxDets = [max(100, 3 * int(np.bincount(true.images, minlength=1).max()))]
    return evaluator
