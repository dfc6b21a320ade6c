"""Compiling the parts of a step, and on a GPU capturing them as CUDA graphs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

import torch

from pwd_data.errors import PwdError

P = ParamSpec("P")
T = TypeVar("T")

_MOST_VARIANTS = 64  # Each phase has its own shapes and frozen weights, and the targets' padding may grow.


def compiled(function: Callable[P, T], *, captured: bool = True) -> Callable[P, T]:
    """A `captured` function copies its inputs, and its results last only until the next step."""
    return torch.compile(function, dynamic=False, mode="reduce-overhead" if captured else None)


@contextmanager
def compiling() -> Iterator[None]:
    """Surrounds the steps of one run."""
    from torch._dynamo import config, exc

    try:
        with config.patch(cache_size_limit=_MOST_VARIANTS):
            yield
    except exc.TorchDynamoException as error:
        raise PwdError(
            f"The step cannot be compiled here ({str(error).splitlines()[0]}). That needs Triton on a GPU, and a C++ "
            "compiler on a CPU. To go on without, give --resume --no-compile."
        ) from error
    finally:
        torch.compiler.reset()  # Frees the graphs' memory.
