"""The gradients of 3 x 3 convolutions with a quarter of the multiplications, for training on a CPU in fp32.

This is F(4 x 4, 3 x 3) of Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks" (2016). PyTorch's own
forward pass is near the processor's limit and is kept. Its backward pass is a third of a step, and there one
transform of the output's gradient serves both results. They agree with PyTorch's to about 1e-5.
"""

import math
from typing import Any

import torch
from torch import Tensor, nn

_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]  # in 24ths
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
# The paper's matrices, for both axes at once: (36, 36), (36, 9) and (16, 36).
_B, _G, _A = (torch.kron(torch.tensor(rows), torch.tensor(rows)).float() for rows in (_INPUT, _KERNEL, _OUTPUT))
_G /= 24**2
_LEAST_CHANNELS = 48  # With fewer, the transforms cost more than they save.
_VALUES_PER_THREAD = 2**17  # A few images at a time stay in the cache.


def use_winograd(network: nn.Module) -> None:
    """Switch the convolutions that gain from it. Their weights and names stay as they are."""
    for module in network.modules():
        if type(module) is nn.Conv2d and min(module.in_channels, module.out_channels) >= _LEAST_CHANNELS:
            shape = module.kernel_size, module.stride, module.padding, module.dilation
            if (*shape, module.groups, module.padding_mode) == ((3, 3), (1, 1), (1, 1), (1, 1), 1, "zeros"):
                module.__class__ = WinogradConv2d


class WinogradConv2d(nn.Conv2d):
    def forward(self, images: Tensor) -> Tensor:
        result: Tensor = _Convolution.apply(images, self.weight, self.bias)
        return result


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, images: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(images, weight)
        return nn.functional.conv2d(images, weight, bias, padding=1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        images, weight = context.saved_tensors
        for_images, for_weight, for_bias = context.needs_input_grad
        # The images' gradient is the output's, convolved with the kernels turned by 180 degrees.
        kernels = (_G @ weight.permute(2, 3, 0, 1).flip(0, 1).reshape(9, -1)).view(36, *weight.shape[:2])
        by_images, by_kernels = torch.empty_like(images, memory_format=torch.channels_last), torch.zeros_like(kernels)
        count = max(1, _VALUES_PER_THREAD * torch.get_num_threads() // gradient[0].numel())
        parts = (batch.permute(0, 2, 3, 1).split(count) for batch in (gradient, images, by_images))
        for part, seen, out in zip(*parts, strict=True):
            patches = _patches(part, _B)
            if for_images:
                _assemble(patches @ kernels, out)
            if for_weight:
                by_kernels.baddbmm_(patches.mT, _patches(seen, _A.T))
        by_weight = (_G.T @ by_kernels.flatten(1)).flip(0).view(3, 3, *weight.shape[:2]).permute(2, 3, 0, 1)
        by_bias = gradient.sum((0, 2, 3)) if for_bias else None
        return by_images if for_images else None, by_weight if for_weight else None, by_bias


def _patches(images: Tensor, transform: Tensor) -> Tensor:
    """From (B, H, W, C) to (36, tiles, C): each 4 x 4 tile, with a rim if `transform` takes 6 x 6, transformed."""
    _, height, width, channels = images.shape
    side = math.isqrt(transform.shape[1])
    rim = (side - 4) // 2
    padding = (0, 0, rim, rim + -width % 4, rim, rim + -height % 4)
    padded = nn.functional.pad(images, padding) if any(padding) else images
    patches = padded.unfold(1, side, 4).unfold(2, side, 4).permute(4, 5, 0, 1, 2, 3)
    return (transform @ patches.reshape(side**2, -1)).view(36, -1, channels)


def _assemble(products: Tensor, out: Tensor) -> None:
    """Transform (36, tiles, C) back, and lay the tiles out in `out` (B, H, W, C)."""
    count, height, width, channels = out.shape
    rows, columns = math.ceil(height / 4), math.ceil(width / 4)
    tiles = (_A @ products.flatten(1)).view(4, 4, count, rows, columns, channels).permute(2, 3, 0, 4, 1, 5)
    if height % 4 or width % 4:
        out.copy_(tiles.reshape(count, 4 * rows, 4 * columns, channels)[:, :height, :width])
    else:
        out.view(tiles.shape).copy_(tiles)
