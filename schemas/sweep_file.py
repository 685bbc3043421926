"""From a sweep file to a Sweep that no longer depends on where the file was."""

import glob
import json
import os
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from .. import data
from .dataset import source_named
from .errors import BadInput
from .plain_yaml import read_yaml
from .settings import explain, unknown
from .sweep import ROLES, Sweep

SHIPPED_PROMPTS = Path(data.__file__).parent / "system"


def load_sweep(path: Path) -> Sweep:
    """Read and check a sweep file. Its paths become absolute, and the prompts it keeps in files become text."""
    document, lines = read_yaml(path)
    if not isinstance(document, dict):
        raise BadInput(
            f"{path} needs the keys name, models and benchmarks. `unswayed init` writes an example."
        )
    return sweep_from(document, path, lines)


def sweep_from(
    document: dict[str, Any], path: Path = Path("the sweep"), lines: dict[str, int] | None = None
) -> Sweep:
    """Check what a sweep file holds. With no file, its paths are relative to the working folder."""
    file = _SweepFile(path, lines or {})
    try:
        return Sweep.model_validate(file.resolve(document))
    except ValidationError as error:
        raise BadInput("\n".join(map(file.place, explain(error).splitlines()))) from None


class _SweepFile:
    def __init__(self, path: Path, lines: dict[str, int]) -> None:
        self.path = path
        self.folder = path.absolute().parent
        self.lines = lines

    def place(self, finding: str) -> str:
        """Put the file and line before a `key.path: problem` finding."""
        key = finding.partition(": ")[0] if re.match(r"\S+: ", finding) else ""
        if stray := re.search(r"unknown key '(.*?)'", finding):
            key = f"{key}.{stray[1]}".lstrip(".")
        while key and key not in self.lines:
            key = key[: max(key.rfind("."), key.rfind("["), 0)]
        return (
            f"{self.path}, line {self.lines[key]}: {finding}" if key else f"{self.path}: {finding}"
        )

    def resolve(self, document: dict[str, Any]) -> dict[str, Any]:
        sweep = _without_blanks(self._with_text(document, "system", ""))
        shared = {"system": sweep.pop("system", None)}
        if isinstance(models := sweep.get("models"), list):
            sweep["models"] = [
                self._model(entry, f"models[{i}].", shared) for i, entry in enumerate(models)
            ]
        if isinstance(benchmarks := sweep.get("benchmarks"), list):
            sweep["benchmarks"] = [
                self._benchmark(entry, f"benchmarks[{i}].") for i, entry in enumerate(benchmarks)
            ]
        if isinstance(suites := sweep.get("expectations"), dict):
            sweep["expectations"] = {
                table: self._suite(given, table) for table, given in suites.items()
            }
        return sweep | {
            role: self._model(sweep[role], f"{role}.", {}) for role in ROLES if role in sweep
        }

    def _model(self, entry: Any, where: str, shared: dict[str, Any]) -> Any:
        entry = {"model": entry} if isinstance(entry, str) else entry
        if not isinstance(entry, dict):
            return entry
        model = _without_blanks(shared | self._with_text(entry, "system", where))
        provider, _, weights = str(model.get("model")).partition("/")
        if provider == "python":
            return self._function(model, weights)
        if provider == "transformers" and weights and self._absolute(weights).is_dir():
            # The label stays as written, so that tables do not depend on where the folder is.
            return (
                {"name": model["model"]}
                | model
                | {"model": f"transformers/{self._absolute(weights)}"}
            )
        return model

    def _function(self, model: dict[str, Any], target: str) -> dict[str, Any]:
        """Return a function's entry with absolute paths. Its label stays as written."""
        place = target.rpartition(":")[0]
        absolute = str(self._absolute(target))
        is_bare_module = not place.endswith(".py") and Path(place).name == place
        if is_bare_module:
            # The `/./` records that no folder was written, so an installed module may serve too.
            absolute = f"{self._absolute('.')}/./{target}"
        resolved = {"name": model["model"]} | model | {"model": f"python/{absolute}"}

        python = model.get("python")
        if isinstance(python, str) and ("/" in python or os.sep in python):
            resolved["python"] = str(self._absolute(python))
        return resolved

    def _benchmark(self, entry: Any, where: str) -> Any:
        if not isinstance(entry, dict):
            return entry
        benchmark = _without_blanks(self._with_text(entry, "rubric", where))
        dataset = benchmark.get("dataset")
        dataset = {"source": dataset} if isinstance(dataset, str) else dataset
        if (
            isinstance(dataset, dict)
            and isinstance(source := dataset.get("source"), str)
            and source
        ):
            benchmark["dataset"] = _without_blanks(dataset) | {"source": self._source(source)}
        return benchmark

    def _suite(self, given: Any, table: str) -> Any:
        try:
            suite = json.loads(self._text(given)) if isinstance(given, str) else given
        except ValueError as error:
            cause = (
                f"{given} is not JSON: {error}."
                if isinstance(error, json.JSONDecodeError)
                else error
            )
            raise BadInput(self.place(f"expectations.{table}: {cause}")) from None
        return {"expectations": suite} if isinstance(suite, list) else suite

    def _source(self, source: str) -> str:
        if "://" in source:
            return source
        # A user's own file or folder wins over a name, so that a new name changes no sweep. These four always won.
        is_reserved = source in ("starter", "generated", "feverous", "livebench")
        if (name := source_named(source)) and (is_reserved or not self._absolute(source).exists()):
            return name
        is_pattern = bool(re.search(r"[*?[]", source)) and not self._absolute(source).exists()
        return str(self._absolute(source, pattern=is_pattern))

    def _with_text(self, block: dict[str, Any], key: str, where: str) -> dict[str, Any]:
        """The block with `<key>_file` replaced by `<key>`, which holds that file's text."""
        block = dict(block)
        if (name := block.pop(f"{key}_file", None)) is None:
            return block
        try:
            if block.get(key) is not None:
                raise ValueError(f"give {key} or {key}_file, not both.")
            return block | {key: self._text(str(name))}
        except ValueError as error:
            raise BadInput(self.place(f"{where}{key}_file: {error}")) from None

    def _text(self, name: str) -> str:
        file = self._absolute(name)
        if name.startswith("unswayed:"):
            shipped = {prompt.stem: prompt for prompt in SHIPPED_PROMPTS.glob("*.txt")}
            if (name := name.removeprefix("unswayed:")) not in shipped:
                raise ValueError(unknown("shipped prompt", name, sorted(shipped)))
            file = shipped[name]
        try:
            text = file.read_text(encoding="utf-8-sig").strip()
        except OSError as error:
            raise ValueError(
                f"{file}: {error.strerror}. Paths are relative to the sweep file."
            ) from None
        except UnicodeDecodeError:
            raise ValueError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
        if not text:
            raise ValueError(f"{file} is empty.")
        return text

    def _absolute(self, name: str, *, pattern: bool = False) -> Path:
        # Brackets in the name of the sweep's own folder are no part of a pattern.
        folder = Path(glob.escape(str(self.folder))) if pattern else self.folder
        # Path.expanduser raises on a name such as ~draft.csv.
        return Path(os.path.normpath(folder / os.path.expanduser(name)))  # noqa: PTH111


def _without_blanks(block: dict[str, Any]) -> dict[str, Any]:
    """A key with nothing after it keeps its default."""
    return {key: value for key, value in block.items() if value is not None}
