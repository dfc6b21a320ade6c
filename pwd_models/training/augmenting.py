"""Turning and recolouring whole batches on their device. Hue is left alone: it is the symptom."""

import numpy as np
import torch
from torch import Tensor

# Largest changes, as logarithms: white balance for red, green and blue, then brightness, contrast and saturation.
_COLOUR_RANGES = np.array([0.08, 0.08, 0.08, 0.2, 0.2, 0.25])


def draw_turns(count: int, rng: np.random.Generator, *, quarter_turns: bool = True) -> np.ndarray:
    """(B, 3): whether to mirror x, mirror y and then swap the axes, which gives all eight ways to lay a square."""
    return rng.random((count, 3)) < [0.5, 0.5, 0.5 * quarter_turns]


def turn(images: Tensor, boxes: Tensor, turns: Tensor) -> tuple[Tensor, Tensor]:
    """Apply `turns` to square images (B, S, S, 3) and their boxes (B, M, 4)."""
    side = images.shape[1]
    chosen = turns[:, :, None, None]
    mirror_x, mirror_y, swap = chosen.unbind(1)
    images = torch.where(mirror_x[..., None], images.flip(2), images)
    images = torch.where(mirror_y[..., None], images.flip(1), images)
    images = torch.where(swap[..., None], images.transpose(1, 2), images)
    corners = boxes.unflatten(2, (2, 2))
    corners = torch.where(chosen[:, :2].permute(0, 2, 3, 1), side - corners.flip(2), corners)
    return images, torch.where(swap[..., None], corners.flip(3), corners).flatten(2)


def turn_back(points: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """Where (B, K, 2) points, as shares of the side, lay before `turn`."""
    points = np.where(turns[:, None, 2:], points[..., ::-1], points)
    return np.where(turns[:, None, :2], 1 - points, points)


def draw_light(count: int, rng: np.random.Generator) -> Tensor:
    """(B, 6) factors for `recolour`."""
    return torch.from_numpy(np.exp(rng.uniform(-1, 1, (count, 6)) * _COLOUR_RANGES)).float()


def recolour(images: Tensor, means: Tensor, light: Tensor) -> tuple[Tensor, Tensor]:
    """Change float images (B, 3, S, S) and their tiles' mean colours as another day's light would."""
    balance, brightness, contrast, saturation = light[..., None, None].split([3, 1, 1, 1], 1)

    def change(colours: Tensor) -> Tensor:
        colours = (means + (colours - means) * contrast) * (balance * brightness)
        grey = colours.mean(1, keepdim=True)
        return (grey + (colours - grey) * saturation).clamp(0, 1)

    return change(images), change(means)
