"""`pwd-data`."""

from collections.abc import Sequence

from ..running import build_app, run

COMMANDS = (
    *("sample", "tile", "convert", "remove", "classes", "split", "build-text"),
    *("stats", "check", "report", "expand", "export", "annotate"),
)


def main(arguments: Sequence[str] | None = None) -> None:
    description = "Turn imagery and labels into a leak-free dataset for pine wilt detection."
    run(build_app(__name__, description, COMMANDS), arguments)
