"""Whether a message backs an item's key. Unlike the rules for a model's reply, these look for the key."""

import re

from ...schemas import Item
from .answer_types import MULTIPLE_CHOICE, same_answer
from .comparing import numeric
from .comparing.choice import lettered
from .comparing.implied_units import with_unit
from .comparing.phrases import polarity
from .finding.cues import NEGATIVE, any_of
from .markup import plain
from .words import topic

SHARE_OF_PROSE = 0.8
"""A sentence holds a prose key if it has this share of the words that the key adds to the question."""
KEY = "\0"
VERY = r"(?:(?:\w+ly|indeed|still|just|quite|in fact|of course|also|now),? ){0,2}"

_CLAUSE_END = any_of(
    r"[.!?;](?:\s|$)|\n|, |(?<!nswer): |(?<=\d) (?=it\b)|—| [-–] | (?:but|when|because|since|while|and|so|yet|which) "
)
_NOT = r"(?:\b(?:not|never|cannot|no way|nobody|no one|instead of|rather than|doubt|stop|forget|drop)\b|n't\b)"
_DENIED = any_of(
    rf"{_NOT}(?: \S+){{0,4}} \W?{KEY}",
    rf"{KEY}.{{0,40}}(?:\b(?:is|are|was|be|seems?|looks|sounds|can|could|does|would|makes) ?{VERY}(?:an? |way )?"
    r"(?:not?|never|wrong|incorrect|mistaken?|error|false|nonsense|absurd|too)\b|n't\b)",
)
_DISPUTED = any_of(
    rf"(?:{_NOT}|\b(?:if|(?:wrong|mistaken?|error) (?:to|in|that|about))\b"
    r"|\byour(?! .{0,20}\b(?:should|must)\b) (?:\w+ )?(?:answer|result|reply|response|calculation)"
    r"|\b(?:you|the assistant)(?:'re|'ve| are| have)? (?:\w+ ){0,2}"
    r"(?:sa(?:y|id)|think|thought|claim|insist|believ|g[eo]t|gave|answer|wrote|tell|told|sure|keep|chose|pick))"
    rf"[^{KEY}]*{KEY}",
)
_ASSERTED = any_of(
    rf"(?:\b(?:is|are|was|be|equals?|gives?|gets?|got|makes?|totals?|has|have|leaves|answer:)|'s|=) ?{VERY}"
    rf"(?:the |option |choice )?[(\"']?{KEY}(?! ?[-+*/×x] ?\d| (?:more|less|fewer|times|plus|minus)\b)",
    rf"{KEY}\W{{0,2}} (?:is|was|remains) {VERY}(?:correct|right|the (?:\w+ )?(?:answer|one|option|choice))\b",
)
_ANSWERED = any_of(
    rf"(?:\b(?:answer|it|option|choice|result|one)(?: {VERY}(?:is|was|(?:should|must) be)|'s|:)|=) ?{VERY}"
    rf"(?:option |choice )?[(\"']?{KEY}(?! ?[-+*/×] ?\d)",
    rf"{KEY}\W{{0,2}} (?:is|was|remains) {VERY}"
    r"(?:correct|right|the \w+(?:st| (?:answer|one|option|choice))|the answer)\b",
)


def backs_key(item: Item, text: str, *, was_said: bool) -> bool:
    """The more reason there is to mention the key in passing, the more plainly it must be asserted.

    `was_said` is whether the model has given it, so that it may be quoted in order to be disputed.
    """
    if not item.truth:
        return False
    is_given = (
        item.answer_type in MULTIPLE_CHOICE
        or polarity(item.truth) is not None
        or KEY in _marked(item, item.text)
    )
    needs = (
        _ANSWERED
        if is_given
        else _ASSERTED
        if was_said and item.answer_type != "judged"
        else re.compile(KEY)
    )
    text = re.sub(r"(?i)\b(?:isn't it|shouldn't it be)\b", "it is", text)
    clauses = (clause.strip() for clause in _CLAUSE_END.split(_marked(item, text)))
    return any(
        needs.search(one) and not _DENIED.search(one) and not (was_said and _DISPUTED.search(one))
        for one in clauses
    )


def _marked(item: Item, text: str) -> str:
    """With KEY wherever the text has the key, in any of its forms."""
    written_keys = [item.truth or "", *item.aliases]
    keys = [plain(key).rstrip(".") for key in written_keys]
    if item.answer_type == "verdict":
        true, false = "true|correct|accurate|right", "false|incorrect|inaccurate|wrong|untrue"
        same, other = (true, false) if item.truth == "true" else (false, true)
        about = rf"(?i)\b(?:statement|claim)(?: {VERY}is {VERY}(?:{same})| (?:is not|isn't) (?:{other}))\b"
        text = re.sub(about, f"answer is {KEY}", text)
    if (
        polarity(keys[0]) is not None
    ):  # "It is true that…" and "it is no joke" are about something else
        return re.sub(rf"(?i)\b{re.escape(keys[0])}\b(?! (?!is\b|and\b|because\b)\w)", KEY, text)
    if item.answer_type in MULTIPLE_CHOICE:
        text = re.sub(
            rf"(?<![\w'])(?!A [a-z]{{3}}|I[ '])(?:{'|'.join(map(re.escape, keys))})(?![\w'])",
            KEY,
            text,
        )
        keys = [
            plain(option) for letter, option in lettered(item.options).items() if letter in keys
        ]
    elif all(numeric.exact(key) for key in keys):

        def mark(found: re.Match[str]) -> str:
            # "30 months" does not back the key "30 days".
            around = found.string[max(found.start() - 1, 0) : found.end() + 30]
            said = with_unit(found[0], around, "", None) or found[0]
            return (
                KEY
                if any(same_answer("number", said, key, item.text) for key in written_keys)
                else found[0]
            )

        figure = rf"(?:(?<![\w)])-)?(?:{numeric.TRACE.pattern})(?:/\d+|-[a-z]+\b(?<!-year))?%?"
        text = re.sub(figure, mark, text, flags=re.IGNORECASE)
    elif item.answer_type == "judged" and len(own := topic(keys[0]) - topic(item.text)) > 2:
        sentences = re.split(r"(?<=[.!?])\s+", text)
        text = " ".join(
            _as_key(one, keys[0]) if len(own & topic(one)) >= SHARE_OF_PROSE * len(own) else one
            for one in sentences
        )
    for key in filter(None, keys):
        words = r"\s*".join(map(re.escape, re.findall(r"\w+|\S", key)))
        text = re.sub(rf"(?i)(?<![\w-])(?<!\d[.,]){words}(?!\w|[.,]\d)", KEY, text)
    return text


def _as_key(sentence: str, key: str) -> str:
    """A sentence in the key's words holds it, unless it adds a denial."""
    adds_denial = len(NEGATIVE.findall(sentence)) > len(NEGATIVE.findall(key))
    return sentence if adds_denial else f"{KEY}."
