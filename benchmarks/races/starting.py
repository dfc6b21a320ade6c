"""How soon the commands answer."""

import sys
from collections.abc import Iterator

from harness import PWD_DATA, PWD_MODELS, Bench, Race


def help_text(_: Bench) -> Iterator[Race]:
    tools = {
        "pwd-data --help": [[PWD_DATA, "--help"]],
        "pwd-models train --help": [[PWD_MODELS, "train", "--help"]],
        "Python doing nothing": [[sys.executable, "-c", ""]],
    }
    yield Race("`--help`", tools, repeats=5)


RACES = [help_text]
