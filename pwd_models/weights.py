"""Reading, fetching and writing weights. No file read here can run code."""

import logging
import re
from collections.abc import Mapping
from pathlib import Path
from unittest import mock

import huggingface_hub as hub
import safetensors.torch
from huggingface_hub import constants
from safetensors import SafetensorError
from torch import Tensor, nn

from pwd_data.errors import InputError
from pwd_data.files import write_atomically
from pwd_models.architecture import YOLO_SCALES
from pwd_models.network import Network

log = logging.getLogger(__name__)

HUB_FILE = "model.safetensors"
_PATIENCE_SECONDS = 8


def default_weights(backbone: str) -> str:
    """The Hugging Face repository with a backbone's published weights."""
    if backbone in YOLO_SCALES:
        return f"jameslahm/{backbone}"
    import timm

    return timm.get_pretrained_cfg(backbone).hf_hub_id or f"timm/{backbone}"


def fetch(repository: str, name: str = HUB_FILE) -> Path:
    """A file of a hub repository, from the local cache if it is there. Gives up quickly when there is no network."""
    try:
        cached = hub.try_to_load_from_cache(repository, name)
        if isinstance(cached, str):
            return Path(cached)
        log.info("Downloading %s/%s from Hugging Face, once.", repository, name)
        # Left on, the hub's client reports on this machine's software with each request, and makes requests to do so.
        with mock.patch.object(constants, "HF_HUB_DISABLE_TELEMETRY", True):
            # The download itself would go on trying for minutes.
            hub.get_hf_file_metadata(hub.hf_hub_url(repository, name), timeout=_PATIENCE_SECONDS)
            return Path(hub.hf_hub_download(repository, name))
    # The hub passes on its HTTP library's errors, and changes that library between versions.
    except Exception as error:
        cause = f"it is no file here, and could not be fetched from Hugging Face ({type(error).__name__})"
        raise InputError(repository, cause, "Check the name and the network, or give a local copy.") from error


def locate(source: str) -> Path:
    """The file that `source` names: itself, a run's best weights, a folder's model, or a hub repository's."""
    path = Path(source)
    for candidate in (path, path / "best.safetensors", path / HUB_FILE):
        if candidate.is_file():
            return candidate
    if path.exists() or path.suffix in (".pt", ".safetensors"):
        raise InputError(path, "there are no weights here", "Give a .safetensors or .pt file, or a run folder.")
    return fetch(source)


def read_weights(path: Path) -> dict[str, Tensor]:
    """The tensors of a safetensors file, or of an Ultralytics checkpoint that passes its allow-list."""
    if path.suffix != ".pt":
        try:
            return safetensors.torch.load(path.read_bytes())
        except SafetensorError as error:
            raise InputError(path, f"it is not a whole safetensors file ({error})", "Copy it again.") from error
    from pwd_models.yolo import torch_safe_load

    try:
        checkpoint, _ = torch_safe_load(path.resolve(), safe_only=True)
        return dict((checkpoint.get("ema") or checkpoint["model"]).state_dict())
    except (TypeError, KeyError, AttributeError, RuntimeError) as error:
        cause = "the file is damaged, or holds more than a plain Ultralytics model, which could run code"
        raise InputError(path, cause, "Use safetensors weights.") from error


def write_weights(path: Path, tensors: Mapping[str, Tensor], note: str | None = None) -> None:
    """`note` goes into the file's header."""
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_atomically(path, safetensors.torch.save(plain, None if note is None else {"note": note}))


def read_note(path: Path) -> str:
    try:
        with safetensors.safe_open(path, "pt") as file:
            return str(file.metadata()["note"])
    except (SafetensorError, KeyError, TypeError) as error:
        raise InputError(path, "the file is damaged, or training did not write it", "Train again.") from error


def start_from(network: Network, source: str) -> list[str]:
    """Copy every tensor of `source` that fits into `network`. Returns the names of the parameters now trained."""
    offered = {_bare(name): tensor for name, tensor in read_weights(locate(source)).items()}

    def fitting(module: nn.Module) -> dict[str, Tensor]:
        wanted = module.state_dict()
        found = {name: offered[_bare(name)] for name in wanted if _bare(name) in offered}
        return {name: tensor for name, tensor in found.items() if tensor.shape == wanted[name].shape}

    # An earlier run fits the whole network; published weights fit the backbone.
    module = max(network, network.pretrainable(), key=lambda candidate: len(fitting(candidate)))
    tensors = fitting(module)
    if len(tensors) < len(network.pretrainable().state_dict()) / 2:
        cause = f"only {len(tensors)} of its {len(offered)} tensors fit this network"
        raise InputError(source, cause, "Name the network that they belong to with --model and --backbone.")
    module.load_state_dict(tensors, strict=False)
    log.info("Starting from %s: %d of %d tensors matched.", source, len(tensors), len(module.state_dict()))
    loaded = {id(parameter) for name, parameter in module.named_parameters() if name in tensors}
    return [name for name, parameter in network.named_parameters() if id(parameter) in loaded]


def _bare(name: str) -> str:
    """Each wrapper that a YOLO checkpoint was saved through adds one "model." to its names."""
    return re.sub(r"^(model\.)+", "", name)
