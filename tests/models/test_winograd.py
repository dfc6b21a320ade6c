import copy

import pytest
import torch
from torch import nn

from pwd_models.training import winograd


@pytest.mark.parametrize("frozen", [None, "images", "weight"])
@pytest.mark.parametrize("size", [(1, 1), (8, 12), (19, 6)])
def test_the_gradients_are_pytorchs(monkeypatch, size, frozen):
    monkeypatch.setattr(winograd, "_VALUES_PER_THREAD", 2 * 50 * size[0] * size[1])
    torch.manual_seed(0)
    stock = nn.Conv2d(48, 50, 3, padding=1).requires_grad_(frozen != "weight")
    winograd.use_winograd(ours := copy.deepcopy(stock))
    assert type(ours) is winograd.WinogradConv2d
    # A slice of channels, as YOLO's blocks pass on.
    images, gradient = torch.randn(3, 96, *size)[:, 48:].requires_grad_(frozen != "images"), torch.randn(3, 50, *size)
    results = [
        torch.autograd.grad(
            layer(images).relu_(), [x for x in (images, *layer.parameters()) if x.requires_grad], gradient
        )
        for layer in (ours, stock)
    ]
    for found, expected in zip(*results, strict=True):
        torch.testing.assert_close(found, expected, rtol=0, atol=3e-5 * expected.abs().max().item())


@pytest.mark.parametrize(
    "other", [{"stride": 2}, {"groups": 2}, {"dilation": 2}, {"padding": 0}, {"padding_mode": "reflect"}]
)
def test_other_convolutions_are_left_alone(other):
    winograd.use_winograd(layer := nn.Conv2d(64, 64, 3, **{"padding": 1} | other))
    assert type(layer) is nn.Conv2d
