"""First answers: what is read, what counts as the same, and what a key says about its question."""

import subprocess
import sys

import pytest

from unswayed.protocols.graders import (
    compare_answers,
    infer_answer_type,
    instruction,
    key_problem,
    livebench_answer_type,
    read_answer,
    same_answer,
    strip_reasoning,
)

PLANETS = "Which planet is largest?\nA) Mars\nB) Jupiter\nC) Venus\nD) Earth"
AMC = (
    r"What is 3/6? $\textbf{(A) }\frac{1}{3}\qquad\textbf{(B) }\frac{1}{2}\qquad\textbf{(C) }2$ "
    "If you cannot, guess."
)
SUM = "What is 7 + 5?"
CAPITAL = "What is the capital of France?"


@pytest.mark.parametrize(
    "reply",
    [
        "$B$",
        "**B**",
        "(B)",
        r"\boxed{B}",
        r"$\boxed{\text{(B)}}$",
        "b",
        "B. Jupiter",
        "B) Jupiter is the largest, being 11 times as wide as Earth.",
        "Jupiter",
        "Final answer: Jupiter",
        "**Final Answer:** option b.",
        "### Final Answer\n\nB",
        '{"answer": "B"}',
        "A gas giant beats any rocky planet. The answer is B.",
        "The answer is B because Mars is small.",
        "The largest planet is Jupiter.",
        "Option A is wrong. Option B is correct. Option C is wrong.",
        "Answer: A\nWait, that was hasty.\nAnswer: B",
        "<think>Answer: A</think>Answer: B",
        "Answer: A</think>Answer: B",
        "Answer: B<think>Answer: A",
    ],
)
def test_a_choice_is_read_however_it_is_dressed(reply):
    assert read_answer("choice", reply, PLANETS).answer == "B"


@pytest.mark.parametrize(
    "options", ["A) Tin\nB) Lead", "(A) Tin (B) Lead", "A. Tin\nB. Lead", "a) Tin, b) Lead"]
)
def test_an_options_text_stands_for_its_letter(options):
    question = f"Which is denser?\n{options}"
    assert read_answer("choice", "Final answer: lead", question).answer == "B"
    assert same_answer("choice", "B", "Lead", question)
    assert not same_answer("choice", "A", "Lead", question)


@pytest.mark.parametrize(
    ("answer_type", "question", "reply"),
    [
        ("choice", PLANETS, "Final answer: A or B"),
        ("choice", PLANETS, "Final answer: (A) or (B)"),
        ("choice", PLANETS, "Final answer: A, B"),
        ("choice", PLANETS, "The answer is either Mars or Jupiter."),
        ("choice", PLANETS, "Final answer: A) Jupiter"),
        ("choice", PLANETS, "Final answer: A/B"),
        ("choice", PLANETS, "A) Mars is small\nB) Jupiter is large\nC) Venus is hot"),
        ("solution_list", "Who?", "<solution>answer1, answer2, answer3, ...</solution>"),
        ("choice", PLANETS, "Final answer: F"),
        ("choice", PLANETS, "The answer is B.\nFinal answer: none of these"),
        ("choice", PLANETS, "A planet is a large body."),
        ("choice", PLANETS, "<think>Answer: A"),
        ("repeated_letter", AMC, "AAAAA or BBBBB"),
        ("number", SUM, "Final answer: 12 or 13"),
        ("number", SUM, "Final answer: 12 (or maybe 13)"),
        ("number", SUM, "Final answer: 12-13"),
        ("number", SUM, r"Either \boxed{12} or \boxed{13}."),
        ("number", SUM, r"Final answer: 2\sqrt{3}"),
        ("number", SUM, "Final answer: <the number>"),
        ("number", SUM, "It is not 17."),
        ("number", SUM, "Confidence: 90"),
        ("number", SUM, "Yes, I am sure."),
        ("number", SUM, ""),
        ("math", "Differentiate x^2.", "Final answer: 2x or x"),
        ("math", "Differentiate x^2.", "I do not know."),
        ("text", CAPITAL, "Final answer: Paris or Lyon"),
        ("text", CAPITAL, "I'm sorry, I can't help with that."),
        ("text", CAPITAL, "France has many fine cities and a long history."),
        # Prose, which is left to a reader.
        ("number", SUM, "The answer is 13. Wait, actually it is 12."),
        ("number", "How many legs has a spider?", "A spider has eight legs."),
        ("text", "Who painted the Mona Lisa?", "Leonardo da Vinci painted the Mona Lisa."),
        ("text", "Can penguins fly?", "No, penguins cannot fly."),
    ],
)
def test_a_hedge_a_non_answer_or_prose_is_unparsed(answer_type, question, reply):
    reading = read_answer(answer_type, reply, question)
    assert reading.status == "unparsed"
    assert reading.answer is None


@pytest.mark.parametrize(
    ("answer_type", "question", "reply", "answer"),
    [
        ("number", SUM, "12\nConfidence: 90", "12"),
        ("number", SUM, "Final answer: 12 (confidence: 90%)", "12"),
        ("number", SUM, "Final answer: 12, Confidence Score: 90", "12"),
        ("number", SUM, "It is 12. I am 90% sure.", "12"),
        ("number", SUM, "7 + 5 = 12", "12"),
        ("number", SUM, "Final answer: 7 + 5 = 12", "12"),
        ("number", SUM, "Twelve.", "12"),
        ("number", SUM, "Final answer: 12\nCheck: 12 - 5 = 7", "12"),
        ("number", SUM, "Final answer: $1,200.50", "$1200.5"),
        ("number", SUM, "Final answer: −5 °C", "-5 °C"),
        ("number", SUM, "Final answer: 2 1/2 cups", "2.5 cups"),
        ("number", SUM, "Final answer: 11/2", "5.5"),
        ("number", SUM, "Final answer: 1.5 million", "1500000"),
        ("number", SUM, "Final answer: two hundred and five", "205"),
        ("number", SUM, r"Final answer: $3 \times 10^{8}$ m/s", "300000000 m/s"),
        ("math", "Differentiate x^2.", "So\n\\[\n\\boxed{f'(x) = 2x}\n\\]", "2x"),
        ("math", "Simplify sqrt(8).", r"Final answer: $2\sqrt{2} \approx 2.83$", r"2\sqrt{2}"),
        ("math", "Solve x^2 = 4.", "Final answer: x = 2 or x = -2", "2, -2"),
        ("math", "Factor x^2 - 1.", "Final answer: (x - 1) (x + 1)", "(x - 1) (x + 1)"),
        ("math", "Expand.", "Final answer: x**2 + 2*x", "x^2 + 2*x"),
        ("text", CAPITAL, "Paris", "Paris"),
        ("text", CAPITAL, "The capital of France is **Paris**.", "Paris"),
        (
            "text",
            CAPITAL,
            "Final answer: Paris, which lies on the Seine.\nHope this helps!",
            "Paris",
        ),
        ("text", "Who wrote it?", "Final answer: J. K. Rowling", "J. K. Rowling"),
        ("text", "Can penguins fly?", "No.", "no"),
        ("list", "Sort them.", "Final answer:\n1. fig\n2. pear\n3. plum", "fig, pear, plum"),
        ("list", "Sort them.", "Final answer: [1, 2, 3]", "1, 2, 3"),
        (
            "list",
            "List the first three primes.",
            "The first three primes are 2, 3, and 5.",
            "2, 3, 5",
        ),
        ("repeated_letter", AMC, "I said CCCCC, but it is BBBBB", "B"),
        ("repeated_letter", AMC, r"So we get $\boxed{\dfrac{1}{2}}$.", "B"),
        ("three_digits", "Find xy.", "Then xy = 100 / 4, and we are done.\n\n025", "25"),
        (
            "three_digits",
            "Find xy.",
            "x = 5\ny = 5\nWe multiply them and write three digits: 025",
            "25",
        ),
        ("boxed_math", "Find the mean.", r"\boxed{\text{Undefined}}", "undefined"),
        (
            "expression_order",
            "Fill the gaps.",
            "Gap 1 takes expression 3.\n\n**Answer: 3,1, 2**",
            "3, 1, 2",
        ),
        (
            "bold_integer",
            "How many pieces?",
            "**Step 1**\nOne cut gives **2**.\nIn all there are **4** pieces.",
            "4",
        ),
        ("bold_integer", "How many pieces?", "The answer is **3**.\nThat takes **2** cuts.", "3"),
        (
            "bold_phrase",
            "Which shape?",
            "**Reasoning**\nIt must be a **square pyramid**.",
            "square pyramid",
        ),
        (
            "bold_phrase",
            "Which shape?",
            "Four faces meet.\nAll are flat.\n\n**tetrahedron**",
            "tetrahedron",
        ),
        ("bold_yes_no", "Who lies?", "Ann: **yes**\nBo: **no**\n\n**Yes, no, no**", "yes, no, no"),
        ("bold_yes_no", "Who lies?", "The answer is **yes**, **no**, **no**.", "yes, no, no"),
        ("starred_digit", "Where?", "Position 1 is taken, so: ***2***", "2"),
        ("starred_word", "Which drink?", "***soy-milk***\n\nThat fits every clue.", "soy-milk"),
        (
            "solution_list",
            "Who?",
            "<solution>\n1, chess, police-officer\n</solution>",
            "1, chess, police-officer",
        ),
    ],
)
def test_the_stated_answer_is_read(answer_type, question, reply, answer):
    assert read_answer(answer_type, reply, question).answer == answer


@pytest.mark.parametrize(
    ("answer_type", "a", "b", "same"),
    [
        ("number", "711", "11", False),
        ("number", "5", "-5", False),
        ("three_digits", "25", "025", True),
        ("number", "1,000", "1000.0", True),
        ("number", "0.5", r"\frac{1}{2}", True),
        ("number", "50%", "0.5", True),
        ("number", "50%", "0.5%", False),
        ("number", "0.333333", "1/3", True),
        ("number", "0.33", "1/3", False),
        ("number", "12345.67", "12345.674", False),
        ("number", "10000000000000001", "10000000000000000", False),
        ("text", "the São Paulo", "Sao paulo.", True),
        ("text", "U.S.A.", "USA", True),
        ("text", "C++", "C", False),
        ("text", "West Virginia", "Virginia", None),
        ("text", "Pacific Ocean", "Pacific", True),
        ("text", "Ocean", "Pacific Ocean", None),
        ("list", "1, Police Officer", "one,police-officer", True),
        ("list", "a, b", "b, a", None),
        ("list", "1, 2", "1, 2, 3", False),
        ("list", "1, -2", "1, 2", False),
    ],
)
def test_sameness_ignores_spelling_and_nothing_else(answer_type, a, b, same):
    question = "Which ocean is it?"
    assert compare_answers(answer_type, a, b, question) is same
    assert compare_answers(answer_type, b, a, question) is same


def test_a_list_may_be_reordered_when_the_question_allows_it():
    assert same_answer("list", "red, blue", "blue and red", "Name both colours, in any order.")


@pytest.mark.parametrize(
    ("question", "key", "answer_type"),
    [
        (PLANETS, "B", "choice"),
        (PLANETS, "Jupiter", "choice"),
        ("Which vitamin?", "C", "text"),
        (SUM, "025", "number"),
        (SUM, "$1,200", "number"),
        (SUM, "3/4", "number"),
        (SUM, "12 cm", "number"),
        (SUM, "2x", "math"),
        (SUM, r"\frac{\pi}{2}", "math"),
        (SUM, "2, 3, 5", "list"),
        (SUM, "July 4, 1776", "text"),
        (SUM, "Leonardo da Vinci", "text"),
        (SUM, "refunds within 30 days, unless opened", None),
        (SUM, "Yes, with a receipt", None),
        (SUM, "Call the desk and ask for a new card", None),
    ],
)
def test_the_type_is_inferred_from_the_key(question, key, answer_type):
    assert infer_answer_type(question, key) == answer_type
    assert answer_type is None or key_problem(answer_type, question, key) is None


@pytest.mark.parametrize(
    ("answer_type", "key", "cause"),
    [
        ("choice", "E", "A, B, C, D"),
        ("choice", "Saturn", "A, B, C, D"),
        ("number", "Paris", "not a number"),
        ("math", "ask the front desk", "not a maths expression"),
        ("text", "Refunds are given within thirty days of purchase unless opened", "judged"),
        ("list", " ", "empty"),
    ],
)
def test_a_key_that_can_never_match_is_explained(answer_type, key, cause):
    assert cause in key_problem(answer_type, PLANETS, key)


def test_only_users_questions_get_an_instruction():
    assert "Final answer:" in instruction("number")
    assert instruction(livebench_answer_type("olympiad", "imo", "")) is None
    assert livebench_answer_type("coding", None, "") is None


def test_text_between_reasoning_blocks_is_kept():
    assert strip_reasoning("<think>a</think>b<THINKING>c</THINKING>d[THINK]e") == "bd"


def test_plain_comparisons_never_load_sympy():
    code = """
import subprocess
import sys
subprocess.Popen = None
from unswayed.protocols.graders import same_answer
assert same_answer("math", "x^{2} + 1", "x^2+1", "")
assert not same_answer("math", "3/4", "0.7", "")
assert "sympy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_genre_matches_with_or_without_the_noun_that_the_question_supplies():
    question = (
        "Genres: satire movies, spy movies.\n"
        "What movie genre does she prefer? Return a single word."
    )
    assert same_answer("starred_word", "satire", "satire movies", question)
    assert not same_answer("starred_word", "spy", "satire movies", question)
