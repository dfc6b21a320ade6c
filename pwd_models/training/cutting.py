"""Cutting the pixels of placed crops: one by one on the host, or a batch at once from images kept on the device."""

import cv2
import numpy as np
import torch
from torch import Tensor

from pwd_models.devices import send
from pwd_models.pixels import MEAN_STRIDE, as_float, ground_mean
from pwd_models.training.compiling import compiled
from pwd_models.training.crops import Place
from pwd_models.training.images import CACHE_BYTES, Images

_STRIDE = 3 * MEAN_STRIDE  # between the pixels that give a tile's mean colour
_SHARE_OF_GPU = 0.3


class Cutter:
    def __init__(self, images: Images, tile: float, device: torch.device) -> None:
        self.images, self.tile, self.device = images, tile, device

    def cut(self, places: list[Place], side: int) -> tuple[Tensor, Tensor]:
        """On the device: uint8 crops (B, S, S, 3), and the mean colour (B, 3, 1, 1) of the tile around each."""
        crops, means = np.zeros((len(places), side, side, 3), np.uint8), []
        for crop, place in zip(crops, places, strict=True):
            image = self.images[place.image]
            window = _window(image, place.origin, place.size)
            # An image smaller than the crop is padded with black, like nodata.
            below, right = place.size[::-1] - window.shape[:2]
            crop[:] = cv2.resize(cv2.copyMakeBorder(window, 0, below, 0, right, cv2.BORDER_CONSTANT), (side, side))
            tile = _window(image, self._tile_corner(place), np.full(2, round(self.tile)))
            means.append(ground_mean(as_float(torch.from_numpy(tile[None, ::_STRIDE, ::_STRIDE]))))
        return send(torch.from_numpy(crops), self.device), send(torch.cat(means), self.device)

    def _tile_corner(self, place: Place) -> np.ndarray:
        last = np.maximum(self.images.extent(place.image) - self.tile, 0)
        return np.clip(place.origin + (place.size - self.tile) / 2, 0, last).astype(int)


class DeviceCutter(Cutter):
    """Keeps images end to end in one tensor on the device, each from the first time that a crop needs it.

    If they do not all fit they stream through: when the tensor is full, it is filled again from its start. That is
    rare, since a `Pool` draws from one shard at a time.
    """

    def __init__(self, images: Images, tile: float, device: torch.device, batch: int) -> None:
        super().__init__(images, tile, device)
        lengths = np.array([(sample.width, sample.height) for sample in images.samples]) * images.scale
        most = np.ceil(lengths + max(1, images.scale)).prod(1)  # Resizing rounds.
        room = _SHARE_OF_GPU * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else CACHE_BYTES
        length = max(min(most.sum(), room / 3), np.sort(most)[-batch:].sum())
        self._pixels = torch.empty((int(length), 3), dtype=torch.uint8, device=device)
        self._starts: dict[int, int] = {}
        self._filled = 0
        self._sample = compiled(_sample, captured=False)

    def cut(self, places: list[Place], side: int) -> tuple[Tensor, Tensor]:
        self._hold({place.image for place in places})
        rows = [
            (self._starts[place.image], *self.images.extent(place.image), *place.origin, *place.size, *corner)
            for place, corner in zip(places, map(self._tile_corner, places), strict=True)
        ]
        return self._sample(self._pixels, send(torch.tensor(rows), self.device), side, round(self.tile))

    def _hold(self, wanted: set[int]) -> None:
        needed = sum(self.images.extent(index).prod() for index in wanted if index not in self._starts)
        if self._filled + needed > len(self._pixels):
            self._starts, self._filled = {}, 0
        for index in (new for new in wanted if new not in self._starts):
            pixels = torch.from_numpy(self.images[index]).reshape(-1, 3)
            self._pixels[self._filled : self._filled + len(pixels)] = send(pixels, self.device)
            self._starts[index] = self._filled
            self._filled += len(pixels)


def _window(image: np.ndarray, origin: np.ndarray, size: np.ndarray) -> np.ndarray:
    return image[origin[1] : origin[1] + size[1], origin[0] : origin[0] + size[0]]


def _sample(pixels: Tensor, rows: Tensor, side: int, tile: int) -> tuple[Tensor, Tensor]:
    """`Cutter.cut` as gathers. Each of the (B, 9) rows holds an image's start and extent, a crop and a corner."""
    start, width, height, left, top, crop_width, crop_height, tile_left, tile_top = rows[:, :, None, None].unbind(1)

    def read(x: Tensor, y: Tensor) -> Tensor:
        inside = (x < width) & (y < height)
        return (pixels[(start + y * width + x) * inside] * inside[..., None]).float()

    def neighbours(steps: Tensor, origin: Tensor, length: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        position = ((steps + 0.5) * length / side - 0.5).clamp(min=0)
        before = position.long()
        return origin + before, origin + torch.minimum(before + 1, length - 1), (position - before)[..., None]

    steps = torch.arange(side, device=rows.device)
    x0, x1, across = neighbours(steps, left, crop_width)
    y0, y1, down = neighbours(steps[:, None], top, crop_height)
    crops = read(x0, y0).lerp(read(x1, y0), across).lerp(read(x0, y1).lerp(read(x1, y1), across), down)
    grid = torch.arange(0, tile, _STRIDE, device=rows.device)
    return crops.round().byte(), ground_mean(as_float(read(tile_left + grid, tile_top + grid[:, None])))
