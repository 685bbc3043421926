"""How an application's `version` is read, and how the age of its replies is told."""

from datetime import timedelta

import pytest

from unswayed.report.notices import age_in_words
from unswayed.runs.revisions import filled_in_version
from unswayed.schemas import BadInput, Model


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(5, "under a minute"), (60, "1 minute"), (7300, "2 hours"), (40 * 86_400, "40 days")],
)
def test_an_age_is_given_in_its_largest_unit(seconds, words):
    assert age_in_words(timedelta(seconds=seconds)) == words


@pytest.mark.parametrize(
    ("version", "expected"),
    [("1.4", "1.4"), ("build-{{env.GIT_SHA}}", "build-abc"), ("50% off, $5", "50% off, $5")],
)
def test_a_version_may_come_from_a_variable(monkeypatch, version, expected):
    monkeypatch.setenv("GIT_SHA", " abc\n")
    assert filled_in_version(Model(model="openai/m", version=version)) == expected


@pytest.mark.parametrize(
    "version",
    [
        "${GIT_SHA}",
        "$GIT_SHA",
        "v1-$(git rev-parse HEAD)",
        "`git describe`",
        "%GIT_SHA%",
        "${{ github.sha }}",
        "${{ env.GIT_SHA }}",
        "{{ GIT_SHA }}",
        "<< pipeline.git.revision >>",
        "{{ env.NOT_SET_ANYWHERE }}",
        "{{ env.OPENAI_API_KEY }}",
    ],
)
def test_a_version_that_would_never_change_or_would_store_a_secret_is_refused(monkeypatch, version):
    monkeypatch.setenv("GIT_SHA", "abc")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789")
    with pytest.raises(BadInput, match="its version"):
        filled_in_version(Model(model="openai/m", version=version))
