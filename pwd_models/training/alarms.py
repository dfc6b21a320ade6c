"""Watching what the network detects while it trains, so that its false alarms can be shown to it again."""

from collections import deque

import numpy as np
import torch
from torch import Tensor

from pwd_models.network import Network, Outputs
from pwd_models.training.augmenting import turn_back
from pwd_models.training.crops import Cropper, Place

_CANDIDATES = 48


@torch.no_grad()
def most_certain(network: Network, outputs: Outputs) -> Tensor:
    """(B, K, 3): x, y and score of each crop's most certain detections, best first."""
    boxes, scores = network.decode(outputs)
    scores, cells = scores.amax(2).topk(min(_CANDIDATES, scores.shape[1]))
    points = boxes.gather(1, cells[..., None].expand(-1, -1, 4)).unflatten(2, (2, 2)).mean(2)
    return torch.cat([points, scores[..., None]], 2)


class Lookout:
    """Hands detections to the cropper.

    One that `lags` waits for the step before the newest. The GPU then always has a step in hand while the host
    places the next crops, and never more than that, which keeps the budget's clock true.
    """

    def __init__(self, cropper: Cropper, *, lags: bool) -> None:
        self.cropper, self.lags = cropper, lags
        self._waiting: deque[tuple[list[Place], int, np.ndarray, Tensor | None, torch.cuda.Event | None]] = deque()

    def note(self, places: list[Place], side: int, turns: np.ndarray, certain: Tensor | None) -> None:
        certain = None if certain is None else certain.to("cpu", non_blocking=self.lags)
        copied = torch.cuda.current_stream().record_event() if self.lags else None
        self._waiting.append((places, side, turns, certain, copied))
        if len(self._waiting) > self.lags:
            places, side, turns, certain, copied = self._waiting.popleft()
            if copied is not None:
                copied.synchronize()
            if certain is not None:
                found = certain.numpy()
                self.cropper.note_alarms(places, turn_back(found[..., :2] / side, turns), found[..., 2])
