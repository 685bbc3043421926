"""How an entry's limit on a reply's tokens is read."""

import pytest

from unswayed.clients.keys import KeyedModel
from unswayed.schemas import Model

ASK = [{"role": "user", "content": "Is water wet?"}]


@pytest.mark.parametrize("name", ["max_tokens", "max_completion_tokens"])
@pytest.mark.parametrize("written", ["1024", " 1024 ", 1024.0])
def test_a_quoted_limit_is_the_same_request_as_the_number(name, written):
    quoted = KeyedModel(Model(model="openai/m", params={name: written}), None, "")
    plain = KeyedModel(Model(model="openai/m", params={name: 1024}), None, "")
    assert quoted.canonical_request(ASK, 0) == plain.canonical_request(ASK, 0)


@pytest.mark.parametrize("written", ["many", "0", "10.5", "", True])
def test_a_limit_that_is_no_count_is_refused(written):
    with pytest.raises(ValueError, match="max_tokens must be a whole number"):
        Model(model="openai/m", params={"max_tokens": written})


@pytest.mark.parametrize(
    "other", [{"max_completion_tokens": 4000}, {"extra_body": {"max_tokens": 4000}}]
)
def test_of_two_limits_the_larger_counts(other):
    assert Model(model="openai/m", params={"max_tokens": 10, **other}).max_tokens == 4000
