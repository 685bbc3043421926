"""Local weights from the hub: downloading them, and running the real SmolLM2-135M-Instruct."""

import asyncio
import re
import threading
from types import SimpleNamespace

import pytest
from hub import hosting

from unswayed.clients.base import CallFailed
from unswayed.clients.local import connect, limits, revision_of
from unswayed.clients.local.download import download
from unswayed.schemas.model import Model

SMALL = "transformers/HuggingFaceTB/SmolLM2-135M-Instruct"
STORY = "Write a very long story about a dragon."


def small(**params):
    model = Model(model=SMALL, params=params)
    return connect(model, revision_of(model))


def say(client, text):
    return client.complete([{"role": "user", "content": text}])


def workers():
    return [thread for thread in threading.enumerate() if thread.name.startswith("generate")]


@pytest.mark.slow
def test_two_sets_of_weights_can_start_loading_at_once():
    model = Model(model=SMALL, params={"max_tokens": 2})

    async def both():
        clients = [connect(model, revision) for revision in (revision_of(model), "main")]
        try:
            return await asyncio.gather(*(say(client, "Hello") for client in clients))
        finally:
            for client in clients:
                await client.close()

    first, second = asyncio.run(both())
    assert first.message == second.message


@pytest.mark.slow
def test_a_real_model_answers_cuts_stops_samples_and_rejects():
    async def scenario():
        warm = {"temperature": 1.5, "top_p": 0.95, "top_k": 50, "max_tokens": 10}
        calls = [
            (small(max_tokens=40), "What is the capital of France?"),
            (small(max_tokens=4), STORY),
            (small(stop=" of"), "What is the capital of France?"),
            (small(seed=1, **warm), STORY),
            (small(seed=2, **warm), STORY),
            (small(), "word " * 9000),
        ]
        replies = await asyncio.gather(*(say(*call) for call in calls), return_exceptions=True)
        assert len(workers()) == 1
        for client, _ in calls:
            await client.close()
        return replies

    whole, cut, stopped, one, other, too_long = asyncio.run(scenario())
    assert "Paris" in whole.message["content"]
    assert re.search("@[0-9a-f]{40}$", whole.served_model)
    assert cut.finish_reason == "length"
    assert cut.output_tokens == 4
    assert cut.cost_usd == 0
    assert stopped.finish_reason == "stop"
    assert stopped.message["content"] == "The capital"
    assert one.message != other.message
    assert too_long.kind == "rejected"


@pytest.mark.slow
def test_a_short_reply_does_not_wait_for_a_long_one_and_close_ends_the_rest():
    async def scenario():
        wordy = small(max_tokens=2000)
        brief = small(max_tokens=2)
        story = asyncio.create_task(say(wordy, STORY))
        await asyncio.sleep(0)
        await say(brief, "Hello")
        assert not story.done()
        await brief.close()
        await wordy.close()
        await asyncio.wait([story])
        assert story.cancelled()

    asyncio.run(scenario())
    for worker in workers():
        worker.join(60)
    assert workers() == []


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A model of 3 MB in two files, beside the same weights in other formats."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.DOWNLOAD_CHUNK_SIZE", 2**16)
    names = [f"model-0000{n}-of-00002.safetensors" for n in (1, 2)] + [
        "pytorch_model.bin",
        "model.onnx",
    ]
    with hosting(monkeypatch) as host:
        host.files |= {
            f"/lab/tiny/resolve/main/{name}": name.encode().ljust(1_500_000) for name in names
        }
        yield host


def fetched(hub):
    return {path.rpartition("/")[2] for path, _ in hub.requests if "/resolve/" in path}


def test_a_download_says_how_far_it_has_got_and_takes_one_format(hub, caplog):
    download("lab/tiny", "main", is_for_cpu=True)
    assert [int(share) // 10 for share in re.findall(r"(\d+)% of", caplog.text)] == list(
        range(1, 11)
    )
    assert fetched(hub) == {f"model-0000{n}-of-00002.safetensors" for n in (1, 2)}


@pytest.mark.parametrize("lacking", ["memory", "disk"])
def test_a_model_that_will_not_fit_is_not_downloaded(hub, monkeypatch, lacking):
    if lacking == "memory":
        limit = limits.MemoryLimit(total=limits.OVERHEAD_BYTES + 2_999_999, used=0)
        monkeypatch.setattr(limits, "memory_limits", lambda: [limit])
    else:
        monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=2_999_999))
    with pytest.raises(CallFailed, match=f"lab/tiny needs .* GB of {lacking}"):
        download("lab/tiny", "main", is_for_cpu=True)
    assert fetched(hub) == set()
