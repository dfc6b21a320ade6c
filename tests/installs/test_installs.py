"""Installs the toolkit as users do, into new environments outside the checkout. Needs a package index.

By default that is the wheel, without extras, on this Python. PWD_INSTALL_PYTHONS names interpreters, separated as in
PATH, on which to try the wheel and the git URL with every extra, which downloads gigabytes.
"""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = {"pwd_data": "pwd_data", "pwd_models": "pwd_models", "cli": "pwd_cli"}
PYTHONS = [python for python in os.environ.get("PWD_INSTALL_PYTHONS", "").split(os.pathsep) if python]
NEEDS = {
    "cluster": "pwd-data tile survey -d other --cluster no-such-scheme://scheduler",
    "annotate": "pwd-data annotate",
    "models": "pwd-models train --epochs 0.5 --weights none --no-text",
}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    # From a copy, since setuptools would also pack whatever an earlier build left in build/.
    copy = tmp_path_factory.mktemp("wheel")
    for folder in PACKAGES:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, copy)
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "."], cwd=copy, check=True)
    return next(copy.glob("*.whl"))


def install(python, source):
    """A function that runs a command line in a new environment, which alone is on the PATH."""
    subprocess.run([python, "-m", "venv", "environment"], check=True)
    programs = Path("environment", "Scripts" if os.name == "nt" else "bin").absolute()
    subprocess.run([programs / "python", "-m", "pip", "install", "-q", "--no-compile", source], check=True)
    settings = os.environ | {"PATH": str(programs), "PYTHONPATH": "", "PYTHONUTF8": "1"}

    def run(line, codes=(0,)):
        program, *arguments = line.split()
        ran = subprocess.run([programs / program, *arguments], env=settings, capture_output=True, encoding="utf-8")
        assert ran.returncode in codes and "Traceback" not in ran.stderr, ran.stderr
        return ran.stdout + ran.stderr

    for line in ("sample survey", "tile survey", "build-text", "stats --coco-sizes", "report"):
        run(f"pwd-data {line}")
    assert Path("dataset/annotations/captions_train.json").stat().st_size > 1000
    return run


def remedy(run, extra):
    """The install command that the toolkit gives for a missing extra."""
    return re.search(rf'-m pip install "\S+\[{extra}\]"', run(NEEDS[extra], codes=(1,)))[0].replace('"', "")


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(wheel):
    wanted = {
        Path(name, path.relative_to(ROOT / folder)).as_posix()
        for folder, name in PACKAGES.items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == wanted


def test_the_wheel_gives_the_data_tools_and_names_the_missing_extras(wheel, here):
    run = install(sys.executable, wheel)
    assert all(remedy(run, extra) for extra in NEEDS)
    assert "discolouration" in run("pwd-models suggest")


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("python", PYTHONS)
def test_each_extra_installs_by_the_command_that_is_given(python, source, wheel, here):
    run = install(python, wheel if source == "wheel" else f"git+{ROOT.as_uri()}")
    # In both orders, so that no extra leans on another.
    for extra in NEEDS if source == "wheel" else reversed(NEEDS):
        run(f"python {remedy(run, extra)} -q --no-compile")
        if extra == "models":
            run(NEEDS[extra])
            run("pwd-models predict survey/scene.tif -o trees.csv")
            assert Path("trees.csv").exists()
        elif extra == "annotate":
            assert "--config" in run("labelme --help")
        else:
            assert "pip install" not in run(NEEDS[extra], codes=(1, 2))
    run("pwd-data tile survey -d again")
