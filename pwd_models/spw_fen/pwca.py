"""Pooled weighted channel attention, PWCA (SPW-FEN, Eq. 1 to 3)."""

import math

from torch import Tensor, nn


def kernel_size(channels: int, gamma: int = 2, b: int = 1) -> int:
    """The odd number nearest to log2(C) / gamma + b / gamma: Eq. 1."""
    return int((math.log2(channels) + b) / gamma) | 1


class PWCA(nn.Module):
    """Weight channels by their peak more than by their mean, since a small crown barely moves the mean.

    (B, C, H, W) in and out.
    """

    def __init__(self, channels: int, max_weight: float = 1.5, mean_weight: float = 0.5) -> None:
        super().__init__()
        self.max_weight = max_weight
        self.mean_weight = mean_weight
        self.conv = nn.Conv1d(1, 1, kernel_size(channels), padding=kernel_size(channels) // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        from_max = self.conv(x.amax((2, 3))[:, None])
        from_mean = self.conv(x.mean((2, 3))[:, None])
        weights: Tensor = (self.max_weight * from_max + self.mean_weight * from_mean).sigmoid()  # Eq. 2
        return x * weights[:, 0, :, None, None]  # Eq. 3
