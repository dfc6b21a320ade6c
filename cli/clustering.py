"""The option of the commands that can run on several machines."""

from typing import Annotated

import typer

ClusterOption = Annotated[
    str | None,
    typer.Option(
        "--cluster",
        metavar="ADDRESS",
        help="Work on the Dask cluster with this scheduler, such as tcp://10.0.0.5:8786.",
    ),
]
