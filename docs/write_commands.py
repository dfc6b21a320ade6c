"""Write commands.md from the commands' own help. A test holds that the page is current."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from pwd_cli import data, models
from pwd_cli.running import build_app

PAGE = Path(__file__).with_name("commands.md")
INTRODUCTION = """\
# Commands

`--help` after any command prints the same. `python docs/write_commands.py` writes this page.

`-d/--dataset DIR` defaults to `dataset`. `--json` prints the result alone on standard output, and nothing if the
command could not finish. Progress and messages always go to standard error. `pwd-data --version` gives the release.

| Exit code | Meaning |
|---|---|
| 0 | All done, unchecked images and skipped nodata included |
| 1 | An input could not be used, or `check` found faults |
| 2 | Wrong usage |
"""


def row(option: Any) -> str:
    """Built from what we declared, since the wording that Typer adds changes with its releases."""
    flags = [flag for flag in (*option.opts, *option.secondary_opts) if flag.startswith("-")]
    shown = " ".join(filter(None, [", ".join(flags), option.metavar]))
    meaning = " ".join(option.help.split()).replace("|", r"\|")
    if option.required:
        meaning += " [required]"
    elif option.default is not None and option.default is not False and option.show_default:
        meaning += f" [default: {option.default}]"
    return f"| `{shown}` | {meaning} |"


def sections() -> Iterator[str]:
    for program, package in (("pwd-data", data), ("pwd-models", models)):
        for name, command in typer.main.get_command(build_app(package.__name__, "", package.COMMANDS)).commands.items():
            rows = [row(option) for option in command.params if not {"--json", "--dataset"} & set(option.opts)]
            table = ["", "| Option | Meaning |", "|---|---|", *rows] if rows else []
            yield "\n".join([f"## {program} {name}", "", inspect.cleandoc(command.help), *table, ""])


def page() -> str:
    return "\n".join([INTRODUCTION, *sections()])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
