"""`pwd-data`."""

import os
from collections.abc import Sequence

from ..running import build_app, run

COMMANDS = (
    *("sample", "tile", "convert", "remove", "classes", "split", "build-text"),
    *("stats", "check", "report", "expand", "export", "annotate"),
)


def main(arguments: Sequence[str] | None = None) -> None:
    # These commands keep the cores busy themselves, and idle BLAS threads would spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    description = "Turn imagery and labels into a leak-free dataset for pine wilt detection."
    run(build_app(__name__, description, COMMANDS), arguments)
