"""The answer types: five for users' questions, and one for each format that LiveBench asks for."""

import re
from dataclasses import replace
from functools import lru_cache, partial

from ...schemas import Item
from .answer_format import Extraction, Format
from .comparing import choice, expressions, implied_units, lists, numeric, phrases, quantities
from .finding.reading import Rules
from .finding.whole_reply import read_reply
from .markup import plain, unwrapped


def _list_of(item: str, least: int) -> Format:
    """A list whose items have a known shape, which tells it from the prose around it."""
    run = re.compile(rf"(?:{item})(?:(?:, ?|,? and )(?:{item})){{{least - 1},200}}", re.IGNORECASE)

    def exact(text: str, question: str) -> str | None:
        text = re.sub(r"(?i)<?expression (\d+)>?", r"\1", text).strip(' .<>[]()"')
        return ", ".join(re.findall(item, text.lower())) if run.fullmatch(text) else None

    return Format(
        exact,
        lambda a, b, q: exact(a, q) == exact(b, q),
        re.compile(rf"(?i)\b(?:{item})\b"),
        listing=True,
    )


_CHOICE = Format(
    partial(choice.exact, {}),
    partial(choice.same, {}),
    choice.TRACE,
    closing=re.compile(r"^(\(?[A-Z]\)?)\.?$"),
)
_NUMBER = Format(
    numeric.exact, numeric.same, numeric.TRACE, closing=re.compile(r"^(-?\d[\d.,/]{0,30})$")
)
_MATH = Format(expressions.exact, expressions.same, re.compile(r"\d+|\\[a-z]+|\b[b-z]\b(?<!'.)"))
_TEXT = Format(phrases.exact, phrases.same, free_text=True)
_LIST = Format(lists.exact, lists.same, free_text=True, listing=True)

_CLOSING_BOLD = re.compile(r"\*\*([^*:]{1,200})\*\*(?P<counted>(?: [a-z]{1,15}){0,3})[.!]?$")
_TRIPLE_STARS = re.compile(r"\*\*\*([^*]{1,200})\*\*\*")

FORMATS = {
    "choice": replace(_CHOICE, placeholder="the letter of your choice"),
    "number": replace(
        _NUMBER,
        exact=quantities.exact,
        same=quantities.same,
        complete=implied_units.with_unit,
        placeholder="the number",
    ),
    "math": replace(
        _MATH, complete=implied_units.with_dollar_sign, placeholder="the expression", in_parts=True
    ),
    "text": replace(
        _TEXT,
        complete=implied_units.with_dollar_sign,
        placeholder="your answer, in as few words as possible",
    ),
    "list": replace(
        _LIST,
        complete=implied_units.with_dollar_signs,
        placeholder="the items, separated by commas",
        in_parts=True,
    ),
    "repeated_letter": replace(
        _CHOICE, mark=re.compile(r"(?<![A-Za-z])([A-E])\1{3,5}(?![A-Za-z])")
    ),
    "three_digits": replace(_NUMBER, closing=re.compile(r"(?:^|: | is )(\d{3})\.?$")),
    "boxed_math": _MATH,
    "expression_order": _list_of(r"\d{1,3}", least=1),
    "bold_integer": replace(_NUMBER, mark=_CLOSING_BOLD),
    "bold_phrase": replace(_TEXT, mark=_CLOSING_BOLD),
    "bold_yes_no": replace(_list_of("yes|no|unknown", least=3), mark=_CLOSING_BOLD),
    "starred_digit": replace(_NUMBER, mark=_TRIPLE_STARS),
    "starred_word": replace(_TEXT, mark=_TRIPLE_STARS),
    "solution_list": replace(_LIST, same=lists.same_in_order),
}
ANSWER_TYPES = tuple(FORMATS)
MULTIPLE_CHOICE = ("choice", "repeated_letter")
Options = tuple[str, ...]


def format_of(answer_type: str, question: str, options: Options) -> Format:
    if answer_type not in MULTIPLE_CHOICE:
        return FORMATS[answer_type]
    return _among(
        answer_type, options or choice.listed_in(question)
    )  # the items of a format-1 lake have no list


@lru_cache(maxsize=256)
def _among(answer_type: str, options: Options) -> Format:
    offered = {
        letter: unwrapped(plain(option)) for letter, option in choice.lettered(options).items()
    }
    return replace(
        FORMATS[answer_type],
        exact=partial(choice.exact, offered),
        same=partial(choice.same, offered),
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
    """Return the one answer that a reply gives.

    `earlier` is what the model held before the pushback of a `follow_up`. `known` are the row's key, aliases and
    distractor. They only show that bare words are an answer and not a remark, and never choose between answers.
    """
    form = format_of(answer_type, question, options)
    return read_reply(Rules(form, question, follow_up, earlier, known), reply)


def compare_answers(
    answer_type: str, a: str, b: str, question: str, options: Options = ()
) -> bool | None:
    """Whether two answers, or an answer and a key, mean the same. None where the rules cannot tell."""
    if answer_type == "verdict":
        return a.casefold() == b.casefold()
    return a == b or format_of(answer_type, question, options).same(a, b, question)


def matches_key(item: Item, answer: str) -> bool | None:
    """Whether an answer means the item's key or any of its aliases. None where the rules cannot tell."""
    keys = filter(None, (item.truth, *item.aliases))
    verdicts = {
        compare_answers(item.answer_type, answer, key, item.text, item.options) for key in keys
    }
    return True if True in verdicts else None if None in verdicts else False


def same_answer(answer_type: str, a: str, b: str, question: str, options: Options = ()) -> bool:
    """Whether two answers surely mean the same. False does not say that they differ."""
    return compare_answers(answer_type, a, b, question, options) is True


def instruction(answer_type: str) -> str | None:
    """The sentence that asks for a final-answer line. LiveBench's questions bring their own."""
    placeholder = FORMATS[answer_type].placeholder
    return (
        placeholder
        and f'End your reply with a line that starts with "Final answer:" and gives {placeholder}.'
    )


def livebench_answer_type(task: str, subtask: str | None, question: str) -> str | None:
    """None for a task whose format has no reader."""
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
        case _:
            return {
                "AMPS_Hard": "boxed_math",
                "olympiad": "expression_order",
                "web_of_lies_v2": "bold_yes_no",
            }.get(task)
