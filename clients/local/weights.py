"""What can be known about a local model without PyTorch: its settings and its revision."""

import hashlib
import re
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ...schemas import BadInput, Model, NotReady, Sent

PREFIX = "transformers/"
MODEL_FILES = {".json", ".safetensors", ".bin", ".model", ".txt", ".jinja", ".tiktoken"}
PIECE = 2**16
PIECES = 512


class Sampling(BaseModel):
    """Every parameter that a local model takes."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    max_tokens: int = 512
    temperature: float = Field(default=1.0, ge=0)
    top_p: float = Field(default=1.0, gt=0, le=1)
    top_k: int = Field(default=0, ge=0)
    min_p: float = Field(default=0.0, ge=0, le=1)
    repetition_penalty: float = Field(default=1.0, gt=0)
    seed: int | None = None
    stop: str | list[str] = []
    chat_template_kwargs: dict[str, Any] = {}

    @property
    def stops(self) -> list[str]:
        return [self.stop] if isinstance(self.stop, str) else self.stop


def sent_params(model: Model) -> dict[str, Any]:
    given = {
        "temperature": 0,
        **model.params,
        "max_tokens": model.max_tokens or Sampling().max_tokens,
    }
    return {
        name: value
        for name, value in given.items()
        if value is not None and name != "max_completion_tokens"
    }


def preflight(model: Model) -> Sent:
    if not (find_spec("torch") and find_spec("transformers")):
        raise NotReady(
            f"{model.name}: running a model on this machine needs the extra `local`. Install it with "
            '`pip install ".[local]"` in the checkout, or pass --model to use a hosted model, such as '
            "--model openai/gpt-5.4-mini."
        )
    if model.mode != "live":
        raise BadInput(
            f"{model.name}: mode {model.mode} is for hosted models. Remove it: local calls are batched anyway."
        )
    params = sent_params(model)
    try:
        Sampling.model_validate(params)
    except ValidationError as error:
        first = error.errors()[0]
        known = f"it takes only {', '.join(Sampling.model_fields)}"
        why = known if first["type"] == "extra_forbidden" else first["msg"].lower()
        raise BadInput(
            f"{model.name}: a local model refuses {first['loc'][0]} ({why}). Change or remove it."
        ) from None
    return Sent(params=params)


def weight_files(names: Iterable[str]) -> list[str]:
    """Those that transformers would load. A repository may hold the same weights in several formats."""
    names = sorted(names)
    forms = (r"model(-\d+-of-\d+)?\.safetensors", r"pytorch_model(-\d+-of-\d+)?\.bin")
    return next(
        filter(None, ([name for name in names if re.fullmatch(form, name)] for form in forms)), []
    )


def revision_of(model: Model) -> str:
    """A folder's content hash, or the hub commit: the one already downloaded, so that reruns need no network."""
    name = model.model.removeprefix(PREFIX)
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise BadInput(
                f"{model.name}: {folder} has no config.json. Name the folder that save_pretrained wrote."
            )
        return _content_hash(folder)
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise BadInput(
            f"{model.name}: there is no folder {folder}. Write transformers/<hub id or folder>."
        )

    from huggingface_hub import constants

    downloaded = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}", "refs", "main")
    if downloaded.is_file() and (commit := downloaded.read_text().strip()):
        return commit

    from huggingface_hub import hf_hub_download

    try:
        # Fetching one small file also records the commit in the hub's cache, where the next command finds it.
        return Path(hf_hub_download(name, "config.json")).parent.name
    except Exception as error:
        why = str(error).strip().partition("\n")[0]
        raise BadInput(
            f"{model.name}: '{name}' is not a folder, and the Hugging Face hub did not supply it ({why}). Check the "
            "name and the network; a gated model also needs HF_TOKEN."
        ) from None


def _content_hash(folder: Path) -> str:
    """Files over 32 MB are sampled, since every command asks: training changes weights throughout a tensor."""
    digest = hashlib.sha256()
    for path in sorted(
        path for path in folder.iterdir() if path.suffix in MODEL_FILES and path.is_file()
    ):
        size = path.stat().st_size
        digest.update(f"{path.name}\0{size}\0".encode())
        with path.open("rb") as file:
            for offset in range(0, size, max(PIECE, size // PIECES)):
                file.seek(offset)
                digest.update(file.read(PIECE))
    return digest.hexdigest()
