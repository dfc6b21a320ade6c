from typing import Annotated

from typer import Option

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish, next_command


def command(
    dataset: DatasetOption = DEFAULT_DATASET,
    seed: Annotated[int, Option(help="Chooses which images go together.")] = 0,
    shrink: Annotated[
        float, Option(help="Scale of the finished canvas. The paper's 0.5 leaves trees 0.2 to 0.3 of their size.")
    ] = 0.5,
    remove: Annotated[bool, Option("--remove", help="Take all mosaics out again.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Add mosaics of four shrunken images (SPW-FEN's STE) to the train split."""
    from pwd_data import expand

    result = expand(dataset, seed=seed, shrink=shrink, remove=remove)
    if remove:
        summary = f"Removed {result.removed:,} mosaics."
    elif result.mosaics:
        summary = (
            f"Train has {result.mosaics:,} mosaics ({result.added:,} new, {result.removed:,} removed) with "
            f"{result.boxes:,} boxes, {result.small_boxes:,} of them small. "
            f"{result.dropped_boxes:,} boxes shrank below 4 px and were dropped."
        )
    else:
        summary = "Made no mosaics: each needs four train images of one platform, with a target that stays 4 px wide."
    finish(result, as_json, summary, next_command("pwd-data stats --coco-sizes", dataset), failed=bool(result.problems))
