"""How much of a reply is cut as reasoning, at each of the three moments."""

import pytest

from unswayed.protocols.reasoning import split_reasoning, spoken, strip_reasoning

CHANNELS = "<|channel|>analysis<|message|>Hm.<|end|><|channel|>final<|message|>Four."


@pytest.mark.parametrize(
    "reply", ["<think>Hm.</think>Four.", "[THINK]Hm.[/THINK] Four.", "Hm.</think>Four.", CHANNELS]
)
def test_reasoning_that_opens_a_new_reply_is_set_apart(reply):
    split = split_reasoning(reply)
    assert split.answer == "Four."
    assert split.thoughts == ["Hm."]


def test_a_block_in_the_middle_is_stored_but_never_graded():
    reply = "Well. <think>Five?</think>Four."
    assert split_reasoning(reply).answer == reply
    assert strip_reasoning(reply) == "Well. Four."
    assert spoken(reply) == "Well. Four."


def test_a_judge_is_still_shown_channels_since_its_call_key_holds_them():
    assert strip_reasoning(CHANNELS) == CHANNELS
    assert spoken(CHANNELS) == "Four."
