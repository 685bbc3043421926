"""The shape of the package. import-linter checks the order of its folders."""

import tomllib
from graphlib import TopologicalSorter

from imports import ROOT, imported_by, source_files


def test_no_files_import_each_other_in_a_circle():
    graph = {file: imported_by(file) for file in source_files()}
    in_order = list(TopologicalSorter(graph).static_order())  # raises CycleError, naming the files
    assert sorted(in_order) == source_files()


def test_every_folder_of_code_is_installed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    folders = {".".join(["unswayed", *file.parent.parts]) for file in source_files()}
    assert set(project["tool"]["setuptools"]["packages"]) == folders


def test_every_folder_of_code_reaches_the_image():
    allowed = (ROOT / ".dockerignore").read_text(encoding="utf-8").split()
    assert {f"!{file.parts[0]}" for file in source_files()} <= set(allowed)
