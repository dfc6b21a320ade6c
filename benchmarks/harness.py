"""What every speed benchmark shares: a race between tools, the peers' environments, and the clock."""

import os
import shutil
import subprocess
import sys
import sysconfig
import time
import venv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]
PEERS = Path(__file__).resolve().parent / "peers"
PWD_DATA, PWD_MODELS = (Path(sys.executable).with_name(name) for name in ("pwd-data", "pwd-models"))


@dataclass(frozen=True)
class Bench:
    labelled: Path
    """A YOLO set of real canopy, with a train and a val split."""
    work: Path
    """Keeps inputs and environments from one run to the next."""

    @property
    def out(self) -> Path:
        """Emptied before each timed run."""
        return self.work / "out"

    def once(self, name: str, make: Callable[[Path], object]) -> Path:
        """The folder `name`, filled by `make` unless an earlier run did so."""
        folder, stamp = self.work / name, self.work / f"{name}.ready"
        if not stamp.exists():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            make(folder)
            stamp.touch()
        return folder

    def peer(self, name: str, *packages: str, bare: Sequence[str] = (), borrow: bool = False) -> Path:
        """The Python of a peer's own environment. `bare` packages come without their dependencies.

        `borrow` adds this environment's packages behind the peer's, so that both sides run the same PyTorch build.
        """

        def install(folder: Path) -> None:
            venv.create(folder, with_pip=True)
            for arguments in (packages, bare and ("--no-deps", *bare)):
                if arguments:
                    subprocess.run([folder / "bin" / "python", "-m", "pip", "install", "-q", *arguments], check=True)
            if borrow:
                (own,) = folder.glob("lib/*/site-packages")
                (own / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

        return self.once(f"env-{name}", install) / "bin" / "python"


@dataclass(frozen=True)
class Race:
    """Tools that do the same work. The first is ours, and the others' times are given as multiples of its time."""

    title: str
    tools: dict[str, list[Command]]
    outcome: Callable[[], str] = str
    """What the last run left in `Bench.out`, such as "576 tiles", which shows that the tool did the work."""
    before: Callable[[], object] = str
    """Puts the inputs in place before each run, off the clock."""
    repeats: int = 3
    self_timed: bool = False
    """Each tool prints its own seconds as its last line, which leaves start-up out."""


def api(code: str, *arguments: str | Path) -> Command:
    """A process that runs `code` with `pwd_data` imported and the arguments in `given`."""
    return [sys.executable, "-c", f"import sys, pwd_data; given = sys.argv[1:]; {code}", *arguments]


def measure(commands: list[Command], log: Path) -> tuple[float, float]:
    """The seconds and peak gigabytes of whole processes. Needs Linux, for the memory."""
    os.sync()  # so that no tool pays for writing another's files
    peak, start = 0, time.perf_counter()
    for command in commands:
        with log.open("wb") as output:
            # GNU time forks the command afresh. A direct child's peak would start from this process's own.
            timed = ["time", "-f", "%M", "-o", log.with_suffix(".peak"), *command]
            if subprocess.run(timed, stdout=output, stderr=output).returncode:
                sys.exit(f"{command} failed; see {log}")
        peak = max(peak, int(log.with_suffix(".peak").read_text()))
    return time.perf_counter() - start, peak * 1024 / 1e9
