"""Loads local weights onto the best device at hand."""

import logging
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import try_to_load_from_cache

from . import cpu, memory
from .download import download
from .weights import weight_files


def load_model(weights: str, revision: str | None) -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    is_cpu = device.type == "cpu"

    def load(source: str, **where: Any) -> tuple[Any, Any]:
        tokenizer: Any = transformers.AutoTokenizer.from_pretrained(
            source, trust_remote_code=False, **where
        )
        if not tokenizer.chat_template:
            raise ValueError("it has no chat template; use an instruction-tuned model")
        # A repository's config may name an attention kernel, which would be fetched and run. None takes the default.
        own_code_only = {"trust_remote_code": False, "attn_implementation": None}
        dtype = torch.bfloat16 if is_cpu and cpu.has_bfloat16() else "auto"
        model: Any = transformers.AutoModelForCausalLM.from_pretrained(
            source, dtype=dtype, **own_code_only, **where
        )
        if is_cpu:
            cpu.lay_out(model)
        return tokenizer, model.to(device).eval()

    if is_cpu:
        cpu.fit_threads()
        memory.require_memory(weights, size_on_disk(weights, revision))
    if (folder := Path(weights).expanduser()).is_dir():
        return load(str(folder))
    try:
        return load(weights, revision=revision, local_files_only=True)
    except (OSError, ValueError):
        download(weights, revision, is_for_cpu=is_cpu)
        return load(weights, revision=revision)


def size_on_disk(weights: str, revision: str | None) -> int:
    """Of as much as has been downloaded."""
    folder = Path(weights).expanduser()
    if not folder.is_dir():
        config = try_to_load_from_cache(weights, "config.json", revision=revision)
        if not isinstance(config, str):
            return 0
        folder = Path(config).parent
    return sum(
        (folder / name).stat().st_size
        for name in weight_files(path.name for path in folder.iterdir())
    )


def tokens_that_fit(model: Any, size: int) -> int:
    """How many tokens' keys and values the unfinished replies may hold. `size` is that of the weights."""
    if model.device.type == "cuda":
        spare = torch.cuda.mem_get_info(model.device)[0]
    else:
        spare = memory.installed() - size - memory.BESIDES
    config = model.config.get_text_config()
    heads = getattr(config, "num_attention_heads", 1)
    width = getattr(config, "head_dim", None) or config.hidden_size // heads
    stored_heads = getattr(config, "num_key_value_heads", None) or heads
    # The rest is for the buffers' slack, and for the finished replies that a next turn may build on.
    return (
        spare // 3 // (2 * config.num_hidden_layers * stored_heads * width * model.dtype.itemsize)
    )
