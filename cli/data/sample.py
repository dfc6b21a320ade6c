from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..console import JsonOption, finish


def command(
    folder: Annotated[Path, Argument(help="Where to write it.", metavar="DIR")],
    seed: Annotated[int, Option(help="Another seed paints another forest.")] = 0,
    as_json: JsonOption = False,
) -> None:
    """Write a small generated survey with labels, to try things on."""
    from pwd_data import sample

    result = sample(folder, seed=seed)
    summary = (
        f"Wrote {result.scene} and {len(result.photos)} photos, labelled with {result.crowns} diseased crowns "
        f"and {result.confusers} look-alikes (bare soil, red roofs)."
    )
    finish(result, as_json, summary, f'pwd-data tile "{folder}"')
