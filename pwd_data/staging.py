"""Preparing output files out of sight, so that a kill, a full disk or a second command leaves no half of one."""

import hashlib
import logging
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from pwd_data.errors import InputError
from pwd_data.files import safe_name

_LOCK_NAME = "lock"

log = logging.getLogger(__name__)


@dataclass
class Staging:
    """The right to write some outputs. See `stage`."""

    folder: Path  # for work that the same command can take up again
    job: str
    overwrite: bool
    keep: bool = False  # leave the folder although the block ends well

    def check(self, files: Iterable[Path]) -> None:
        """Raise if writing these would replace a file unasked. An unfinished job may replace its own."""
        for file in files:
            if file.is_dir() or (file.exists() and not self.overwrite and not self._receipt(file).exists()):
                raise InputError(file, "it exists already", "Give another name, or --overwrite to replace a file.")

    @contextmanager
    def drafting(self, output: Path, parts: Sequence[Path] = ()) -> Iterator[Path]:
        """Where to write `output`. It and all that is written beside it are put in place when the block ends.

        `parts` are files that readers take as one with the output, so old ones must go.
        """
        drafts = _hidden_folder(output) / "drafts"
        shutil.rmtree(drafts, ignore_errors=True)
        drafts.mkdir()
        try:
            yield (draft := drafts / (output.stem + output.suffix.lower()))
            # The output comes last and goes first, so it is never seen with only some of its parts.
            moves = {file: output.with_name(file.name) for file in drafts.iterdir() if file != draft} | {draft: output}
            self.check([*moves.values(), *parts])
            for file, target in moves.items():
                self._receipt(target, file).touch()
            for file in [output, *parts] if any(part.exists() or part in moves.values() for part in parts) else []:
                file.unlink(missing_ok=True)
            for file, target in moves.items():
                file.replace(target)
        except OSError as error:
            remedy = "Check the free disk space and close the file in other programs, then run the command again."
            raise InputError(output, f"it cannot be written ({error.strerror or error})", remedy) from error
        finally:
            shutil.rmtree(drafts, ignore_errors=True)

    def _receipt(self, file: Path, draft: Path | None = None) -> Path:
        """Exists if this job wrote the file and nobody has changed it since. Moving keeps its size and time."""
        facts = (draft or file).stat()
        mark = ascii((self.job, file.parent.resolve(), file.name, facts.st_size, facts.st_mtime_ns))
        return self.folder / f"wrote-{hashlib.sha256(mark.encode()).hexdigest()[:24]}"


@contextmanager
def stage(outputs: Sequence[Path], job: str = "", overwrite: bool = False) -> Iterator[Staging]:
    """Hold a hidden folder beside each output, waiting for any other command that holds one.

    The first folder outlives a failure if there is work in it. `job` is whatever tells this command from others.
    """
    folders = [_hidden_folder(output) for output in outputs]
    with ExitStack() as held:
        for folder in sorted(set(folders)):  # one order for all commands, so that none waits for the other forever
            held.enter_context(_locked(folder))
        staging = Staging(folders[0], job, overwrite)
        yield staging
        for folder in reversed(folders[staging.keep :]):
            # Not the lock: a waiting command would make a new one while this still believed it held the folder.
            for entry in sorted(set(folder.iterdir()) - {folder / _LOCK_NAME}):
                if entry.is_dir():
                    shutil.rmtree(entry)
                else:
                    entry.unlink()


def _hidden_folder(output: Path) -> Path:
    return output.parent.resolve() / f".{safe_name(output.name)}.unfinished"


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    lock, has_said = FileLock(folder / _LOCK_NAME), False
    # Not a blocking wait: the holder deletes the folder, and with it the file that this would be waiting on.
    while not lock.is_locked:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(timeout=0)
        except (Timeout, FileNotFoundError):
            if not has_said:
                log.info("Waiting for another command that is writing the same file in %s.", folder.parent)
            has_said = True
            time.sleep(0.2)
    try:
        yield
    finally:
        with suppress(OSError):
            if [file.name for file in folder.iterdir()] == [_LOCK_NAME]:
                (folder / _LOCK_NAME).unlink()
        lock.release()
        with suppress(OSError):
            folder.rmdir()
