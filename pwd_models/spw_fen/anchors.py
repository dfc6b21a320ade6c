"""Anchor boxes (SPW-FEN, section 3.4.2). torchvision's generator guesses strides from sizes; these are exact."""

import torch
from torch import Tensor

from pwd_models.network import cell_centres

ASPECT_RATIOS = (1.0, 2.0, 0.5)
SIDE_FACTORS = (1.0, 2 ** (1 / 3), 2 ** (2 / 3))
PER_CELL = len(ASPECT_RATIOS) * len(SIDE_FACTORS)


def level_anchors(level: Tensor, stride: int, size: float) -> Tensor:
    """The (H * W * 9, 4) xyxy anchors of one feature map."""
    shapes = [(factor / ratio**0.5, factor * ratio**0.5) for ratio in ASPECT_RATIOS for factor in SIDE_FACTORS]
    half = torch.tensor(shapes, device=level.device) * size / 2
    centres = cell_centres(level, stride)[:, None]
    return torch.cat([centres - half, centres + half], 2).reshape(-1, 4)
