"""Set up this checkout in .venv, then run the demo or the tests. Needs only Python 3.11 or newer.

python run.py demo    the whole job on a generated survey, in the folder demo/
python run.py test    ruff, mypy and the tests; further arguments go to pytest
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")

DEMO = (
    "pwd-data sample survey",
    "pwd-data tile survey",
    "pwd-data build-text",
    "pwd-data stats --coco-sizes",
    "pwd-models train --minutes 2",
    "pwd-models evaluate",
    "pwd-models predict survey/scene.tif -o trees.gpkg -o trees.xlsx -o trees.html --overwrite",
)


def run(program: str, *arguments: str, folder: Path = ROOT) -> None:
    print("\n$", program, *arguments, flush=True)
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", "")])
    if code := subprocess.run([PROGRAMS / program, *arguments], cwd=folder, env=os.environ | {"PATH": path}).returncode:
        sys.exit(code)


def set_up(extras: str) -> None:
    """Install, unless these extras of this very pyproject.toml already are."""
    stamp = ENVIRONMENT / f"installed-{extras}"
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    venv.create(ENVIRONMENT, with_pip=True)
    print("Installing into .venv. PyTorch is large, so the first time takes several minutes.")
    run("python", "-m", "pip", "install", "--quiet", "--editable", f".[{extras}]")
    stamp.write_text(wanted)


def demo() -> None:
    set_up("models")
    folder = ROOT / "demo"
    folder.mkdir(exist_ok=True)
    for line in DEMO:
        run(*line.split(), folder=folder)
    print(f"\nOpen {folder / 'trees.html'} in a browser. The commands are in {PROGRAMS}.")


def test(*arguments: str) -> None:
    set_up("models,annotate,cluster,dev")
    run("ruff", "check")
    run("ruff", "format", "--check")
    run("mypy")
    # A process for each core does more than PyTorch's own threads do on such small networks.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    run("pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", *arguments)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("This needs Python 3.11 or newer.")
    if sys.argv[1:] == ["demo"]:
        demo()
    elif sys.argv[1:2] == ["test"]:
        test(*sys.argv[2:])
    else:
        sys.exit(__doc__)
