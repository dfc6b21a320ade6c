"""Saving all that training has reached in one file, so that a kill at any moment leaves a state to go on from."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pwd_models.training.history import Row
from pwd_models.training.learner import Learner
from pwd_models.training.ppam import Retention
from pwd_models.weights import read_weights, write_weights

FILE = "resume.safetensors"


@dataclass
class State:
    """What is not a tensor. Random numbers need no state: each step draws them from the seed and its own number."""

    pretrained: list[str]
    step: int = 0
    batches: int = 0
    done: float = 0.0
    seconds: float = 0.0
    pixels: int = 0
    phase: int = -1
    """The last phase that was begun."""
    tasks: list[list[int]] = field(default_factory=list)
    alarms: list[list[tuple[int, float, float]]] = field(default_factory=list)
    """Of each process."""
    validations: list[float] = field(default_factory=list)
    """The points of the schedule at which a validation is still to come."""
    val_images: int = 0
    rows: list[Row] = field(default_factory=list)
    scaler: dict[str, Any] = field(default_factory=dict)


def save(folder: Path, learner: Learner, state: State) -> None:
    state.scaler = learner.scaler.state_dict()
    tensors: dict[str, Tensor] = _modules(learner).state_dict()
    for name, parameter in learner.network.named_parameters():
        tensors |= {
            f"optimiser.{name}/{key}": value for key, value in learner.optimiser.state.get(parameter, {}).items()
        }
    tensors["state"] = torch.frombuffer(bytearray(json.dumps(vars(state)).encode()), dtype=torch.uint8)
    write_weights(folder / FILE, tensors)


def read(folder: Path) -> tuple[State, dict[str, Tensor]]:
    tensors = read_weights(folder / FILE)
    return State(**json.loads(tensors.pop("state").numpy().tobytes())), tensors


def first(network: nn.Module, pretrained: list[str]) -> tuple[State, dict[str, Tensor]]:
    """What `read` gives, for a run that has yet to take a step."""
    return State(pretrained), nn.ModuleDict({"network": network, "average": network}).state_dict()


def restore(learner: Learner, state: State, tensors: dict[str, Tensor]) -> None:
    """Takes the tensors out of `tensors`, so that their memory is freed."""
    if "retention.lambdas" in tensors:
        learner.retention = Retention(learner.network)
    modules = _modules(learner)
    modules.load_state_dict({name: tensors.pop(name) for name in modules.state_dict()})
    parameters = dict(learner.network.named_parameters())
    while tensors:
        label, value = tensors.popitem()
        name, key = label.removeprefix("optimiser.").split("/")
        parameter = parameters[name]
        # A fused optimiser reads raw memory, so its moments must be laid out as their weights are.
        value = value.to(parameter.device) if key == "step" else torch.empty_like(parameter).copy_(value)
        learner.optimiser.state[parameter][key] = value
    if state.scaler:
        learner.scaler.load_state_dict(state.scaler)
    if state.alarms:
        learner.cropper.alarms = state.alarms[learner.team.rank % len(state.alarms)]


def _modules(learner: Learner) -> nn.Module:
    modules: dict[str, nn.Module] = {"network": learner.network, "average": learner.average}
    return nn.ModuleDict(modules | ({"retention": learner.retention} if learner.retention else {}))
