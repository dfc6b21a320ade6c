from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish, print_table, say
from .options import PREDICT, DeviceOption, RunOption, naming_run

if TYPE_CHECKING:
    from pwd_models import Evaluation
    from pwd_models.evaluation.scores import Scores

SCORE_HEADER = ("Precision", "Recall", "F1", "mAP50", "mAP50-95")


def command(
    dataset: DatasetOption = DEFAULT_DATASET,
    run: RunOption = None,
    split: Annotated[str, Option(metavar="NAME", help="train, val or test.")] = "val",
    recall: Annotated[
        float | None, Option(help="Choose the threshold that finds this share of val's trees, and store it.")
    ] = None,
    best_f1: Annotated[
        bool,
        Option("--best-f1", help="Choose the threshold with the best F1 on val, as train does, and store it."),
    ] = False,
    oracle_text: Annotated[
        bool, Option("--oracle-text", help="Give the model text from the labels, as SCPA-Net's paper does.")
    ] = False,
    device: DeviceOption = "auto",
    as_json: JsonOption = False,
) -> None:
    """Score a run, and draw its worst mistakes."""
    from pwd_models import evaluate

    result = evaluate(dataset, run, split, recall=recall, best_f1=best_f1, oracle_text=oracle_text, device=device)
    summary = (
        f"Scored {result.run} on {result.images} {split} images at the threshold {result.threshold:.3f} "
        f"({result.threshold_rule}).\nCurves and pictures of the worst mistakes are in {result.folder}."
    )
    finish(result, as_json, summary, naming_run(PREDICT, run), lambda: _show(result))


def score_cells(scores: "Scores") -> list[str | None]:
    values = scores.precision, scores.recall, scores.f1, scores.map50, scores.map50_95
    return [None if value is None else f"{value:.3f}" for value in values]


def _show(result: "Evaluation") -> None:
    groups = {
        "class": result.by_class,
        "stage": result.by_stage,
        "size": result.by_size,
        "platform": result.by_platform,
    }
    rows = [["all", "", result.boxes, *score_cells(result)]]
    for kind, parts in groups.items():
        rows += [[kind, name, scores.boxes, *score_cells(scores)] for name, scores in parts.items()]
    title = f"Scores on {result.split}" + (" with ORACLE TEXT, which no new scene has" if result.oracle_text else "")
    print_table(title, ("", "", "Boxes", *SCORE_HEADER), rows, text_columns=2)
    if result.map50_interval:
        low, high = result.map50_interval
        say(f"mAP50 lies between {low:.3f} and {high:.3f} (95%, resampling {result.scenes} scenes).")
        if result.scenes == result.images:
            say("If these images are tiles of fewer scenes, that is too narrow: see `pwd-data split --group-by`.")
    else:
        say("There are too few scenes to say how far mAP50 would move on other ground.")
    if result.estimated_stages:
        say(f"The stages of {result.estimated_stages} boxes are estimated from their pixels.")
    if (empty := result.empty_tiles).images:
        say(
            f"False alarms on empty tiles: {empty.false_alarms}, in {empty.images_with_false_alarms} of {empty.images}."
        )
    else:
        say("This split has no empty tiles, so expect more false alarms over a whole survey.")
