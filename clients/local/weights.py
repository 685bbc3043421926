"""Which files hold a local model's weights, and which revision they are. It needs no PyTorch."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from ...schemas import BadInput, Model

PREFIX = "transformers/"
# As in gpt2, or HuggingFaceTB/SmolLM2-135M-Instruct.
HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
WEIGHT_FORMATS = (
    re.compile(r"model(-\d+-of-\d+)?\.safetensors"),
    re.compile(r"pytorch_model(-\d+-of-\d+)?\.bin"),
)
"""The names of weight files, such as model-00001-of-00002.safetensors, best format first."""

HASHED_SUFFIXES = {".json", ".safetensors", ".bin", ".model", ".txt", ".jinja", ".tiktoken"}
HASHED_BLOCK_BYTES = 2**16
HASHED_BLOCKS_PER_FILE = 512


def weight_files(names: Iterable[str]) -> list[str]:
    """Return the files that transformers would load, of a repository with several formats."""
    names = sorted(names)
    for pattern in WEIGHT_FORMATS:
        files = [name for name in names if pattern.fullmatch(name)]
        if files:
            return files
    return []


def revision_of(model: Model) -> str:
    """Return the hash of a model's folder, or else its commit on the hub. Raises BadInput."""
    name = model.model.removeprefix(PREFIX)
    folder = Path(name).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise BadInput(
                f"{model.name}: {folder} has no config.json. "
                "Name the folder that save_pretrained wrote."
            )
        return _content_hash(folder)
    if not HUB_ID.fullmatch(name):
        raise BadInput(
            f"{model.name}: there is no folder {folder}. Write transformers/<hub id or folder>."
        )
    # The commit that is already downloaded comes first, so that a rerun needs no network.
    return _downloaded_commit(name) or _latest_commit(model, name)


def _downloaded_commit(hub_id: str) -> str | None:
    """Return the commit of a model that the hub's local cache holds, if it holds one."""
    from huggingface_hub import constants  # slow to import, and only local models need it

    reference = Path(constants.HF_HUB_CACHE, f"models--{hub_id.replace('/', '--')}", "refs", "main")
    if not reference.is_file():
        return None
    return reference.read_text().strip()


def _latest_commit(model: Model, hub_id: str) -> str:
    """Ask the hub for a model's latest commit. Raises BadInput."""
    from huggingface_hub import hf_hub_download  # slow to import, and seldom needed

    try:
        # Fetching one small file also records the commit in the cache, for the next command.
        return Path(hf_hub_download(hub_id, "config.json")).parent.name
    except Exception as error:
        why = str(error).strip().partition("\n")[0]
        raise BadInput(
            f"{model.name}: '{hub_id}' is not a folder, and the Hugging Face hub did not supply it "
            f"({why}). Check the name and the network; a gated model also needs HF_TOKEN."
        ) from None


def _content_hash(folder: Path) -> str:
    """Return a hash of the model's files in a folder.

    Every command asks for it, so a file of over 32 MB is only sampled, at even steps. That is
    enough, since training changes weights throughout a tensor.
    """
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix not in HASHED_SUFFIXES or not path.is_file():
            continue
        size = path.stat().st_size
        digest.update(f"{path.name}\0{size}\0".encode())
        step = max(HASHED_BLOCK_BYTES, size // HASHED_BLOCKS_PER_FILE)
        with path.open("rb") as file:
            for offset in range(0, size, step):
                file.seek(offset)
                digest.update(file.read(HASHED_BLOCK_BYTES))
    return digest.hexdigest()
