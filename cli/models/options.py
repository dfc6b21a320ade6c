"""The options that several commands of `pwd-models` have."""

from pathlib import Path
from typing import Annotated

from typer import Option

PREDICT = "pwd-models predict SCENE -o trees.gpkg"

RunOption = Annotated[Path | None, Option(metavar="DIR", help="The run folder. [default: the newest]")]
PresetOption = Annotated[str, Option(metavar="NAME", help="default, or paper for the paper's own settings.")]
EpochsOption = Annotated[float | None, Option(help="Budget in passes over the train split, all phases together.")]
MinutesOption = Annotated[float | None, Option(help="Budget in wall time. [default: 2 to 20, by dataset size]")]
BackboneOption = Annotated[str | None, Option(metavar="NAME", help="A timm model, or yolov10n, -s, -m, -b, -l or -x.")]
WeightsOption = Annotated[
    str | None, Option(metavar="SOURCE", help="Start from a Hugging Face name, a file, a run, or none.")
]
EncoderOption = Annotated[str | None, Option(metavar="SOURCE", help="BERT's folder or Hugging Face name.")]
SeedOption = Annotated[int, Option(help="With --epochs on a CPU, the same seed gives the same model.")]
DeviceOption = Annotated[str, Option(metavar="NAME", help="auto, cpu, cuda or cuda:N.")]


def naming_run(command: str, run: Path | None) -> str:
    """A command to suggest, naming the run if the user named one."""
    return f'{command} --run "{run}"' if run else command
