import pytest
from empty_runs import new_run
from shards import MODEL, ScriptedClient

from unswayed.clients.pool import ClientPool


@pytest.fixture
def run(tmp_path):
    return new_run(tmp_path, models=[MODEL], judge=MODEL | {"name": "j", "model": "openai/j"})


@pytest.fixture
def client(monkeypatch):
    """The one client that every participant is connected to. Its retries do not wait."""
    client = ScriptedClient()
    monkeypatch.setattr("unswayed.clients.pool.connect", lambda model, revision: client)
    monkeypatch.setattr("unswayed.clients.throttle.FIRST_BACK_OFF", 0.0)
    return client


@pytest.fixture
def pool(client):
    pool = ClientPool()
    yield pool
    pool.close()
