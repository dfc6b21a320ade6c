"""`pwd-models train`."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from ..console import DEFAULT_DATASET, JsonOption, finish, next_command

ModelOption = Annotated[str, typer.Option(metavar="NAME", help="scpa-net, spw-fen, yolov10 or retinanet.")]
PresetOption = Annotated[str, typer.Option(metavar="NAME", help="default, or paper for the paper's own settings.")]
EpochsOption = Annotated[float | None, typer.Option(help="Budget in passes over the train split, all phases together.")]
MinutesOption = Annotated[float | None, typer.Option(help="Budget in wall time. [default: 2 to 20, by dataset size]")]
BackboneOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="A timm model, or yolov10n, -s, -m, -b, -l or -x.")
]
WeightsOption = Annotated[
    str | None, typer.Option(metavar="SOURCE", help="Start from a Hugging Face name, a file, a run, or none.")
]
EncoderOption = Annotated[str | None, typer.Option(metavar="SOURCE", help="BERT's folder or Hugging Face name.")]
SeedOption = Annotated[int, typer.Option(help="With --epochs on a CPU, the same seed gives the same model.")]
DeviceOption = Annotated[str, typer.Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]


def _switch(name: str, meaning: str) -> Any:
    return typer.Option(f"--{name}/--no-{name}", help=meaning, show_default=False)


def command(
    context: typer.Context,
    dataset: Annotated[
        Path | None, typer.Option("--dataset", "-d", metavar="DIR", help="The dataset folder. [default: dataset]")
    ] = None,
    run: Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder. [default: new, under runs/]")] = None,
    model: ModelOption = "scpa-net",
    preset: PresetOption = "default",
    epochs: EpochsOption = None,
    minutes: MinutesOption = None,
    resume: Annotated[bool, typer.Option("--resume", help="Go on with a stopped run: --run, or the newest.")] = False,
    backbone: BackboneOption = None,
    weights: WeightsOption = None,
    scale: Annotated[float | None, typer.Option(help="Resize images by this. [default: by crown size]")] = None,
    crop: Annotated[int | None, typer.Option(help="Side of a training crop, after resizing.")] = None,
    batch: Annotated[int | None, typer.Option(help="Crops in a step, for each process under torchrun.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="The highest rate of the schedule.")] = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    compile: Annotated[
        bool, _switch("compile", "Keep the images on the device and compile the step. For long runs; untried on a GPU.")
    ] = False,
    select_platform: Annotated[
        str | None, typer.Option(metavar="NAME", help="Choose checkpoint and threshold on this platform alone.")
    ] = None,
    text: Annotated[bool | None, _switch("text", "SCPA-Net: the BERT text branch.")] = None,
    sce: Annotated[bool | None, _switch("sce", "SCPA-Net: semantic consistency enhancement.")] = None,
    ssrm: Annotated[bool | None, _switch("ssrm", "SCPA-Net: spurious-correlation suppression.")] = None,
    ppam: Annotated[bool | None, _switch("ppam", "SCPA-Net: easy-to-hard tasks. On in the paper preset.")] = None,
    text_encoder: EncoderOption = None,
    oracle_text: Annotated[
        bool, typer.Option("--oracle-text", help="Steer the detector with text from the labels, as the paper does.")
    ] = False,
    p2: Annotated[bool | None, _switch("p2", "SPW-FEN: the P2 level.")] = None,
    anchors: Annotated[bool | None, _switch("anchors", "SPW-FEN: recalibrated anchors, without P6 and P7.")] = None,
    pwca: Annotated[bool | None, _switch("pwca", "SPW-FEN: pooled weighted channel attention.")] = None,
    ste: Annotated[bool | None, _switch("ste", "Small-target mosaics. On for SPW-FEN.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Train a detector on a dataset."""
    started = time.monotonic()  # Importing torch takes seconds, and they count.
    from pwd_models.options import TrainOptions

    given = {
        name: value
        for name, value in context.params.items()
        if name in TrainOptions.__dataclass_fields__ and context.get_parameter_source(name).name != "DEFAULT"  # type: ignore[union-attr]
    }
    options = None if resume else TrainOptions(**given)
    from pwd_models.training import train
    from pwd_models.training.team import Team

    if resume:
        result = train.resume(dataset, run, started=started, **given)
    else:
        result = train.train(dataset or DEFAULT_DATASET, options, run, started=started)
    if not Team.launched().leads:
        return
    scored = f"{result.images} {result.split} images" + (" with oracle text" if result.oracle_text else "")
    summary = (
        f"Trained {result.model} for {result.epochs:g} epochs in {result.minutes:.1f} minutes, into {result.run}.\n"
        f"On {scored}: mAP50 {result.map50:.3f}; precision {result.precision:.3f} and recall {result.recall:.3f} "
        f"at the threshold {result.threshold:.3f}."
    )
    chosen = f' --run "{result.run}"' if run else ""
    next_step = next_command(f"pwd-models evaluate{chosen}", dataset or DEFAULT_DATASET)
    finish(
        result,
        as_json,
        summary,
        next_step if result.split == "val" else f"pwd-models predict SCENE{chosen} -o trees.gpkg",
    )
