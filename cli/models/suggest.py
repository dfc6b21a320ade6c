from pathlib import Path
from typing import Annotated

from typer import Option

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish, next_command, print_table
from .options import DeviceOption


def command(
    dataset: DatasetOption = DEFAULT_DATASET,
    run: Annotated[Path | None, Option(metavar="DIR", help="The run to ask. [default: the newest, if any]")] = None,
    count: Annotated[int, Option(help="How many tiles to pick, or doubts to list.")] = 50,
    review: Annotated[
        bool, Option("--review", help="Give a second opinion on existing labels: which are missing or wrong.")
    ] = False,
    pool: Annotated[int, Option(help="The most unchecked tiles to look at; more are sampled.")] = 2000,
    seed: Annotated[int, Option(help="For that sample, and for the val and test tiles.")] = 0,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Pre-label the unchecked tiles most worth a person's time."""
    from pwd_models import second_opinion, suggest

    next_step = next_command("pwd-data annotate", dataset)
    if review:
        opinion = second_opinion(dataset, run, count=count, device=device)
        doubts = opinion.doubts
        rows = [
            (d.image, d.kind, d.class_name, ", ".join(f"{v:.0f}" for v in d.box), f"{d.weight:.2f}") for d in doubts
        ]
        header = ("Image", "Doubt", "Class", "Box", "Weight")
        summary = f"Doubts: {len(doubts):,}. Tiles queued for review: {len({doubt.image for doubt in doubts}):,}."
        finish(opinion, as_json, summary, next_step, lambda: print_table("Second opinion", header, rows, 4))
        return
    result = suggest(dataset, run, count=count, pool=pool, seed=seed, device=device)
    if not result.tiles:
        finish(result, as_json, "No unchecked tile is left.", next_command("pwd-models suggest --review", dataset))
        return
    summary = (
        f"Tiles queued: {len(result.tiles):,}, of them {result.random_tiles:,} picked at random for val and test. "
        f"Pre-labels: {result.pre_labels:,}; none is trained on until a person saves its tile."
    )
    finish(result, as_json, summary, next_step, lambda: print("\n".join(result.tiles)))
