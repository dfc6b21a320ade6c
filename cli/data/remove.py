from pathlib import Path
from typing import Annotated

from typer import Argument

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish, next_command
from .tables import show_splits


def command(
    sources: Annotated[list[Path], Argument(metavar="SOURCE", help="The files or folders that were added.")],
    dataset: DatasetOption = DEFAULT_DATASET,
    as_json: JsonOption = False,
) -> None:
    """Take scenes or a crew's verdicts out of the dataset. Your own files stay."""
    from pwd_data import remove

    result = remove(sources, dataset)
    summary = f"Sources taken out of {dataset}: {len(result.sources):,}."
    finish(result, as_json, summary, next_command("pwd-data stats", dataset), lambda: show_splits(result.stats))
