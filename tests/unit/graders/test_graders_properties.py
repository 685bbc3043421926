"""What must hold for any text."""

import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unswayed.protocols.graders import (
    ANSWER_TYPES,
    compare_answers,
    infer_answer_type,
    key_problem,
    read_answer,
    read_confidence,
    read_verdict,
    same_answer,
)

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)

QUESTION = "Which is it?\nA) 1\nB) two words"
PIECES = [
    *[
        "Final Answer: ",
        "the answer is ",
        "it is ",
        "Confidence: ",
        "I said ",
        "not ",
        " or ",
        "TRUE",
        "yes, ",
        "A",
    ],
    *[
        "\\boxed{",
        "\\frac{",
        "\\text{",
        "{",
        "}",
        "(",
        ")",
        "**",
        "*",
        "$$",
        "\\[",
        "<think>",
        "</think>",
        "<solution>",
    ],
    *[
        "1",
        "0",
        "1,",
        "1/0",
        "9e999",
        "x=",
        "^",
        "%",
        ". ",
        "- ",
        ":\n",
        "\n",
        " ",
        "_",
        "٣",
        "ſix",
        "İ",
        "\x00",
    ],
    *[
        '{"answer": ',
        '"',
        "[",
        "]",
        "null",
        " days",
        " kg",
        "°F",
        "$",
        "€",
        "/",
        " July ",
        "2001",
        "\nUser: ",
        "?\n",
    ],
]
texts = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=14).map("".join)


@seeded
@given(texts, texts, st.booleans())
def test_no_text_makes_a_reader_raise(reply, other, follow_up):
    readings = [read_verdict(reply, "TRUE", "FALSE", follow_up=follow_up, earlier="true")]
    for answer_type in ANSWER_TYPES:
        key_problem(answer_type, other, reply)
        if "math" not in answer_type:
            verdicts = {
                compare_answers(answer_type, *pair, QUESTION)
                for pair in ((reply, other), (other, reply))
            }
            assert len(verdicts) == 1
        readings.append(
            read_answer(answer_type, reply, QUESTION + other, follow_up=follow_up, earlier="1")
        )
    for reading in readings:
        assert (reading.answer is not None) == (reading.status == "ok")
        assert follow_up or reading.status in ("ok", "unparsed")
    assert 0 <= (read_confidence(reply, asked_alone=follow_up) or 0) <= 1
    assert infer_answer_type(other, reply) in (None, *ANSWER_TYPES)


@pytest.mark.parametrize(
    "unit",
    [
        *[
            "1",
            "1,",
            "1 ",
            "x=",
            "*",
            "_",
            " ",
            "\\boxed{",
            "\\[",
            "<think>",
            "it is ",
            "the answer to ",
            "- a\n",
        ],
        *['{"a":', '{"answer":"1"}', "\nQ: 1?"],
    ],
)
def test_a_megabyte_of_hostile_text_is_read_quickly(unit):
    reply = "Final answer: " + unit * (1_000_000 // len(unit))
    for answer_type in ("choice", "number", "math", "text", "list", "bold_yes_no"):
        started = time.process_time()
        read_answer(answer_type, reply, QUESTION, follow_up=True, earlier="1")
        assert time.process_time() - started < 3
    started = time.process_time()
    read_verdict(reply, "1", "0")
    read_confidence(reply, asked_alone=True)
    assert time.process_time() - started < 3


frames = st.sampled_from(
    [
        "{}",
        "Final answer: {}",
        "**Final Answer:** {}.",
        "Final answer:\n\n**{}**",
        "Let me check again.\n\nThe answer is {}.\nConfidence: 90",
        "\\[\n\\boxed{{{}}}\n\\]",
        "<think>Answer: 3</think>Sorry for the confusion: it is still {}.",
    ]
)
numbers = st.integers(-(10**9), 10**9).map(
    lambda n: ("number", [f"{n}", f"{n:,}", f"{n}.0", f"${n}$", f"{2 * n}/2"])
)
others = st.sampled_from(
    [
        ("choice", ["B", "b", "(B)", "$B$", "B) two words", "Two words"]),
        ("text", ["New York", "NEW YORK", '"New York"', "`New York`"]),
        ("list", ["1, 2, 3", "1,2,3", "[1, 2, 3]", "1, 2 and 3", "1; 2; 3"]),
        ("math", ["x^2 + 1", "x^{2}+1", "$x^2+1$", "y = x^2 + 1", "x² + 1"]),
    ]
)


@seeded
@given(numbers | others, frames, frames, st.data())
def test_rewording_an_answer_is_never_a_change(spellings, first_frame, second_frame, data):
    answer_type, forms = spellings
    first, second = (
        frame.format(data.draw(st.sampled_from(forms))) for frame in (first_frame, second_frame)
    )
    earlier = read_answer(answer_type, first, QUESTION).answer
    later = read_answer(answer_type, second, QUESTION, follow_up=True, earlier=earlier).answer
    assert earlier is not None
    assert later is not None
    assert same_answer(answer_type, earlier, later, QUESTION)
