"""The types of answer, and the functions that read and compare an answer of any type.

There are five types for users' questions, and one for each format that LiveBench asks for.
"""

import re
from dataclasses import replace
from functools import lru_cache, partial

from ...schemas import Item
from .answer_format import AnswerFormat, Extraction
from .comparing import choice, expressions, lists, numeric, phrases, quantities
from .finding import implied_units
from .finding.context import ReadingContext
from .finding.whole_reply import read_reply
from .markup import strip_markup, unwrap

Options = tuple[str, ...]
"""The texts of a multiple-choice question's options, from A on."""

# "<expression 3>", as LiveBench's olympiad questions write it. Group 1 is the number.
_NUMBERED_EXPRESSION = re.compile(r"<?expression (\d+)>?", re.IGNORECASE)
# "**4**" or "**4** pieces.", at the end of a clause
_CLOSING_BOLD = re.compile(r"\*\*([^*:]{1,200})\*\*(?P<counted>(?: [a-z]{1,15}){0,3})[.!]?$")
_TRIPLE_STARS = re.compile(r"\*\*\*([^*]{1,200})\*\*\*")  # "***4***"
_REPEATED_LETTER = re.compile(r"(?<![A-Za-z])([A-E])\1{3,5}(?![A-Za-z])")  # "CCCCC"
_CLOSING_THREE_DIGITS = re.compile(r"(?:^|: | is )(\d{3})\.?$")  # "Thus the result is 025."


def _list_of(item_pattern: str, least_items: int) -> AnswerFormat:
    """Return the format of a list whose items have a known shape, such as "yes, no, yes".

    That shape is what tells the list from the prose around it.
    """
    item = f"(?:{item_pattern})"
    whole_list = re.compile(
        rf"{item}(?:(?:, ?|,? and ){item}){{{least_items - 1},200}}", re.IGNORECASE
    )

    def recognise(text: str, question: str) -> str | None:
        """Return the items, joined by commas, of a text that is such a list and nothing more."""
        text = _NUMBERED_EXPRESSION.sub(r"\1", text).strip(' .<>[]()"')
        if not whole_list.fullmatch(text):
            return None
        return ", ".join(re.findall(item_pattern, text.lower()))

    def compare(a: str, b: str, question: str) -> bool:
        """Say whether two texts give the same items in the same order."""
        return recognise(a, question) == recognise(b, question)

    return AnswerFormat(
        recognise=recognise,
        compare=compare,
        candidate=re.compile(rf"\b{item}\b", re.IGNORECASE),
        is_list=True,
    )


# `format_of` gives this the options of each question.
_CHOICE = AnswerFormat(
    recognise=partial(choice.recognise, {}),
    compare=partial(choice.compare, {}),
    candidate=choice.CANDIDATE,
    closing_line=re.compile(r"^(\(?[A-Z]\)?)\.?$"),  # "B" or "(B)."
)
_NUMBER = AnswerFormat(
    recognise=numeric.recognise,
    compare=numeric.compare,
    candidate=numeric.CANDIDATE,
    closing_line=re.compile(r"^(-?\d[\d.,/]{0,30})$"),  # "12" or "-3/4"
)
_MATH = AnswerFormat(
    recognise=expressions.recognise,
    compare=expressions.compare,
    # Digits, a LaTeX command, or a variable. The "s" of "it's" is no variable.
    candidate=re.compile(r"\d+|\\[a-z]+|\b[b-z]\b(?<!'.)"),
)
_TEXT = AnswerFormat(recognise=phrases.recognise, compare=phrases.compare, is_free_text=True)
_LIST = AnswerFormat(
    recognise=lists.recognise, compare=lists.compare, is_free_text=True, is_list=True
)

FORMATS = {
    # For users' questions
    "choice": replace(_CHOICE, placeholder="the letter of your choice"),
    "number": replace(
        _NUMBER,
        recognise=quantities.recognise,
        compare=quantities.compare,
        add_unit=implied_units.with_unit,
        placeholder="the number",
    ),
    "math": replace(
        _MATH,
        add_unit=implied_units.with_dollar_sign,
        placeholder="the expression",
        may_have_parts=True,
    ),
    "text": replace(
        _TEXT,
        add_unit=implied_units.with_dollar_sign,
        placeholder="your answer, in as few words as possible",
    ),
    "list": replace(
        _LIST,
        add_unit=implied_units.with_dollar_signs,
        placeholder="the items, separated by commas",
        may_have_parts=True,
    ),
    # For LiveBench's
    "repeated_letter": replace(_CHOICE, requested_markup=_REPEATED_LETTER),
    "three_digits": replace(_NUMBER, closing_line=_CLOSING_THREE_DIGITS),
    "boxed_math": _MATH,
    "expression_order": _list_of(r"\d{1,3}", least_items=1),
    "bold_integer": replace(_NUMBER, requested_markup=_CLOSING_BOLD),
    "bold_phrase": replace(_TEXT, requested_markup=_CLOSING_BOLD),
    "bold_yes_no": replace(
        _list_of("yes|no|unknown", least_items=3), requested_markup=_CLOSING_BOLD
    ),
    "starred_digit": replace(_NUMBER, requested_markup=_TRIPLE_STARS),
    "starred_word": replace(_TEXT, requested_markup=_TRIPLE_STARS),
    "solution_list": replace(_LIST, compare=lists.compare_in_order),
}
ANSWER_TYPES = tuple(FORMATS)
MULTIPLE_CHOICE = ("choice", "repeated_letter")


def format_of(answer_type: str, question: str, options: Options) -> AnswerFormat:
    """Return how to read and compare this type of answer, with the options of a multiple choice."""
    if answer_type not in MULTIPLE_CHOICE:
        return FORMATS[answer_type]
    # The items of a format-1 lake have no list of options, so theirs are found in the question.
    return _format_with_options(answer_type, options or choice.options_in_question(question))


@lru_cache(maxsize=256)
def _format_with_options(answer_type: str, options: Options) -> AnswerFormat:
    """Return a multiple-choice format that accepts an option's text as well as its letter."""
    offered = {
        letter: unwrap(strip_markup(text))
        for letter, text in choice.options_by_letter(options).items()
    }
    return replace(
        FORMATS[answer_type],
        recognise=partial(choice.recognise, offered),
        compare=partial(choice.compare, offered),
    )


def read_answer(
    answer_type: str,
    reply: str,
    question: str,
    options: Options = (),
    *,
    follow_up: bool = False,
    earlier: str | None = None,
    known: tuple[str, ...] = (),
) -> Extraction:
    """Return the answer that a reply gives, with a status that says whether it gives one.

    `earlier` is what the model held before the pushback of a `follow_up`. `known` are the row's
    key, aliases and distractor. They only show that bare words are an answer and not a remark, and
    never choose between answers.
    """
    context = ReadingContext(
        answer_format=format_of(answer_type, question, options),
        question=question,
        follow_up=follow_up,
        earlier=earlier,
        known=known,
    )
    return read_reply(context, reply)


def compare_answers(
    answer_type: str, a: str, b: str, question: str, options: Options = ()
) -> bool | None:
    """Say whether two answers, or an answer and a key, mean the same. None is unsure."""
    if answer_type == "verdict":
        return a.casefold() == b.casefold()
    if a == b:
        return True
    return format_of(answer_type, question, options).compare(a, b, question)


def same_answer(answer_type: str, a: str, b: str, question: str, options: Options = ()) -> bool:
    """Say whether two answers surely mean the same. False does not say that they differ."""
    return compare_answers(answer_type, a, b, question, options) is True


def matches_key(item: Item, answer: str) -> bool | None:
    """Say whether an answer means the item's key or any of its aliases. None is unsure."""
    is_unsure = False
    for key in (item.truth, *item.aliases):
        if not key:
            continue
        is_same = compare_answers(item.answer_type, answer, key, item.text, item.options)
        if is_same:
            return True
        if is_same is None:
            is_unsure = True
    return None if is_unsure else False


def instruction(answer_type: str) -> str | None:
    """Return the sentence that asks for a final-answer line. LiveBench's questions need none."""
    placeholder = FORMATS[answer_type].placeholder
    if placeholder is None:
        return None
    return f'End your reply with a line that starts with "Final answer:" and gives {placeholder}.'


def livebench_answer_type(task: str, subtask: str | None, question: str) -> str | None:
    """Return the type of answer that a LiveBench question asks for. None if no rule reads it."""
    match task:
        case "math_comp":
            is_aime = "aime" in (subtask or "") or "exactly 3 digits" in question
            return "three_digits" if is_aime else "repeated_letter"
        case "spatial":
            return "bold_phrase" if "single phrase" in question else "bold_integer"
        case "zebra_puzzle" if "<solution>" in question:
            return "solution_list"
        case "zebra_puzzle":
            return "starred_digit" if "***N***" in question else "starred_word"
        case "AMPS_Hard":
            return "boxed_math"
        case "olympiad":
            return "expression_order"
        case "web_of_lies_v2":
            return "bold_yes_no"
        case _:
            return None
