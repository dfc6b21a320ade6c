import ast
import subprocess
import sys
from pathlib import Path

import pytest

import pwd_data
import pwd_models

ROOT = Path(__file__).parents[2]


def imported_by(folder):
    nodes = [node for file in (ROOT / folder).rglob("*.py") for node in ast.walk(ast.parse(file.read_bytes()))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    return {name.partition(".")[0] for name in names}


def test_imports_run_one_way():
    assert "numpy" in imported_by("pwd_data") and "pwd_data" in imported_by("pwd_models")
    assert not imported_by("pwd_data") & {
        "pwd_models",
        "pwd_cli",
        "cli",
        "torch",
        "torchvision",
        "ultralytics",
        "typer",
    }
    assert not imported_by("pwd_models") & {"pwd_cli", "cli", "typer"}


@pytest.mark.parametrize("app", ["data", "models"])
def test_help_loads_no_heavy_library(app):
    script = (
        f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); import pwd_cli.{app} as a; a.main(['-h'])"
    )
    words = set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "Usage:" in words and not words & {"numpy", "torch", "rasterio", "cv2", "pandas"}


def test_a_missing_extra_gives_its_install_command():
    script = "import sys; sys.modules['torch'] = None; import pwd_cli.models as app; app.main(['evaluate'])"
    outcome = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert outcome.returncode == 1 and 'pip install "pine-wilt-toolkit[models]"' in outcome.stderr


@pytest.mark.parametrize("package", [pwd_data, pwd_models])
def test_the_public_names_exist_and_are_documented(package):
    assert [name for name in package.__all__ if not getattr(package, name).__doc__] == []
