"""Running a detector over a dataset's images, whatever their size."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from pwd_data.boxes import centres
from pwd_data.dataset import Sample
from pwd_data.imagery.jpeg import read_jpeg
from pwd_data.progress import track
from pwd_data.windows import Window, tile_windows
from pwd_models.detector import Detector
from pwd_models.run import Imagery
from pwd_models.scpa_net.sentences import mean_vector
from pwd_models.suppression import Detections, suppress

MIN_SCORE = 0.005


def windows_for(sample: Sample, imagery: Imagery) -> list[Window]:
    """The image whole if it is about a tile, else tiles that overlap by a large crown."""
    size = imagery.tile_size
    if max(sample.width, sample.height) <= 1.5 * size:
        return [Window(0, 0, sample.width, sample.height)]
    overlap = min(size // 2, round(1.5 * imagery.crown_sizes["p95"]))
    return tile_windows(sample.width, sample.height, size, overlap)


@torch.no_grad()
def detect_sample(detector: Detector, sample: Sample, imagery: Imagery, text: Tensor | None = None) -> Detections:
    """Every candidate tree of one image, down to a score far below any useful threshold."""
    device = next(detector.parameters()).device
    pixels = torch.from_numpy(read_jpeg(sample.path)).to(device)
    text = None if text is None else text[None].to(device)
    windows = windows_for(sample, imagery)
    middles = centres(np.array([window.box for window in windows], float))
    boxes, scores = [], []
    for index, window in enumerate(windows):
        dense = (values[0].cpu().numpy() for values in detector(pixels[window.slices][None], text))
        found = suppress(next(dense), next(dense), window.width, window.height, MIN_SCORE)
        placed = found.boxes + [window.x, window.y] * 2
        # A tree in an overlap belongs to the tile whose middle is nearest, where it is least likely to be cut.
        own = np.linalg.norm(centres(placed)[:, None] - middles, axis=2).argmin(1) == index
        boxes.append(placed[own])
        scores.append(found.class_scores[own])
    found = Detections(np.concatenate(boxes), np.concatenate(scores))
    return found[np.argsort(-found.scores, kind="stable")]


def detect_samples(
    detector: Detector, samples: Sequence[Sample], imagery: Imagery, oracle: Mapping[str, Tensor] | None = None
) -> list[Detections]:
    """Detect in each image. Only with `oracle`, the vectors of the labels' text, does any label reach the model."""
    return [
        detect_sample(detector, sample, imagery, None if oracle is None else mean_vector(sample.texts, oracle))
        for sample in track(samples, "Detecting", len(samples))
    ]
