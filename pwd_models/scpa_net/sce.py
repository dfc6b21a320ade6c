"""Cross-platform semantic consistency enhancement: the visual part of SCE (SCPA-Net, Eq. 1 to 6)."""

import torch
from torch import Tensor, nn


class SCE(nn.Module):
    """Adapt the features, weight them by channel and by place, and add the result. (B, C, H, W) in and out."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(channels // reduction, 4)
        self.adapt = nn.Conv2d(channels, channels, 1, bias=False)
        self.norm = nn.BatchNorm2d(channels)
        self.mlp = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels))
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)
        nn.init.zeros_(self.norm.weight)  # Starts as the identity, so pretrained features pass undisturbed.

    def forward(self, x: Tensor) -> Tensor:
        adapted = nn.functional.silu(self.norm(self.adapt(x)))  # Eq. 1
        by_channel = (self.mlp(adapted.mean((2, 3))) + self.mlp(adapted.amax((2, 3)))).sigmoid()  # Eq. 2
        weighted = adapted * by_channel[:, :, None, None]  # Eq. 3
        summary = torch.cat([weighted.mean(1, keepdim=True), weighted.amax(1, keepdim=True)], 1)
        by_place: Tensor = self.spatial(summary).sigmoid()  # Eq. 4
        return x + weighted * by_place  # Eq. 5 and 6
