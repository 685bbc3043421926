"""A local model's settings and revision, and weights that cannot be loaded."""

import asyncio
import subprocess
import sys

import pytest

from unswayed.clients.base import CallFailed
from unswayed.clients.local import connect, preflight, revision_of
from unswayed.schemas.errors import BadInput
from unswayed.schemas.model import Model

SMALL = "transformers/HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_bytes(b"before")
    return tmp_path


@pytest.fixture
def with_extra(monkeypatch):
    monkeypatch.setattr("unswayed.clients.local.client.find_spec", lambda name: True)


def say(client, text):
    return client.complete([{"role": "user", "content": text}])


def test_without_the_extra_both_ways_on_are_given(monkeypatch):
    monkeypatch.setattr("unswayed.clients.local.client.find_spec", lambda name: None)
    with pytest.raises(BadInput, match=r'pip install "\.\[local\]".*--model'):
        preflight(Model(model=SMALL))


def test_defaults_are_greedy_and_bounded(with_extra):
    assert preflight(Model(model=SMALL)).params == {"temperature": 0, "max_tokens": 512}


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"params": {"top_q": 1}}, "top_q"),
        ({"params": {"top_p": 7}}, "top_p"),
        ({"mode": "batch"}, "mode batch"),
    ],
)
def test_a_setting_that_would_be_ignored_is_refused(with_extra, settings, named):
    with pytest.raises(BadInput, match=named):
        preflight(Model(model=SMALL, **settings))


def test_a_folders_revision_follows_its_weights_and_not_its_notes(folder):
    model = Model(model=f"transformers/{folder}")
    before = revision_of(model)
    (folder / "README.md").write_text("notes")
    assert revision_of(model) == before
    (folder / "model.safetensors").write_bytes(b"after!")
    assert revision_of(model) != before


def test_a_missing_folder_is_bad_input(tmp_path):
    with pytest.raises(BadInput, match="no folder"):
        revision_of(Model(model=f"transformers/{tmp_path}/gone"))


def test_a_run_with_every_reply_cached_imports_no_heavy_library(tmp_path, monkeypatch):
    refs = tmp_path / "models--lab--tiny" / "refs"
    refs.mkdir(parents=True)
    (refs / "main").write_text("abc123")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    script = """
import asyncio, sys
from unswayed.schemas.model import Model
from unswayed.clients.local import connect, revision_of
from unswayed.clients.registry import price_of
model = Model(model="transformers/lab/tiny")
price_of(model)
asyncio.run(connect(model, revision_of(model)).close())
print(revision_of(model), {"torch", "transformers", "litellm"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "abc123 set()\n"


@pytest.mark.slow
def test_weights_that_cannot_be_loaded_stop_the_model(folder):
    async def scenario():
        client = connect(Model(model=f"transformers/{folder}"), None)
        with pytest.raises(CallFailed, match="cannot load") as raised:
            await say(client, "Hello")
        await client.close()
        return raised.value.kind

    assert asyncio.run(scenario()) == "fatal"
