"""Borrowing the workers of a Dask cluster. Dask schedules the work and repeats that of a lost worker."""

import logging
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Client, KilledWorker

from pwd_data.errors import DISTRIBUTION, PwdError, UsageError
from pwd_data.workers import Pool

CONNECT_SECONDS = 10.0
_VERSION = version(DISTRIBUTION)
_SHARE = "Put it in a folder that every machine mounts under the same path."
_AGAIN = "then run this command again; finished work is not repeated."

log = logging.getLogger(__name__)


class ClusterError(PwdError):
    """A cluster cannot do the work."""

    def __init__(self, address: str, cause: str, remedy: str) -> None:
        super().__init__(f"The cluster at {address} {cause}. {remedy}")


@contextmanager
def connect(address: str, reads: Iterable[Path], writes: Path | None) -> Iterator[Pool]:
    """The cluster's side of `workers.pool`. Closing the client cancels whatever it has left there."""
    with _without_tracebacks(), _client(address) as client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError as error:
            raise ClusterError(address, "has no workers", f"Start some with `dask worker {address}`.") from error
        _check_versions(client, address)
        _check_reading(client, address, reads)
        if writes:
            _check_writing(client, address, writes)
        threads = client.nthreads()
        log.info("Cluster workers: %d, with %d threads in all.", len(threads), sum(threads.values()))
        try:
            # Pieces write files, so Dask must not take two equal ones for one.
            yield Pool(client.get_executor(pure=False), max(1, sum(threads.values())))
        except KilledWorker as error:
            remedy = f"See their logs, give them more memory or fewer threads, {_AGAIN}"
            raise ClusterError(address, "lost every worker that took one piece of the work", remedy) from error
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                raise ClusterError(address, "went away", f"Start it again, {_AGAIN}") from error
            raise


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """Dask logs pages of them when its scheduler is gone, beside the error that says so."""
    theirs = logging.getLogger("distributed.client")

    def is_plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    theirs.addFilter(is_plain)
    try:
        yield
    finally:
        theirs.removeFilter(is_plain)


def _client(address: str) -> Client:
    usage = UsageError(f"--cluster must be a scheduler's address, such as tcp://10.0.0.5:8786, not {address!r}.")
    if not address.strip():
        raise usage
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise usage from error
    except OSError as error:
        raise ClusterError(address, "does not answer", "Give the address that `dask scheduler` prints.") from error


def _check_versions(client: Client, address: str) -> None:
    """Another version could cut other pixels without any error."""
    for worker, theirs in client.run(version, DISTRIBUTION, on_error="return").items():
        if theirs != _VERSION:
            cause = f"has a worker, {worker}, without version {_VERSION} of the toolkit"
            raise ClusterError(address, cause, "Install the same version on every machine and restart the workers.")


def _check_reading(client: Client, address: str, files: Iterable[Path]) -> None:
    samples = {file.parent: str(file.absolute()) for file in files}.values()
    for worker, unseen in client.run(_unreadable, list(samples)).items():
        if unseen:
            raise ClusterError(address, f"has a worker, {worker}, that cannot read {unseen[0]}", _SHARE)


def _check_writing(client: Client, address: str, folder: Path) -> None:
    # A new name tells a shared folder from one that each machine has for itself.
    nearest = next(place for place in (folder.absolute(), *folder.absolute().parents) if place.is_dir())
    with TemporaryDirectory(prefix=".cluster-", dir=nearest) as probe:
        for worker, is_seen in client.run(os.access, probe, os.F_OK).items():
            if not is_seen:
                raise ClusterError(address, f"has a worker, {worker}, that does not see {folder}", _SHARE)


def _unreadable(files: list[str]) -> list[str]:
    return [file for file in files if not os.access(file, os.R_OK)]
