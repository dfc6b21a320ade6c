import time
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from ..console import DEFAULT_DATASET, JsonOption, finish, next_command
from .options import (
    PREDICT,
    BackboneOption,
    DeviceOption,
    EncoderOption,
    EpochsOption,
    MinutesOption,
    PresetOption,
    SeedOption,
    WeightsOption,
    naming_run,
)


def _switch(name: str, meaning: str) -> Any:
    return Option(f"--{name}/--no-{name}", help=meaning, show_default=False)


def command(
    context: Context,
    dataset: Annotated[
        Path | None, Option("--dataset", "-d", metavar="DIR", help="The dataset folder. [default: dataset]")
    ] = None,
    run: Annotated[Path | None, Option(metavar="DIR", help="The run folder. [default: new, under runs/]")] = None,
    model: Annotated[str, Option(metavar="NAME", help="scpa-net, spw-fen, yolov10 or retinanet.")] = "scpa-net",
    preset: PresetOption = "default",
    epochs: EpochsOption = None,
    minutes: MinutesOption = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a stopped run: --run, or the newest.")] = False,
    backbone: BackboneOption = None,
    weights: WeightsOption = None,
    scale: Annotated[float | None, Option(help="Resize images by this. [default: by crown size]")] = None,
    crop: Annotated[int | None, Option(help="Side of a training crop, after resizing.")] = None,
    batch: Annotated[int | None, Option(help="Crops in a step, for each process under torchrun.")] = None,
    learning_rate: Annotated[float | None, Option(help="The highest rate of the schedule.")] = None,
    seed: SeedOption = 0,
    device: DeviceOption = "auto",
    compile: Annotated[
        bool, _switch("compile", "Keep the images on the device and compile the step. For long runs; untried on a GPU.")
    ] = False,
    select_platform: Annotated[
        str | None, Option(metavar="NAME", help="Choose checkpoint and threshold on this platform alone.")
    ] = None,
    text: Annotated[bool | None, _switch("text", "SCPA-Net: the BERT text branch.")] = None,
    sce: Annotated[bool | None, _switch("sce", "SCPA-Net: semantic consistency enhancement.")] = None,
    ssrm: Annotated[bool | None, _switch("ssrm", "SCPA-Net: spurious-correlation suppression.")] = None,
    ppam: Annotated[bool | None, _switch("ppam", "SCPA-Net: easy-to-hard tasks. On in the paper preset.")] = None,
    text_encoder: EncoderOption = None,
    oracle_text: Annotated[
        bool, Option("--oracle-text", help="Steer the detector with text from the labels, as the paper does.")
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
    following = next_command("pwd-models evaluate", dataset or DEFAULT_DATASET) if result.split == "val" else PREDICT
    finish(result, as_json, summary, naming_run(following, run))
