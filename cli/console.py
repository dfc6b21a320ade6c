"""What all commands share: options, output and exit codes."""

import dataclasses
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

DatasetOption = Annotated[Path, typer.Option("--dataset", "-d", help="The dataset folder.", metavar="DIR")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result alone, as JSON.")]
DEFAULT_DATASET = Path("dataset")


def say(message: str) -> None:
    """A message on standard error."""
    from pwd_data.progress import console

    console.print(message)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """A table on standard output. Columns after the first `text_columns` are numbers."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, name in enumerate(header):
        table.add_column(name, justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*("–" if cell is None else f"{cell:,}" if type(cell) is int else str(cell) for cell in row))
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 160)
    console.print(title, style="bold")
    console.print(table)
    console.print()


def next_command(command: str, dataset: Path) -> str:
    """A command to suggest, naming the dataset unless it is the default."""
    return command if dataset == DEFAULT_DATASET else f'{command} -d "{dataset}"'


def finish(
    result: Any,
    as_json: bool,
    summary: str,
    next_step: str | None = None,
    show: Callable[[], None] | None = None,
    failed: bool = False,
) -> None:
    """End a command: its result (a dataclass or dict) as JSON or through `show`, what it did, and what to run next."""
    if as_json:
        print(json.dumps(result, default=_plain, indent=2))
    elif show:
        show()
    say(f"{summary}\nNext: {next_step}" if next_step else summary)
    if failed:
        raise typer.Exit(1)


def _plain(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "remedy"):
        return {"file": str(value.path), "cause": value.cause, "remedy": value.remedy}
    return value.tolist() if hasattr(value, "tolist") else str(value)
