import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pwd_data.imagery.jpeg import encode_jpeg
from pwd_models.evaluation.bootstrap import weighted_map50
from pwd_models.evaluation.coco import match
from pwd_models.evaluation.detecting import detect_sample
from pwd_models.evaluation.scores import Comparison, EmptyTiles, Scores
from pwd_models.evaluation.threshold import choose_threshold
from pwd_models.run import Imagery
from pwd_models.suppression import Detections

from .making import sample_with

A, B, C = [0, 0, 20, 20], [100, 100, 150, 150], [300, 300, 420, 420]


def found(*rows, classes=2):
    scores = np.array([row[1:] for row in rows], float).reshape(-1, classes)
    return Detections(np.array([row[0] for row in rows], float).reshape(-1, 4), scores)


def noisy_survey(scenes, images=24):
    rng, samples, detections = np.random.default_rng(0), [], []
    for index in range(images):
        corners = rng.uniform(0, 300, (rng.integers(6), 2))
        boxes = np.hstack([corners, corners + rng.uniform(10, 130, corners.shape)])
        samples.append(sample_with(boxes, rng.integers(2, size=len(boxes)), ground=f"scene {index % scenes}"))
        guesses = np.vstack([boxes, boxes]) + rng.uniform(-4, 4, (2 * len(boxes), 4)) * (1 + index % 3)
        guesses[:, 2:] = np.maximum(guesses[:, 2:], guesses[:, :2] + 1)
        detections.append(Detections(guesses, rng.uniform(0.01, 1, (len(guesses), 2))))
    return Comparison(samples, detections, ["a", "b"])


def test_average_precision_agrees_with_pycocotools():
    comparison = noisy_survey(4)
    truth = COCO()
    truth.dataset = {
        "images": [{"id": index} for index in range(24)],
        "categories": [{"id": 0}, {"id": 1}],
        "annotations": comparison.true.annotations(),
    }
    truth.createIndex()
    reference = COCOeval(truth, truth.loadRes(comparison.ranked.annotations()), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()
    overall, sizes = comparison.overall(0.5), comparison.by_size(0.5)
    ours = [overall.map50_95, overall.map50, *(scores.map50_95 for scores in sizes.values())]
    assert ours == pytest.approx(reference.stats[[0, 1, 3, 4, 5]], abs=1e-9)

    ranked = comparison.ranked[np.argsort(-comparison.ranked.scores)]
    hits = match(comparison.true, ranked, 2) >= 0
    assert weighted_map50(comparison.true, ranked, hits, np.full(24, 2)) == pytest.approx(reference.stats[1])


def test_the_interval_resamples_scenes_and_needs_several():
    comparison = noisy_survey(6)
    low, high = comparison.interval()
    assert low < comparison.overall(0.5).map50 < high
    assert noisy_survey(2).interval() is None


def test_scores_by_class_stage_size_platform_and_on_empty_tiles():
    samples = [
        sample_with([A, B], [0, 1], stages=("early", "late")),
        sample_with([C], [1], stages=("late",), platform="satellite"),
        sample_with([]),
    ]
    detections = [found((B, 0, 0.9), (A, 0.2, 0)), found((C, 0, 0.8)), found((B, 0, 0.7), (C, 0, 0.6), (A, 0, 0.1))]
    comparison = Comparison(samples, detections, ["faint", "dead"])
    assert comparison.overall(0.5) == Scores(3, 0.5, 2 / 3, 4 / 7, pytest.approx(1), pytest.approx(1))

    def column(parts, name):
        return {key: getattr(scores, name) for key, scores in parts.items()}

    assert column(comparison.by_class(0.5), "recall") == {"faint": 0, "dead": 1}
    assert column(comparison.by_stage(0.5), "recall") == {"early": 0, "late": 1}
    assert column(comparison.by_stage(0.5), "precision") == {"early": 0, "late": 0.5}
    assert column(comparison.by_size(0.5), "f1") == {"small": 0, "medium": 2 / 3, "large": 2 / 3}
    assert column(comparison.by_platform(0.5), "precision") == {"uav": 1 / 3, "satellite": 1}
    assert comparison.empty_tiles(0.5) == EmptyTiles(images=1, false_alarms=2, images_with_false_alarms=1)


def test_nothing_labelled_or_nothing_found():
    assert Comparison([sample_with([A])], [found()], ["a", "b"]).overall(0.5) == Scores(1, 0, 0, 0, 0, 0)
    unlabelled = Comparison([sample_with([])], [found((A, 0.9, 0))], ["a", "b"])
    assert unlabelled.overall(0.5) == Scores(0, 0, None, None, None, None)
    assert (unlabelled.choose_threshold(), unlabelled.interval(), unlabelled.by_stage(0.5)) == (None, None, {})


def test_a_dense_stand_is_not_capped_at_100_trees():
    boxes = [[x, 0, x + 9, 9] for x in range(0, 2500, 10)]
    scores = Comparison([sample_with(boxes)], [found(*((box, 0.9) for box in boxes), classes=1)], ["a"]).overall(0.5)
    assert (scores.recall, scores.map50) == pytest.approx((1, 1))


def test_thresholds(caplog):
    scores, hits = np.array([0.9, 0.8, 0.6, 0.5, 0.4, 0.3, 0.2, 0.2]), np.array([1, 1, 1, 0, 0, 0, 1, 0], bool)
    assert choose_threshold(scores, hits, 5, None) == (pytest.approx(0.55), "best F1")
    assert choose_threshold(scores, hits, 5, 0.4) == (pytest.approx(0.55), "recall 0.4")
    assert not caplog.text
    assert choose_threshold(scores, hits, 5, 0.9) == (pytest.approx(0.1), "recall 0.8")
    assert "at most 0.8" in caplog.text


class WhiteSquares(torch.nn.Module):
    """A perfect detector of whatever part of a white square it is shown."""

    def __init__(self):
        super().__init__()
        self.device_marker = torch.nn.Parameter(torch.zeros(1))

    def forward(self, images, text):
        import cv2

        _, _, parts, _ = cv2.connectedComponentsWithStats((images[0, ..., 0] > 128).byte().numpy())
        boxes = torch.tensor(parts[1:, :4]).float()
        boxes[:, 2:] += boxes[:, :2]
        return boxes[None], torch.ones(1, len(boxes), 1)


def test_an_uncut_photo_is_scored_in_tiles_with_each_tree_once(tmp_path):
    boxes = sorted([x, y, x + 30, y + 30] for x in range(3, 950, 47) for y in range(5, 660, 53))
    pixels = np.zeros((700, 1000, 3), np.uint8)
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] = 255
    (path := tmp_path / "photo.jpg").write_bytes(encode_jpeg(pixels))
    imagery = Imagery(256, None, [], [], {"p95": 30}, [], [], [])
    detections = detect_sample(WhiteSquares(), sample_with(boxes, path=path, width=1000, height=700), imagery)
    assert sorted(detections.boxes.tolist()) == boxes
