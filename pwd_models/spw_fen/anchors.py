"""Anchor boxes (SPW-FEN, section 3.4.2). torchvision's generator guesses strides from sizes; these are exact."""

import torch
from torch import Tensor

from pwd_data.anchors import ASPECT_RATIOS, SCALES
from pwd_models.network import cell_centres

RETINANET_SIZES = (16, 32, 64, 128, 256, 512)  # P2 to P7
PER_CELL = len(ASPECT_RATIOS) * len(SCALES)


def level_anchors(level: Tensor, stride: int, size: float) -> Tensor:
    """The (H * W * 9, 4) xyxy anchors of one feature map. As in torchvision, they sit on multiples of the stride."""
    shapes = [(scale / ratio**0.5, scale * ratio**0.5) for ratio in ASPECT_RATIOS for scale in SCALES]
    half = torch.tensor(shapes, device=level.device) * size / 2
    points = cell_centres(level, stride)[:, None] - stride / 2
    return torch.cat([points - half, points + half], 2).reshape(-1, 4)
