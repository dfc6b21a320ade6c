from pathlib import Path
from typing import Annotated

from typer import Option

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish, next_command, print_table


def command(
    dataset: DatasetOption = DEFAULT_DATASET,
    seed: Annotated[int, Option(help="Chooses among the wordings.")] = 0,
    templates: Annotated[Path | None, Option(help="Your own wording, as YAML.", metavar="FILE")] = None,
    save_templates: Annotated[
        Path | None, Option(help="Only write the stock wording to this file, to edit.", metavar="FILE")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Write a description for every crown and image."""
    import pwd_data

    if save_templates:
        pwd_data.save_templates(save_templates)
        use = next_command(f'pwd-data build-text --templates "{save_templates}"', dataset)
        finish({"templates": save_templates}, as_json, f"Wrote {save_templates}.", f"edit it, then {use}")
        return
    result = pwd_data.build_text(dataset, seed=seed, templates=templates)

    def show() -> None:
        rows = [(stage, count, result.estimated[stage]) for stage, count in result.stated.items()]
        print_table("Crowns by stage", ("Stage", "From the label", "Estimated from pixels"), rows)

    summary = f"Described {result.crowns:,} crowns in {result.distinct_texts} wordings, and {result.captions:,} images."
    if any(result.estimated.values()):
        summary += " Estimated stages go by colour alone; `pwd-data classes --stage` states the real ones."
    if result.without_colour:
        summary += f" {result.without_colour:,} crowns have no colour to estimate a stage from."
    if result.problems:
        summary += f" {len(result.problems):,} images could not be read."
    finish(result, as_json, summary, next_command("pwd-data stats --coco-sizes", dataset), show, bool(result.problems))
