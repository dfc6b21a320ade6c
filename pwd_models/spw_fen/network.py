"""SPW-FEN's network (its Figure 6), from torchvision's RetinaNet parts. With the switches off it is RetinaNet."""

import math

import torch
from torch import Tensor, nn
from torchvision.models.detection.retinanet import RetinaNetHead
from torchvision.ops import FeaturePyramidNetwork
from torchvision.ops.feature_pyramid_network import LastLevelP6P7

from pwd_models.architecture import Architecture
from pwd_models.backbone import Backbone
from pwd_models.network import Network, Outputs, Targets
from pwd_models.spw_fen.anchors import PER_CELL, level_anchors
from pwd_models.spw_fen.loss import retina_loss, static_retina_loss
from pwd_models.spw_fen.pwca import PWCA

_MAX_LOG_GROWTH = math.log(1000 / 16)  # As in torchvision: keeps exp() finite.


class SpwFen(Network):
    """A pyramid from P2 or P3 up, with as many levels as there are anchor sizes."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.width
        self.anchor_sizes = architecture.anchor_sizes
        self.strides = [(4 if architecture.p2 else 8) * 2**level for level in range(len(self.anchor_sizes))]
        self.stride = 32
        self.backbone = Backbone(architecture.backbone, tuple(stride for stride in self.strides if stride <= 32))
        deep_levels = LastLevelP6P7(width, width) if self.strides[-1] > 32 else None
        self.pyramid = FeaturePyramidNetwork(self.backbone.channels, width, deep_levels)
        if architecture.pwca:
            for lateral, stride in zip(self.pyramid.inner_blocks, self.strides, strict=False):
                if stride <= 8:  # C2 and C3
                    lateral.add_module("pwca", PWCA(width))
        self.head = RetinaNetHead(width, PER_CELL, architecture.classes)
        with torch.no_grad():  # torchvision's starting weights suit 256 channels; a narrower tower would fall silent.
            for tower in (self.head.classification_head.conv, self.head.regression_head.conv):
                for weight in tower.parameters():
                    weight *= (256 / width) ** 0.5

    def forward(self, images: Tensor, text: Tensor | None = None, *, oracle: bool = False) -> Outputs:
        features = self.backbone(images)
        levels = list(self.pyramid({str(index): feature for index, feature in enumerate(features)}).values())
        return Outputs(self.head(levels), levels, features[-1])

    def anchors(self, levels: list[Tensor]) -> Tensor:
        return torch.cat([level_anchors(*level) for level in zip(levels, self.strides, self.anchor_sizes, strict=True)])

    def decode(self, outputs: Outputs) -> tuple[Tensor, Tensor]:
        anchors = self.anchors(outputs.levels)
        sides = anchors[:, 2:] - anchors[:, :2]
        shift, growth = outputs.heads["bbox_regression"].float().chunk(2, 2)
        centres = anchors[:, :2] + sides * (0.5 + shift)
        half = sides * growth.clamp(max=_MAX_LOG_GROWTH).exp() / 2
        return torch.cat([centres - half, centres + half], 2), outputs.heads["cls_logits"].float().sigmoid()

    def detection_loss(self, outputs: Outputs, targets: Targets, *, static: bool = False) -> Tensor:
        given = outputs.heads, self.anchors(outputs.levels), targets
        return static_retina_loss(*given) if static else retina_loss(self.head, *given)

    def normalise(self, images: Tensor) -> Tensor:
        return self.backbone.normalise(images)

    def pretrainable(self) -> nn.Module:
        return self.backbone.model

    def output_end(self) -> list[nn.Module]:
        return [self.pyramid, self.head]
