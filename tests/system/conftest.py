import pytest


@pytest.fixture
def project(project, prefect_server):
    """A project whose commands go through a real Prefect server."""
    return project
