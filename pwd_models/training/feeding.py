"""From the places of crops to what a network is given: pixels, targets and text, augmented on the device."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pwd_models.architecture import Architecture
from pwd_models.devices import send
from pwd_models.network import Network, Targets
from pwd_models.pixels import as_float, prepare
from pwd_models.training.augmenting import draw_light, recolour, turn
from pwd_models.training.compiling import compiled
from pwd_models.training.crops import Cropper, Place
from pwd_models.training.cutting import Cutter, DeviceCutter

_LEAST_PADDING = 16


class Batch(NamedTuple):
    images: Tensor  # (B, 3, S, S), normalised
    targets: Targets
    text: Tensor | None  # (B, text_size); zeros for a crop without trees


class Feeder:
    """With `static` the images stay on the device, and batches keep their shapes, as compiled code needs."""

    def __init__(
        self, cropper: Cropper, network: Network, architecture: Architecture, device: torch.device, *, static: bool
    ) -> None:
        self.cropper, self.network, self.architecture, self.device = cropper, network, architecture, device
        source = cropper.images, cropper.tile, device
        self._cutter = DeviceCutter(*source, cropper.recipe.batch) if static else Cutter(*source)
        self._augmented = compiled(self._augment, captured=False) if static else self._augment
        self._padding = _LEAST_PADDING if static else None

    def batch(self, places: list[Place], side: int, turns: np.ndarray, rng: np.random.Generator) -> Batch:
        targets, text = self.cropper.label(places, side)
        if self._padding:  # It only grows, since each new length costs a compilation.
            self._padding = max(self._padding, 1 << (targets.valid.shape[1] - 1).bit_length())
            targets = targets.padded(self._padding)
        targets = Targets(*(send(field, self.device) for field in targets))
        light = send(draw_light(len(places), rng), self.device) if self.cropper.recipe.recolour else None
        crops, means = self._cutter.cut(places, side)
        images, boxes = self._augmented(crops, means, targets.boxes, send(torch.from_numpy(turns), self.device), light)
        return Batch(images, targets._replace(boxes=boxes), None if text is None else send(text, self.device))

    def _augment(
        self, crops: Tensor, means: Tensor, boxes: Tensor, turns: Tensor, light: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        crops, boxes = turn(crops, boxes, turns)
        images = as_float(crops).contiguous()  # Arithmetic on interleaved colours is several times slower.
        if light is not None:
            images, means = recolour(images, means, light)
        images = prepare(images, means, self.network, self.architecture)
        return images.contiguous(memory_format=torch.channels_last), boxes
