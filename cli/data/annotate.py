from typing import Annotated

from typer import Option

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish, next_command
from .tables import show_splits


def command(
    dataset: DatasetOption = DEFAULT_DATASET,
    count: Annotated[int, Option(help="The most tiles to open at once.")] = 50,
    as_json: JsonOption = False,
) -> None:
    """Open the next tiles in labelme, and take the result in."""
    from pwd_data import annotate

    result = annotate(dataset, count=count)
    summary = (
        f"Tiles saved and taken in: {result.saved:,} of {result.opened:,}." if result.opened else "No tile is waiting."
    )
    stats = result.stats
    lacks_trees = not stats.boxes or (stats.unchecked and not stats.splits["val"].boxes)
    following = "pwd-data annotate" if result.waiting or lacks_trees else "pwd-models train"
    finish(
        result,
        as_json,
        summary,
        next_command(following, dataset),
        lambda: show_splits(result.stats),
        bool(result.problems),
    )
