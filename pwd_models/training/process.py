"""Settings of the whole process that make training faster, kept only while it lasts."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

# From glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _MMAP_MAX = -1, -3, -4
_KEEPING = {_MMAP_MAX: 0, _TRIM_THRESHOLD: -1}
_USUAL = {_MMAP_MAX: 65536, _MMAP_THRESHOLD: 32 * 2**20, _TRIM_THRESHOLD: 64 * 2**20}  # where glibc settles by itself


@contextmanager
def tuned_for(device: torch.device) -> Iterator[None]:
    with ExitStack() as stack:
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            stack.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
            torch.backends.cudnn.benchmark = True
        else:
            # Gradients that fade towards zero reach numbers that some CPUs work on a hundred times more slowly.
            torch.set_flush_denormal(True)
            stack.callback(torch.set_flush_denormal, False)
            if platform.libc_ver()[0] == "glibc":
                stack.enter_context(_keeping_memory())
        yield


@contextmanager
def _keeping_memory() -> Iterator[None]:
    """glibc hands large blocks back to the system, so each step would have all its pages mapped and zeroed anew."""
    libc = ctypes.CDLL(None)
    for setting in _KEEPING.items():
        libc.mallopt(*setting)
    try:
        yield
    finally:
        for setting in _USUAL.items():
            libc.mallopt(*setting)
        libc.malloc_trim(0)
