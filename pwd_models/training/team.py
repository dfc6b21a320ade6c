"""The processes that train one run together: those that `torchrun` started, or this one alone.

All hold the same weights and learn from different crops. The first leads: it reads the dataset and the run, keeps
the clock, writes and speaks. The others need only the images.
"""

import atexit
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from pwd_data.errors import PwdError, UsageError
from pwd_data.progress import console
from pwd_models.devices import choose_device, choose_precision

T = TypeVar("T")

_PATIENCE = timedelta(hours=3)  # The leader may be downloading weights, or another process compiling.


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @classmethod
    def launched(cls) -> "Team":
        """This process's place among those that `torchrun` started."""
        if distributed.is_available() and distributed.is_torchelastic_launched():
            return cls(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
        return cls()

    @property
    def leads(self) -> bool:
        return self.rank == 0

    @contextmanager
    def joined(self) -> Iterator[None]:
        """Connect to the others, and keep quiet unless leading."""
        if self.size > 1 and not distributed.is_initialized():
            # Plain values travel by Gloo also between GPUs, so that agreeing on the clock does not wait for them.
            nccl = torch.cuda.is_available() and distributed.is_nccl_available()
            distributed.init_process_group("cpu:gloo,cuda:nccl" if nccl else "gloo", timeout=_PATIENCE)
            atexit.register(distributed.destroy_process_group)
        logger = logging.getLogger("pwd_models")
        level, quiet = logger.level, console.quiet
        if not self.leads:
            logger.setLevel(logging.ERROR)
            console.quiet = True
        try:
            yield
        finally:
            logger.setLevel(level)
            console.quiet = quiet

    def device(self, name: str) -> torch.device:
        """Each process of a machine takes a GPU of its own."""
        device = choose_device(name)
        if self.size == 1 or device.type == "cpu":
            return device
        if ":" in name:
            raise UsageError("Under torchrun, choose the GPUs with CUDA_VISIBLE_DEVICES and leave --device out.")
        return choose_device(f"cuda:{os.environ['LOCAL_RANK']}")

    def precision(self, device: torch.device) -> torch.dtype:
        """One that every process has."""
        return next((own for own in self.gather(choose_precision(device)) if own != torch.bfloat16), torch.bfloat16)

    def share(self, value: T | None) -> T:
        """The leader's `value`."""
        values: list[Any] = [value]
        if self.size > 1:
            with _together():
                distributed.broadcast_object_list(values, 0)
        return values[0]

    def gather(self, value: T) -> list[T]:
        """Every process's `value`, by rank."""
        values = [value] * self.size
        if self.size > 1:
            with _together():
                distributed.all_gather_object(values, value)
        return values

    def part(self, items: Sequence[T]) -> Sequence[T]:
        """This process's share of some work."""
        return items[self.rank :: self.size]

    @torch.no_grad()
    def average(self, tensors: list[Tensor]) -> None:
        """Replace each tensor with its mean over the processes, in one exchange.

        `DistributedDataParallel` fixes once which weights learn, and phases change that. It would also cut a
        compiled backward pass into pieces.
        """
        if self.size > 1:
            flat = torch.cat([tensor.flatten() for tensor in tensors]) / self.size
            with _together():
                distributed.all_reduce(flat)
            parts = flat.split([tensor.numel() for tensor in tensors])
            torch._foreach_copy_(tensors, [part.view(own.shape) for part, own in zip(parts, tensors, strict=True)])


@contextmanager
def _together() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise PwdError(f"Another process of this training has stopped; see its message. ({error})") from error
