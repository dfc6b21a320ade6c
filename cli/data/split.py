from typing import Annotated

from typer import BadParameter, Option

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish, next_command
from ..options import GroupBy
from .tables import show_splits


def command(
    dataset: DatasetOption = DEFAULT_DATASET,
    ratios: Annotated[
        str | None, Option(metavar="TRAIN,VAL,TEST", help="Their shares. [default: as last time, or 0.8,0.1,0.1]")
    ] = None,
    seed: Annotated[int | None, Option(help="Chooses among equally good splits. [default: as last time, or 0]")] = None,
    group_by: GroupBy = None,
    repair: Annotated[bool, Option("--repair", help="Move only the ground that `check` found to leak.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Assign train, val and test again, by ground."""
    from pwd_data import split
    from pwd_data.accounting import BETWEEN_SPLITS

    try:
        shares = None if ratios is None else [float(part) for part in ratios.replace(":", ",").split(",")]
    except ValueError:
        raise BadParameter(f"give numbers such as 0.8,0.1,0.1, not {ratios!r}.", param_hint="--ratios") from None
    result = split(dataset, ratios=shares, seed=seed, group_by=group_by, repair=repair)
    summary = f"Images that changed split: {result.moved:,}."
    if result.moved:
        summary += " Runs trained before this may have seen the new val and test ground."
    if lost := result.stats.labels.left_out.get(BETWEEN_SPLITS):
        summary += (
            f" Trees left out because they lie only on tiles between two splits: {lost:,}. `split` cuts no further "
            "tiles to win them back, as `tile` does for a new scene."
        )
    finish(result, as_json, summary, next_command("pwd-data check", dataset), lambda: show_splits(result.stats))
