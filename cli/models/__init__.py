"""`pwd-models`."""

from collections.abc import Sequence

from ..running import build_app, run

COMMANDS = ("train", "evaluate", "ablate", "predict", "suggest", "export")


def main(arguments: Sequence[str] | None = None) -> None:
    run(build_app(__name__, "Train pine wilt detectors and map suspected trees.", COMMANDS), arguments)
