"""A secret is found in any encoding, and nothing else is taken for one."""

from base64 import b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from provider_echoes import AWKWARD, ENCODINGS

from unswayed.schemas import Model
from unswayed.schemas.secrets import Secrets

KEY = "sk-test-0123456789"


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text(AWKWARD + "é ", min_size=2, max_size=30), st.sampled_from(ENCODINGS))
def test_a_secret_is_blanked_in_any_encoding_and_the_rest_is_kept(middle, encode):
    secret = f"k7{middle}Z9"
    secrets = Secrets([secret])
    for blank in (secrets.blank_message, secrets.blank_data):
        assert blank(f"HTTP 401 ({encode(secret)}), so there") == "HTTP 401 (***), so there"


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_a_secret_is_found_inside_longer_base64(before):
    coded = b64encode(f"{before}{KEY}, and more".encode()).decode()
    assert len(Secrets([KEY]).blank_message(coded)) < len(coded) - len(KEY)


@pytest.mark.parametrize("placeholder", ["anything", "EMPTY", "true", "1234", "x"])
def test_a_key_that_is_an_ordinary_word_does_not_garble_an_answer(placeholder):
    secrets = Secrets([placeholder])
    answer = f"Final Answer: {placeholder}"
    assert secrets.blank_data(answer) == answer
    assert secrets.blank_data(f"Your key is {placeholder}.") == "Your key is ***."
    assert secrets.blank_message(f"{placeholder} expired") == "*** expired"


@pytest.mark.parametrize(
    "url",
    [
        "https://api.example.com/run/@cf/llama",
        "http://vllm:8000/m/claude@20240620",
        "http://gate/v1?who=a@b.org",
    ],
)
def test_an_at_sign_in_a_path_or_a_query_is_no_password(url):
    assert Model(model="openai/m", api_base=url).base_url == url
