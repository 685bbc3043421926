"""YAML read as its writer meant it.

YAML guesses types from spelling, so that `No` is a boolean and `025` is 21. Here a value stays text, and the setting
that receives it decides its type. Only a model's `params`, whose types we cannot know, are typed by their spelling.
"""

import re
from pathlib import Path
from typing import Any
from unicodedata import normalize

import yaml

from .errors import BadInput
from .sweep import ROLES

MOST_VALUES = 100_000
MOST_BYTES = 2 * 10**6
QUOTE_IT = "Check the indentation, and put quotes around text that holds ': ' or starts with one of { [ * & ! % @."


def read_yaml(path: Path) -> tuple[Any, dict[str, int]]:
    """The document, and the line of each key path such as `models[0].price`."""
    try:
        if path.stat().st_size > MOST_BYTES:
            raise BadInput(
                f"{path} is over the limit of {MOST_BYTES:,} bytes. Is it a dataset, not a sweep file?"
            )
        root = yaml.compose(path.read_bytes(), yaml.SafeLoader)
        reader = _Reader(path)
        return (None if root is None else reader.read(root, "")), reader.lines
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. `unswayed init` writes a sweep file.") from None
    except yaml.MarkedYAMLError as error:
        raise BadInput(_syntax_problem(path, error)) from None
    except yaml.YAMLError:
        raise BadInput(
            f"{path} is not UTF-8 text, or holds a control character. Save it as UTF-8."
        ) from None
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply, or an anchor refers to itself.") from None


def _syntax_problem(path: Path, error: yaml.MarkedYAMLError) -> str:
    # PyYAML's own message quotes the line, which may hold a secret.
    problem = error.problem or "not YAML"
    marks = [mark.line + 1 for mark in (error.context_mark, error.problem_mark) if mark]
    if "'\\t'" in problem:
        return f"{path}, line {marks[-1]}: YAML does not allow a tab here. Use spaces."
    if pasted := re.search(
        r"(^[ -]*|^[ -]*\w+:)\xa0", path.read_text("utf-8", "replace"), re.MULTILINE
    ):
        line = pasted.string.count("\n", 0, pasted.end()) + 1
        return f"{path}, line {line}: a no-break space, as pasted from a web page, is not a space to YAML. Retype it."
    if "escape" in problem:
        return f"{path}, line {marks[-1]}: a backslash in double quotes starts an escape. Use single quotes."
    context = f" ({error.context}, from line {marks[0]})" if len(marks) > 1 else ""
    return f"{path}, line {marks[-1]}: {problem}{context}. {QUOTE_IT}"


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[str, int] = {}
        self.values = 0

    def read(self, node: yaml.Node, where: str) -> Any:
        self.lines.setdefault(where, node.start_mark.line + 1)
        self.values += 1
        if self.values > MOST_VALUES:
            raise BadInput(
                f"{self.path} is over the limit of {MOST_VALUES:,} values, counting each use of an anchor. "
                "Is it a dataset, not a sweep file?"
            )
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, where)
        if isinstance(node, yaml.SequenceNode):
            return [self.read(child, f"{where}[{index}]") for index, child in enumerate(node.value)]
        if node.tag.endswith(":null"):
            return None
        in_params = re.match(
            rf"(models(\[\d+\])?|{'|'.join(ROLES)})\.params\.(?!stop(_sequences)?\b)", where
        )
        if in_params and isinstance(node, yaml.ScalarNode) and not node.style:
            return _typed(node)
        # JSON, which is YAML too, escapes an emoji as two halves, and PyYAML does not join them.
        return normalize(
            "NFC", node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        )

    def _mapping(self, node: yaml.MappingNode, where: str) -> dict[str, Any]:
        merged, own = {}, {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise BadInput(
                    f"{self.path}, line {line}: put quotes around text that starts with {{{{."
                )
            if key.tag.endswith(":merge"):
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(other, yaml.MappingNode):
                        raise BadInput(
                            f"{self.path}, line {line}: << must refer to a block of keys."
                        )
                    merged = self.read(other, where) | merged
                continue
            inner = f"{where}.{key.value}".lstrip(".")
            if key.value in own:
                raise BadInput(
                    f"{self.path}, line {line}: {inner} is also set on line {self.lines[inner]}. Keep one."
                )
            self.lines[inner] = line
            own[key.value] = self.read(value, inner)
        return merged | own


def _typed(node: yaml.ScalarNode) -> bool | int | float | str:
    if node.tag.endswith(":bool"):
        return node.value.lower() in ("true", "yes", "on")
    if re.fullmatch(r"[-+]?\d{1,30}(_\d{3})*", node.value):
        return int(node.value)
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", node.value):
        return float(node.value)
    return node.value
