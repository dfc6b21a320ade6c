"""The optimiser."""

from itertools import product

import torch

from pwd_models.network import Network
from pwd_models.training.recipe import Recipe


def build_optimiser(network: Network, recipe: Recipe, pretrained: set[str]) -> torch.optim.Optimizer:
    """Each group's `rate_share` scales the scheduled rate. Biases and norms do not decay."""
    groups = [
        {
            "params": [
                parameter
                for name, parameter in network.named_parameters()
                if (name in pretrained, parameter.ndim > 1) == (is_pretrained, decays)
            ],
            "rate_share": recipe.pretrained_rate if is_pretrained else 1.0,
            "weight_decay": recipe.weight_decay if decays else 0.0,
        }
        for is_pretrained, decays in product((True, False), repeat=2)
    ]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(groups, recipe.learning_rate, momentum=0.9)
    return torch.optim.AdamW(groups, recipe.learning_rate, betas=(0.9, 0.99), fused=True)
