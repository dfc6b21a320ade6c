"""Handing independent pieces of work to an executor."""

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TypeVar

from pwd_data.errors import MissingExtraError
from pwd_data.progress import track

T = TypeVar("T")
R = TypeVar("R")

# Each worker can hold a whole decoded photo, so more than this costs memory and gains little.
MAX_WORKERS = 8


def worker_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, MAX_WORKERS)


class Pool(NamedTuple):
    executor: Executor
    workers: int  # how many pieces can be worked on at once

    @property
    def ahead(self) -> int:
        """How many pieces to keep under way, so that no worker waits behind a slow one."""
        return 4 * self.workers


@contextmanager
def pool(cluster: str | None = None, reads: Iterable[Path] = (), writes: Path | None = None) -> Iterator[Pool]:
    """This machine's threads, or the workers of the Dask scheduler at the address `cluster`.

    Work for a cluster must be picklable, name files by absolute paths, and be safe to run twice, since a lost
    worker's pieces go to another. Work that has not begun when the block ends is cancelled.

    Args:
        cluster: Such as tcp://10.0.0.5:8786, or None for threads.
        reads: Files that the work reads. A cluster whose workers do not see them is refused.
        writes: A folder that the work writes into, likewise. It need not exist yet.
    """
    if cluster is None:
        executor = ThreadPoolExecutor(worker_count())
        try:
            yield Pool(executor, worker_count())
        finally:
            executor.shutdown(cancel_futures=True)
        return
    try:
        from pwd_data.cluster import connect
    except ModuleNotFoundError as error:
        raise MissingExtraError("cluster", "Dask distributed") from error
    with connect(cluster, reads, writes) as workers:
        yield workers


def in_threads(work: Callable[[T], R], pieces: Collection[T], description: str) -> Iterator[R]:
    """The result of each piece in turn, from this machine's threads, under a progress bar."""
    with pool() as threads:
        yield from track(in_order(threads.executor, work, pieces), description, len(pieces))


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
