"""Choosing the device and the precision."""

import logging
from typing import Literal

import torch
from lightning_fabric import Fabric

from pwd_data.errors import UsageError

Precision = Literal["32-true", "bf16-mixed", "16-mixed"]


def choose_device(name: str = "auto") -> torch.device:
    """``auto`` is the first CUDA GPU if there is one, else the CPU."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    known = ["cpu", *["cuda"][:gpus], *(f"cuda:{index}" for index in range(gpus))]
    if name == "auto":
        name = "cuda" if gpus else "cpu"
    if name not in known:
        raise UsageError(f"There is no device {name!r} here. Choose from: auto, {', '.join(known)}.")
    return torch.device("cuda:0" if name == "cuda" else name)


def choose_precision(device: torch.device) -> Precision:
    """Mixed precision wherever the hardware has it. Emulated bf16 is several times slower than fp32."""
    if device.type == "cuda":
        return "bf16-mixed" if torch.cuda.get_device_capability(device) >= (8, 0) else "16-mixed"
    return "bf16-mixed" if torch.cpu._is_avx512_bf16_supported() else "32-true"


def start_fabric(device: torch.device) -> Fabric:
    """Fabric runs the training step on the device, in its precision."""
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    torch.backends.cudnn.benchmark = device.type == "cuda"
    devices = [device.index] if device.type == "cuda" else 1
    return Fabric(accelerator=device.type, devices=devices, precision=choose_precision(device))


def describe_device(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"
