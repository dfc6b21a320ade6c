"""Choosing the device and the precision."""

import torch
from torch import Tensor

from pwd_data.errors import UsageError


def choose_device(name: str = "auto") -> torch.device:
    """`auto` is the first CUDA GPU if there is one, else the CPU."""
    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    known = ["cpu", *["cuda"][:gpus], *(f"cuda:{index}" for index in range(gpus))]
    if name == "auto":
        name = "cuda" if gpus else "cpu"
    if name not in known:
        raise UsageError(f"There is no device {name!r} here. Choose from: auto, {', '.join(known)}.")
    return torch.device("cuda:0" if name == "cuda" else name)


def choose_precision(device: torch.device) -> torch.dtype:
    """Half precision wherever the hardware has it. Emulated bf16 is several times slower than fp32."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.get_device_capability(device) >= (8, 0) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def describe_device(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else f"CPU, {torch.get_num_threads()} threads"


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy from the host without waiting for the work that a GPU has in hand."""
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)
