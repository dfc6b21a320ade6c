"""Choosing the score from which a detection counts as a tree."""

import logging

import numpy as np

log = logging.getLogger(__name__)


def choose_threshold(
    scores: np.ndarray, hits: np.ndarray, trees: int, recall: float | None
) -> tuple[float, str] | None:
    """The threshold with the best F1, lowered if need be to reach `recall`, and the rule in words.

    None if no detection hits any of the `trees`.
    """
    if not hits.any():
        return None
    order = np.argsort(-scores, kind="stable")
    scores, found = scores[order], np.cumsum(hits[order])
    following = np.append(scores[1:], 0)
    cuts = np.flatnonzero(scores > following)  # No threshold can part equal scores.
    cut, rule = cuts[np.argmax(2 * found[cuts] / (cuts + 1 + trees))], "best F1"
    if recall is not None:
        reachable = min(recall, found[-1] / trees)
        # Whoever asks for recall wants to miss fewer trees, so the threshold only ever goes down.
        cut, rule = max(cut, cuts[np.argmax(found[cuts] / trees >= reachable)]), f"recall {reachable:.3g}"
        if reachable < recall:
            log.warning("No threshold gives a recall of %g: this model finds at most %.3g.", recall, reachable)
    return float(scores[cut] + following[cut]) / 2, rule
