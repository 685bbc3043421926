"""Imports a user's module from its own checkout, and from no other copy of the application.

This is part of worker.py's process, so it uses only the standard library of Python 3.9.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any


def import_application(location: dict[str, Any]) -> ModuleType:
    """Import the module of a `Location`, which has come as JSON."""
    sys.path[:0] = location["search_first"]
    sys.path.extend(location["search_last"])
    name = location["module"]
    if location["file"] is None:
        return importlib.import_module(name)

    file = Path(location["file"])
    root = Path(location["root"])
    if file.parent == root:
        module = _execute(name, file)
    else:
        sys.meta_path.insert(0, OwnPackageFinder(_own_package(file, root), root))
        module = _import_from_package(name, file)
    _refuse_other_checkouts(Path(location["checkout"]).resolve())
    return module


class OwnPackageFinder:
    """Finds the application's package in its checkout alone, whatever else is installed."""

    def __init__(self, package: str, root: Path) -> None:
        self._package = package
        self._root = root

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """Find a module of the package in the checkout, and leave any other to the next finder."""
        if name != self._package and not name.startswith(self._package + "."):
            return None
        own_path = self._root.joinpath(*name.split("."))
        if name == self._package:
            spec = PathFinder.find_spec(name, [str(own_path.parent)])
            if spec is not None:
                # A package with no __init__.py would otherwise merge with its namesakes.
                spec.submodule_search_locations = [str(own_path)]
            return spec
        spec = PathFinder.find_spec(name, path)
        if spec is None and self._is_found_elsewhere(name, path):
            raise ModuleNotFoundError(f"No module named {name!r} in {self._root}", name=name)
        return spec

    def _is_found_elsewhere(self, name: str, path: Sequence[str] | None) -> bool:
        """Return whether another finder, such as `pip install -e`'s, has a file for the module."""
        for finder in sys.meta_path:
            if finder is not self and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, path)
                if spec is not None and spec.has_location:
                    return True
        return False


def _own_package(file: Path, root: Path) -> str:
    """Return the outermost package that is the application's alone.

    That of acme/bot/app.py is acme.bot if acme has no __init__.py: other libraries may share acme.
    """
    names = file.parent.relative_to(root).parts
    for count in range(1, len(names) + 1):
        if root.joinpath(*names[:count], "__init__.py").is_file():
            return ".".join(names[:count])
    return names[0]


def _import_from_package(name: str, file: Path) -> ModuleType:
    """Import a module's packages, and then the module. Raises if another file has its name."""
    parent_name, _, own_name = name.rpartition(".")
    parent = None
    if parent_name:
        parent = importlib.import_module(parent_name)

    if name in sys.modules:  # its package has imported it
        module = sys.modules[name]
        origin = getattr(module, "__file__", None)
    else:
        module = None
        origin = getattr(importlib.util.find_spec(name), "origin", None)
    if origin is None or Path(origin).resolve() != file.resolve():
        raise ImportError(f"another package of the same name hides {file}")

    if module is None:
        module = _execute(name, file)
        if parent is not None:
            setattr(parent, own_name, module)
    return module


def _execute(name: str, file: Path) -> ModuleType:
    """Run a file as `python FILE` would, but under its own name, so its main block is skipped.

    An `import` would hold a lock on the module, and a process pool that the module uses while it
    loads would wait for that lock for ever.
    """
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    exec(compile(file.read_bytes(), str(file), "exec", dont_inherit=True), vars(module))
    return module


def _refuse_other_checkouts(checkout: Path) -> None:
    """Raise if a module came from elsewhere although this checkout has its own copy.

    That happens where libs/rules is installed from one checkout, and another checkout is run.
    """
    own_places = [checkout, Path(sys.base_prefix).resolve()]
    for name, module in list(sys.modules.items()):
        if "." in name or name.startswith("__") or type(module) is not ModuleType:
            continue
        origin = vars(module).get("__file__")
        if not isinstance(origin, str):
            continue
        file = Path(origin).resolve()
        is_library = "site-packages" in file.parts or "dist-packages" in file.parts
        if is_library or any(file.is_relative_to(place) for place in own_places):
            continue
        for folder in file.parents:
            tail = file.relative_to(folder)
            twin = checkout / tail
            if len(tail.parts) > 1 and twin.is_file() and twin.resolve() != file:
                raise ImportError(
                    f"it imports {name} from {file}, and not its own {twin}. Give the entry a "
                    "`python` in which this checkout is installed"
                )
