import numpy as np
import pytest

from pwd_data import boxes
from pwd_data.anchors import PAPER_SIZES, fit_anchors, fit_to_boxes, score_anchors
from pwd_data.errors import InputError


def random_boxes(smallest, largest, count=300):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 200, (count, 2))
    sides = np.exp(rng.uniform(np.log(smallest), np.log(largest), (count, 1))) * rng.uniform(0.8, 1.2, (count, 2))
    return np.hstack([corners, corners + sides])


def test_scores_equal_those_of_every_anchor_laid_out():
    anchors = []
    for size, stride in zip(PAPER_SIZES, (4, 8, 16, 32), strict=True):
        centres = np.mgrid[stride / 2 : 384 : stride, stride / 2 : 384 : stride].reshape(2, -1).T
        for scale in (1, 2 ** (1 / 3), 2 ** (2 / 3)):
            for ratio in (0.5, 1, 2):
                half = size * scale / 2 * np.array([ratio**0.5, ratio**-0.5])
                anchors.append(np.hstack([centres - half, centres + half]))
    some = random_boxes(6, 150, 30)
    best = boxes.iou(some, np.concatenate(anchors)).max(axis=1)
    score = score_anchors(some, PAPER_SIZES)
    assert (score.recall, score.mean_iou) == pytest.approx((np.mean(best >= 0.5), best.mean()))


@pytest.mark.parametrize(("smallest", "largest"), [(7, 14), (200, 900)])
def test_fitted_sizes_recall_crowns_that_the_papers_miss(smallest, largest):
    fit = fit_to_boxes(random_boxes(smallest, largest))
    assert fit.paper.recall < 0.6 and fit.fitted.recall > 0.95
    assert list(fit.fitted.sizes) == sorted(set(fit.fitted.sizes))


def test_only_train_targets_are_fitted(pwd_data, photo, forest):
    photo("train/a", forest.rgb[:200, :200], ("Notree", (0, 0, 150, 150)))
    photo("val/b", forest.rgb[-200:, -200:], ("sick", (0, 0, 150, 150)))
    pwd_data("convert", "source")
    with pytest.raises(InputError, match="no boxes"):
        fit_anchors()
    photo("train/c", forest.rgb[:200, -200:], ("sick", (10, 10, 18, 18)))
    pwd_data("convert", "source")
    fit = fit_anchors()
    assert (fit.boxes, fit.fitted.recall, fit.paper.recall) == (1, 1, 0)
