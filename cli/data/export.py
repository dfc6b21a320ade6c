from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..console import DEFAULT_DATASET, DatasetOption, JsonOption, finish

_NEXT = {
    "yolo": 'yolo detect train data="{}/data.yaml"',
    "coco": 'load "{}/annotations/instances_train.json"; its file names are relative to images/',
    "voc": 'open "{0}/JPEGImages" in LabelImg, with "{0}/Annotations" as the folder to save in',
    "labelme": 'labelme "{0}/train" --labels "{0}/labels.txt"',
    "gpkg": 'open "{}" in QGIS or ArcGIS',
}


def command(
    out: Annotated[Path, Argument(help="A new folder; for gpkg, a file.", metavar="OUT")],
    to: Annotated[str, Option(help="yolo, coco, voc, labelme or gpkg.", metavar="FORMAT")],
    dataset: DatasetOption = DEFAULT_DATASET,
    as_json: JsonOption = False,
) -> None:
    """Write a stand-alone copy of the dataset in another format."""
    from pwd_data import export

    result = export(out, to, dataset)
    what = f"{result.boxes:,} trees"
    if result.images:
        splits = ", ".join(f"{count:,} {split}" for split, count in result.images.items())
        what = f"{sum(result.images.values()):,} images ({splits}) and {result.boxes:,} boxes"
    summary = f"Exported {what} to {result.path}." if result.files_written else f"{result.path} already has {what}."
    next_step = _NEXT[result.format].format(result.path)
    if result.problems:
        summary = f"{result.path} is unfinished. Broken images that it lacks: {len(result.problems):,}."
        next_step = "mend them, then run this command again"
    finish(result, as_json, summary, next_step, failed=bool(result.problems))
