"""Loads local weights onto the best device at hand, and works out how much room they leave."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from huggingface_hub import try_to_load_from_cache

from . import cpu, limits
from .download import download
from .weights import weight_files


class LoadedModel(NamedTuple):
    tokenizer: Any
    model: Any


def load_model(weights: str, revision: str | None) -> LoadedModel:
    """Load a model from its folder, or else from the hub's cache, downloading it if need be."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)

    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    is_cpu = device.type == "cpu"
    if is_cpu:
        cpu.fit_threads()
        limits.require_memory(weights, size_on_disk(weights, revision))

    folder = Path(weights).expanduser()
    if folder.is_dir():
        return _load(str(folder), device)
    try:
        return _load(weights, device, revision=revision, local_files_only=True)
    except (OSError, ValueError):
        download(weights, revision, is_for_cpu=is_cpu)
        return _load(weights, device, revision=revision)


def _load(source: str, device: torch.device, **hub_options: Any) -> LoadedModel:
    """Load a tokenizer and a model onto a device, without running any of the repository's code."""
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
        source, trust_remote_code=False, **hub_options
    )
    if not tokenizer.chat_template:
        raise ValueError("it has no chat template; use an instruction-tuned model")

    is_cpu = device.type == "cpu"
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(
        source,
        dtype=torch.bfloat16 if is_cpu and cpu.has_bfloat16() else "auto",
        trust_remote_code=False,
        # A repository's config may name an attention kernel, which would be fetched and run. None
        # takes the default.
        attn_implementation=None,
        **hub_options,
    )
    if is_cpu:
        cpu.lay_out(model)
    return LoadedModel(tokenizer=tokenizer, model=model.to(device).eval())


def size_on_disk(weights: str, revision: str | None) -> int:
    """Return the bytes in a model's weight files, counting only those that are downloaded."""
    folder = Path(weights).expanduser()
    if not folder.is_dir():
        config = try_to_load_from_cache(weights, "config.json", revision=revision)
        if not isinstance(config, str):
            return 0
        folder = Path(config).parent
    files = weight_files(path.name for path in folder.iterdir())
    return sum((folder / name).stat().st_size for name in files)


def tokens_that_fit(model: Any, weight_bytes: int) -> int:
    """Return how many tokens the attention cache may hold, in a third of the spare memory."""
    if model.device.type == "cuda":
        spare_bytes, _ = torch.cuda.mem_get_info(model.device)
    else:
        spare_bytes = limits.total_memory() - weight_bytes - limits.OVERHEAD_BYTES

    config = model.config.get_text_config()
    heads = getattr(config, "num_attention_heads", 1)
    head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
    cached_heads = getattr(config, "num_key_value_heads", None) or heads
    # Each layer holds a key and a value for each head.
    bytes_per_token = 2 * config.num_hidden_layers * cached_heads * head_size * model.dtype.itemsize
    # The other two thirds are for the buffers' slack, and for the finished replies that a next turn
    # may build on.
    return spare_bytes // 3 // bytes_per_token
