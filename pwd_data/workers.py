"""Handing independent pieces of work to an executor."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

# Each worker can hold a whole decoded photo, so more than this costs memory and gains little.
MAX_WORKERS = 8


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_WORKERS)


def in_order(executor: Executor, work: Callable[[T], R], pieces: Iterable[T], ahead: int = 32) -> Iterator[R]:
    """Like `executor.map`, with at most `ahead` pieces under way, so that memory does not grow with the job."""
    pending: deque[Future[R]] = deque()
    try:
        for piece in pieces:
            pending.append(executor.submit(work, piece))
            if len(pending) >= ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
