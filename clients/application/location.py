"""Finds the code that an entry such as `python/shop.app:answer` names, without importing it."""

import os
import re
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ...schemas import BadInput, Model

FUNCTION_PREFIX = "python/"
PROJECT_MARKS = (".git", "pyproject.toml", "setup.py")
# As in `from ..core import rules`. The dots say how deep in its package the file must lie.
RELATIVE_IMPORT = re.compile(r"^[ \t]*from[ \t]+(\.+)[\w.]*[ \t]+import\b", re.MULTILINE)


@dataclass(frozen=True, kw_only=True)
class Location:
    """Where a user's function is, and the folders that its process needs in order to import it."""

    module: str
    function: str
    file: Path | None = None
    """None for a module that is left to the interpreter to find."""
    root: Path | None = None
    """The folder that holds the module's outermost package, or the module itself."""
    checkout: Path | None = None
    """The folder of the whole application, whose modules must not come from elsewhere."""
    search_first: list[Path] = field(default_factory=list)
    """Folders to import from, ahead of what the interpreter has installed."""
    search_last: list[Path] = field(default_factory=list)


def interpreter_of(model: Model) -> str:
    """Return the Python that runs the function.

    Links are not followed: a virtual environment's Python is a link to one that lacks its packages.
    """
    if model.python is None:
        return sys.executable
    interpreter = shutil.which(model.python)
    if interpreter is None:
        raise BadInput(
            f"{model.name}: its `python`, {model.python}, is missing or is not a program. Give a "
            "path relative to the sweep file, such as .venv/bin/python, or a name on PATH."
        )
    return interpreter


def locate(model: Model) -> Location:
    """Return where the entry's function is. Raises BadInput."""
    place, _, function = model.model.removeprefix(FUNCTION_PREFIX).rpartition(":")
    folder, name = os.path.split(place)
    is_file = name.endswith(".py")
    if not _is_dotted_name(function) or not (is_file or _is_dotted_name(name)):
        raise BadInput(
            f"{model.name}: name a file or a module, and a function in it, as in "
            "python/app.py:answer or python/shop.app:answer."
        )
    try:
        if is_file:
            return _locate_file(Path(place).absolute(), function)
        return _locate_module(folder, name, function)
    except OSError as error:
        raise BadInput(
            f"{model.name}: {error.filename}: {error.strerror}. "
            "Paths are relative to the sweep file."
        ) from None
    except LookupError as error:
        raise BadInput(f"{model.name}: {error}. Paths are relative to the sweep file.") from None


def _is_dotted_name(name: str) -> bool:
    return all(part.isidentifier() for part in name.split("."))


def _locate_module(folder: str, module: str, function: str) -> Location:
    """Locate a module in a folder or its src/. Raises LookupError if it should be there and is not.

    If no folder was named, a module that is not there is left for the interpreter to find.
    """
    checkout = Path(folder).absolute()
    roots = [checkout, checkout / "src"]
    for root in roots:
        path = root.joinpath(*module.split("."))
        for file in (path / "__init__.py", path.with_suffix(".py")):
            if file.is_file():
                return Location(
                    module=module,
                    function=function,
                    file=file,
                    root=root,
                    checkout=checkout,
                    search_first=_existing([root, *roots]),
                )

    # A sweep file puts its own folder and `/.` before a module that was written without a folder.
    names_a_folder = folder != "" and not folder.endswith("/.")
    package = module.partition(".")[0]
    has_the_package = any((root / package / "__init__.py").is_file() for root in roots)
    if names_a_folder or has_the_package:
        raise LookupError(f"there is no module {module} in {checkout} or in its src folder")
    return Location(module=module, function=function, search_last=_existing(roots))


def _locate_file(file: Path, function: str) -> Location:
    """Find the package that a file belongs to, if any, and the folders that it may import from."""
    source = file.read_text(encoding="utf-8-sig", errors="replace")
    depth = max((len(dots) for dots in RELATIVE_IMPORT.findall(source)), default=0)
    root = _folder_above_packages(file, depth)
    packages = list(file.parent.relative_to(root).parts)
    module = ".".join([*packages, file.stem]).removesuffix(".__init__")

    checkout = _project_of(file) or root
    search_first = [root, root / "src", checkout, checkout / "src"]
    if not _is_in_another_repository(checkout):
        search_first.append(Path.cwd())
    search_last = []
    if depth > 0 or (packages and _imports(source, packages[0])):
        # Within a package, a neighbour called openai.py does not hide the library.
        search_last.append(file.parent)
    else:
        search_first.insert(0, file.parent)
    return Location(
        module=module,
        function=function,
        file=file,
        root=root,
        checkout=checkout,
        search_first=_existing(search_first),
        search_last=search_last,
    )


def _folder_above_packages(file: Path, depth: int) -> Path:
    """Return the folder that holds the file's outermost package.

    The `depth` nearest folders count as packages even if they have no __init__.py.
    """
    root = file.parent
    for level, folder in enumerate(file.parents):
        is_package = folder.name.isidentifier() and (folder / "__init__.py").is_file()
        if level >= depth and not is_package:
            break
        root = folder.parent
    return root


def _imports(source: str, package: str) -> bool:
    """Return whether the source code has a line that imports this package, or from it."""
    statement = rf"^[ \t]*(from|import)[ \t]+{re.escape(package)}\b"
    return re.search(statement, source, re.MULTILINE) is not None


def _project_of(file: Path) -> Path | None:
    """Return the nearest folder above the file that is the top of a project, if there is one."""
    for folder in file.parents:
        if any((folder / mark).exists() for mark in PROJECT_MARKS):
            return folder
    return None


def _is_in_another_repository(checkout: Path) -> bool:
    """Return whether the checkout is a Git repository, and the working folder lies outside it."""
    return (checkout / ".git").exists() and not Path.cwd().is_relative_to(checkout.resolve())


def _existing(folders: list[Path]) -> list[Path]:
    """Return the folders that exist, in order and without repeats."""
    return [folder for folder in dict.fromkeys(folders) if folder.is_dir()]
