"""Every error that a user can cause, under one base class, and going on past those of single inputs."""

import logging
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

DISTRIBUTION = "pine-wilt-toolkit"
_MOST_PROBLEMS_SHOWN = 30

log = logging.getLogger(__name__)


class PwdError(Exception):
    """Something that the user can put right. The message says how."""


class UsageError(PwdError, ValueError):
    """An option or argument has a value that cannot work."""


class InputError(PwdError):
    """A file cannot be used."""

    def __init__(self, path: Path | str, cause: str, remedy: str) -> None:
        # Passing all three on lets the error be pickled back from a worker.
        super().__init__(path, cause, remedy)
        self.path, self.cause, self.remedy = Path(path), cause, remedy

    def __str__(self) -> str:
        # A path may hold bytes that are no text, which a log file would refuse.
        return f"{self.path}: {self.cause.rstrip('.')}. {self.remedy}".encode(errors="backslashreplace").decode()


class MissingExtraError(PwdError):
    """An optional part of the toolkit is not installed."""

    def __init__(self, extra: str, module: str) -> None:
        super().__init__(extra, module)
        self.extra, self.module = extra, module

    def __str__(self) -> str:
        # This environment's pip finds the toolkit installed, wherever it came from, and adds only the extra.
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        return f'This needs {self.module}. Install it with: {python} -m pip install "{DISTRIBUTION}[{self.extra}]"'


def those_that_work(step: Callable[[T], R], inputs: Iterable[T], problems: list[InputError]) -> list[R]:
    """One bad input must not stop the others."""
    results = []
    for each in inputs:
        try:
            results.append(step(each))
        except InputError as error:
            problems.append(error)
    return results


def log_problems(problems: Sequence[InputError]) -> None:
    """Name the inputs that a command went on without, so that a script that ignores its `problems` still shows them."""
    for problem in problems[:_MOST_PROBLEMS_SHOWN]:
        log.error("%s", problem)
    if len(problems) > _MOST_PROBLEMS_SHOWN:
        log.error("... and %d more; --json lists them all.", len(problems) - _MOST_PROBLEMS_SHOWN)
