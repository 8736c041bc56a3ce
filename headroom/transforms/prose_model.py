"""Weighs sentences with a Hugging Face token-classification model. Only `download` uses the network."""

import functools
import logging
import threading
from pathlib import Path
from typing import Any

logger = logging.getLogger(__name__)

RECOMMENDED = "microsoft/llmlingua-2-bert-base-multilingual-cased-meetingbank"
INSTALL = "run `pip install '.[ml]'` or `pipx install --force '.[ml]'` in Headroom's source folder"

_FILES = ["*.json", "*.txt", "*.model", "*.safetensors"]  # no pickled weights, and no code
_MOST_CHARS = 30_000  # a longer text would hold up its request for many seconds
_BATCH = 16
_MOST_TOKENS = 256
_running = threading.Lock()  # a tokenizer cannot be shared between threads


def download(name: str) -> str:
    """Fetches a model into Hugging Face's cache, checks that it loads, and returns its folder."""
    import torch  # noqa: F401  # fail before the download, not after it
    from huggingface_hub import snapshot_download

    folder: str = snapshot_download(name, allow_patterns=_FILES)
    _load(name)
    return folder


def weigh(name: str, sentences: list[str]) -> list[float] | None:
    """For each sentence, how likely its tokens are to have a label other than the first. None without a model."""
    if not name or sum(map(len, sentences)) > _MOST_CHARS:
        return None
    with _running:
        loaded = _load_or_explain(name)
        if not loaded:
            return None
        tokenizer, model = loaded
        by_length = sorted(dict.fromkeys(sentences), key=len)  # a batch is padded to its longest sentence
        weights: dict[str, float] = {}
        for start in range(0, len(by_length), _BATCH):
            group = by_length[start : start + _BATCH]
            texts = [sentence.encode(errors="replace").decode() for sentence in group]
            batch = tokenizer(texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt")
            kept = 1 - model(**batch).logits.softmax(-1)[..., 0]
            mask = batch["attention_mask"]
            weights.update(zip(group, ((kept * mask).sum(1) / mask.sum(1)).tolist(), strict=True))
        return [weights[sentence] for sentence in sentences]


@functools.cache
def _load_or_explain(name: str) -> tuple[Any, Any] | None:
    try:
        return _load(name)
    except ImportError:
        logger.warning("prose_model needs the ml extra, so BM25 ranks prose: %s, and restart", INSTALL)
    except (OSError, ValueError) as error:
        problem = "is not downloaded" if isinstance(error, FileNotFoundError) else f"does not load ({summary(error)})"
        fix = f"run `headroom download-model {name}`, and restart"
        logger.warning("prose_model %s %s, so BM25 ranks prose: %s", name, problem, fix)
    return None


def summary(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _load(name: str) -> tuple[Any, Any]:
    import torch  # noqa: F401  # transformers imports without it, and fails later
    from huggingface_hub import snapshot_download
    from transformers import AutoModelForTokenClassification, AutoTokenizer, utils

    utils.logging.disable_progress_bar()  # it would draw over the proxy's log

    # Given a folder, transformers has no name to look up online.
    folder = name if Path(name).is_dir() else snapshot_download(name, allow_patterns=_FILES, local_files_only=True)
    options = {"local_files_only": True, "trust_remote_code": False}
    model, report = AutoModelForTokenClassification.from_pretrained(
        folder, use_safetensors=True, output_loading_info=True, **options
    )
    if report["missing_keys"]:  # they would be filled with random weights
        raise ValueError("it is not a token-classification model")
    return AutoTokenizer.from_pretrained(folder, **options), model.eval().requires_grad_(False)
