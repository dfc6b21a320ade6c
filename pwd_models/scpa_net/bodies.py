"""The two detectors that SCPA-Net's modules can sit in: stock YOLOv10, and a timm backbone under YOLO's head.

Both are cut at the same places: `encode` gives the backbone's features, deepest last; `merge` is the neck.
"""

import torch
from torch import Tensor, nn

from pwd_models.backbone import Backbone
from pwd_models.yolo import Conv, Detect, DetectionModel


class YoloBody(nn.Module):
    """Holds a stock `DetectionModel` and walks its layers, so that published weights keep their names."""

    def __init__(self, scale: str, classes: int, *, one_to_one: bool) -> None:
        super().__init__()
        self.stock = DetectionModel(f"{scale}.yaml", nc=classes, verbose=False)
        self.depth = len(self.stock.yaml["backbone"])
        if not one_to_one:
            del self.head.one2one_cv2, self.head.one2one_cv3
        self.deepest_channels: int = self.stock.model[self.depth - 1].cv2.conv.out_channels
        self.level_channels: list[int] = [branch[0].conv.in_channels for branch in self.head.cv2]

    @property
    def head(self) -> Detect:
        head: Detect = self.stock.model[-1]
        return head

    def pretrainable(self) -> nn.Module:
        return self.stock

    def normalise(self, images: Tensor) -> Tensor:
        return images

    def encode(self, images: Tensor) -> list[Tensor]:
        features = []
        for layer in self.stock.model[: self.depth]:
            images = layer(images)
            features.append(images)
        return features

    def merge(self, features: list[Tensor]) -> list[Tensor]:
        features = list(features)
        for layer in self.stock.model[self.depth : -1]:
            sources = layer.f
            features.append(layer(features[sources] if isinstance(sources, int) else [features[i] for i in sources]))
        return [features[index] for index in self.head.f]


class TimmBody(nn.Module):
    """A timm backbone up to stride 16 and a two-level neck: crowns are small and alike, so depth buys little."""

    STRIDES = (8, 16)

    def __init__(self, name: str, classes: int, width: int) -> None:
        super().__init__()
        self.backbone = Backbone(name, self.STRIDES)
        self.deepest_channels = self.backbone.channels[-1]
        self.level_channels = [width] * len(self.STRIDES)
        self.laterals = nn.ModuleList(Conv(channels, width, 1) for channels in self.backbone.channels)
        self.smoothers = nn.ModuleList(Conv(width, width, 3) for _ in self.STRIDES)
        self.head = Detect(classes, ch=self.level_channels)
        self.head.stride = torch.tensor(self.STRIDES, dtype=torch.float32)
        for boxes, scores, stride in zip(self.head.cv2, self.head.cv3, self.STRIDES, strict=True):
            # Start from crown-sized boxes. YOLO's own start is 15 cells wide, and matches no crown for many steps.
            boxes[-1].bias.data = (-1.5 * (torch.arange(self.head.reg_max) - 10 / stride).abs()).repeat(4)
            nn.init.constant_(scores[-1].bias, -5.0)

    def pretrainable(self) -> nn.Module:
        return self.backbone.model

    def normalise(self, images: Tensor) -> Tensor:
        return self.backbone.normalise(images)

    def encode(self, images: Tensor) -> list[Tensor]:
        features: list[Tensor] = self.backbone(images)
        return features

    def merge(self, features: list[Tensor]) -> list[Tensor]:
        coarse = self.smoothers[1](self.laterals[1](features[1]))
        fine = self.smoothers[0](self.laterals[0](features[0]) + nn.functional.interpolate(coarse, scale_factor=2))
        return [fine, coarse]
