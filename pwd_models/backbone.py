"""Any convolutional timm model as a feature extractor."""

import timm
import torch
from torch import Tensor, nn

from pwd_data.errors import UsageError


class Backbone(nn.Module):
    """The features of a timm model at the given strides. Layers past the deepest one are dropped."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, strides: tuple[int, ...]) -> None:
        super().__init__()
        if not timm.is_model(name):
            raise UsageError(f"{name!r} is no backbone. Give a timm model such as resnet18.a1_in1k, or yolov10n.")
        try:
            self.model = timm.create_model(name)
            stages = self.model.feature_info
            last_at = {stage["reduction"]: index for index, stage in enumerate(stages)}
            self.indices = [last_at[stride] for stride in strides]
            self.model.prune_intermediate_layers(self.indices, prune_head=True)
        except (AttributeError, KeyError, RuntimeError) as error:
            raise UsageError(
                f"{name} gives no features at strides {strides} ({error}). Choose a ResNet, MobileNet or the like."
            ) from error
        self.channels: list[int] = [stages[index]["num_chs"] for index in self.indices]
        for statistic in ("mean", "std"):
            values = torch.tensor(self.model.pretrained_cfg[statistic]).view(1, 3, 1, 1)
            self.register_buffer(statistic, values, persistent=False)

    def normalise(self, images: Tensor) -> Tensor:
        return (images - self.mean) / self.std

    def forward(self, images: Tensor) -> list[Tensor]:
        features: list[Tensor] = self.model.forward_intermediates(images, indices=self.indices, intermediates_only=True)
        return features
