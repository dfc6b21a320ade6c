"""Descriptions as vectors from a frozen BERT (SCPA-Net, Eq. 7), each distinct text once, cached in the dataset."""

import contextlib
import hashlib
import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from pickle import UnpicklingError

import torch
from safetensors import SafetensorError
from torch import Tensor

from pwd_data.errors import InputError
from pwd_data.progress import track
from pwd_models.weights import HUB_FILE, fetch, read_weights, write_weights

log = logging.getLogger(__name__)

PROMPT = "An aerial view of a pine forest with discoloured, wilting tree crowns."
_HUB_FILES = (HUB_FILE, "config.json", "tokenizer.json", "tokenizer_config.json")
_SAFELY = {"trust_remote_code": False, "local_files_only": True}
_BATCH = 32


def sentence_vectors(texts: Iterable[str | None], encoder: str, dataset: Path) -> dict[str, Tensor]:
    """The vector of each text and of the prompt. `encoder` is a folder or a Hugging Face name."""
    folder = Path(encoder)
    # A folder's files can be replaced under the same name.
    files = sorted((path.name, path.stat().st_mtime_ns) for path in folder.glob("*")) if folder.is_dir() else []
    cache = dataset / "cache" / f"text-{hashlib.sha256(repr((encoder, files)).encode()).hexdigest()[:16]}.safetensors"
    vectors = read_weights(cache) if cache.is_file() else {}
    missing = sorted({PROMPT, *filter(None, texts)} - vectors.keys(), key=lambda text: (len(text), text))
    if missing:
        vectors |= zip(missing, _encode(missing, encoder), strict=True)
        with contextlib.suppress(OSError):  # A read-only dataset can still be trained on.
            write_weights(cache, vectors)
    return vectors


def mean_vector(texts: Iterable[str | None], vectors: Mapping[str, Tensor]) -> Tensor:
    """An image's text vector: the mean over its crowns, or zeros if it has none."""
    described = [vectors[text] for text in texts if text]
    return torch.stack(described).mean(0) if described else torch.zeros_like(vectors[PROMPT])


@torch.no_grad()
def _encode(texts: list[str], encoder: str) -> list[Tensor]:
    folder = Path(encoder)
    if not folder.is_dir():
        folder = [fetch(encoder, name) for name in _HUB_FILES][0].parent  # noqa: RUF015 (every file is needed)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    remedy = "Give a folder saved by Transformers, with a BERT's config, weights and vocabulary."
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **_SAFELY)
        model = transformers.AutoModel.from_pretrained(folder, **_SAFELY).float().eval()
    except UnpicklingError as error:  # Transformers reads weights that are no safetensors through torch's allow-list.
        raise InputError(encoder, "the text encoder cannot be loaded: its weights could run code", remedy) from error
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(encoder, f"the text encoder cannot be loaded ({error})", remedy) from error
    if len(tokenizer) <= len(tokenizer.all_special_tokens):  # Transformers makes an empty one without a word.
        raise InputError(encoder, "the text encoder has no vocabulary", remedy)
    log.info("Encoding %d distinct descriptions with %s.", len(texts), encoder)
    vectors: list[Tensor] = []
    starts = range(0, len(texts), _BATCH)
    for start in track(starts, "Encoding text", len(starts)):
        tokens = tokenizer(
            texts[start : start + _BATCH], padding=True, truncation=True, max_length=128, return_tensors="pt"
        )
        mask = tokens["attention_mask"][..., None]
        vectors += [row.clone() for row in (model(**tokens).last_hidden_state * mask).sum(1) / mask.sum(1)]
    return vectors
