from typing import Annotated

from typer import BadParameter, Option

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish, next_command, print_table


def command(
    dataset: DatasetOption = DEFAULT_DATASET,
    rename: Annotated[list[str] | None, Option(metavar="LABEL=CLASS", help="Put a label in another class.")] = None,
    stage: Annotated[list[str] | None, Option(metavar="LABEL=STAGE", help="early, middle, late or none.")] = None,
    background: Annotated[list[str] | None, Option(metavar="LABEL", help="It is not a target.")] = None,
    target: Annotated[list[str] | None, Option(metavar="LABEL", help="It is a target after all.")] = None,
    reset: Annotated[list[str] | None, Option(metavar="LABEL", help="Undo every change to a label.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show and change what each label means. Each option can be repeated."""
    from pwd_data import classes

    result = classes(
        dataset,
        rename=_pairs(rename, "--rename"),
        stage=_pairs(stage, "--stage"),
        background=background or (),
        target=target or (),
        reset=reset or (),
    )

    def show() -> None:
        rows = [(m.label, m.class_name or "(background)", m.stage, m.class_id, m.labels) for m in result.meanings]
        print_table("What the labels mean", ("Label", "Class", "Stage", "Class id", "Labels"), rows, text_columns=3)

    summary = f"Changed: {', '.join(result.changed)}." if result.changed else "Nothing was changed."
    finish(result, as_json, summary, next_command("pwd-data build-text", dataset), show)


def _pairs(values: list[str] | None, option: str) -> dict[str, str]:
    for value in values or ():
        if "=" not in value:
            raise BadParameter(f"{value!r} needs an = between the label and its new meaning.", param_hint=option)
    return {label: meaning for label, _, meaning in (value.rpartition("=") for value in values or ())}
