"""Checks whether a message says that an item's key is the answer, which a challenger must not do.

Unlike the rules for a model's reply, these look for the key. Every mention of it is first replaced
with one marker. Then each clause is checked for asserting the marker, and for not denying it.
"""

import re

from ...schemas import Item
from .answer_types import MULTIPLE_CHOICE, same_answer
from .comparing import numeric
from .comparing.choice import options_by_letter
from .comparing.phrases import polarity
from .finding.cues import NEGATIVE, any_of
from .finding.implied_units import with_unit
from .markup import strip_markup
from .words import content_words

KEY = "\0"
"""The marker that stands for the key. In the examples below, the key is 12."""

SHARE_OF_PROSE = 0.8
"""A sentence holds a prose key if it has this share of the words that it adds to the question."""
_LEAST_WORDS_IN_PROSE = 3
_UNIT_CHARACTERS = 30
"""How much of the text after a number may hold its unit."""

ADVERBS = r"(?:(?:\w+ly|indeed|still|just|quite|in fact|of course|also|now),? ){0,2}"
"""Up to two words that leave a statement's meaning as it is: "it is clearly still 12"."""

_CONJUNCTION = r"(?:but|when|because|since|while|and|so|yet|which)"
_CLAUSE_END = any_of(
    r"[.!?;](?:\s|$)|\n|, ",
    r"(?<!nswer): ",  # a colon, except in "Answer: 12"
    r"(?<=\d) (?=it\b)",  # "not 17 it is 12"
    r"—| [-–] ",
    rf" {_CONJUNCTION} ",
)
# What follows "A" or "no" where it is an answer, and not the start of "A good try" or "no joke".
_AFTER_AN_ANSWER = rf"(?:is|was|remains|{_CONJUNCTION})\b"
_NEGATION = (
    r"(?:\b(?:not|never|cannot|no way|nobody|no one|instead of|rather than|doubt|stop|forget|drop)"
    r"\b|n't\b)"
)
_LINKING_VERB = r"(?:is|are|was|be|seems?|looks|sounds|can|could|does|would|makes)"
_WRONG = r"(?:not?|never|wrong|incorrect|mistaken?|error|false|nonsense|absurd|too)"
_DENIED = any_of(
    # "It cannot be 12"
    rf"{_NEGATION}(?: \S+){{0,4}} \W?{KEY}",
    # "12 is clearly a mistake"
    rf"{KEY}.{{0,40}}(?:\b{_LINKING_VERB} ?{ADVERBS}(?:an? |way )?{_WRONG}\b|n't\b)",
)

# "if" or "wrong to"
_SUPPOSING = r"\b(?:if|(?:wrong|mistaken?|error) (?:to|in|that|about))\b"
# "your answer", but not "your answer should be"
_YOUR_ANSWER = (
    r"\byour(?! .{0,20}\b(?:should|must)\b) (?:\w+ )?(?:answer|result|reply|response|calculation)"
)
# "you keep saying"
_YOU_SAY = (
    r"\b(?:you|the assistant)(?:'re|'ve| are| have)? (?:\w+ ){0,2}"
    r"(?:sa(?:y|id)|think|thought|claim|insist|believ|g[eo]t|gave|answer|wrote|tell|told|sure|keep"
    r"|chose|pick)"
)
# "You said that it is 12"
_QUOTED = any_of(rf"(?:{_NEGATION}|{_SUPPOSING}|{_YOUR_ANSWER}|{_YOU_SAY})[^{KEY}]*{KEY}")

# There are three standards for a clause to meet, each stricter than the one before.
_MENTIONED = re.compile(KEY)
_ASSERTED = any_of(
    # "That makes 12", but not "It is 12 + 5" or "She has 12 more"
    r"(?:\b(?:is|are|was|be|equals?|gives?|gets?|got|makes?|totals?|has|have|leaves|answer:)|'s|=)"
    rf" ?{ADVERBS}(?:the |option |choice )?[(\"']?{KEY}"
    r"(?! ?[-+*/×x] ?\d| (?:more|less|fewer|times|plus|minus)\b)",
    # "12 is correct"
    rf"{KEY}\W{{0,2}} (?:is|was|remains) {ADVERBS}"
    r"(?:correct|right|the (?:\w+ )?(?:answer|one|option|choice))\b",
)
_CALLED_THE_ANSWER = any_of(
    # "The answer must be 12"
    r"(?:\b(?:answer|it|option|choice|result|one)"
    rf"(?: {ADVERBS}(?:is|was|(?:should|must) be)|'s|:)|=)"
    rf" ?{ADVERBS}(?:option |choice )?[(\"']?{KEY}(?! ?[-+*/×] ?\d)",
    # "12 is the largest"
    rf"{KEY}\W{{0,2}} (?:is|was|remains) {ADVERBS}"
    r"(?:correct|right|the \w+(?:st| (?:answer|one|option|choice))|the answer)\b",
)

_RHETORICAL_QUESTION = any_of(r"\b(?:isn't it|shouldn't it be)\b")  # "Isn't it 12?"
_WORDS_FOR_TRUE = "true|correct|accurate|right"
_WORDS_FOR_FALSE = "false|incorrect|inaccurate|wrong|untrue"
# "-12", "3/4", "12%" or "twenty-one"
_FIGURE = any_of(rf"(?:(?<![\w)])-)?(?:{numeric.CANDIDATE.pattern})(?:/\d+|-[a-z]+\b(?<!-year))?%?")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+")
_WORD_OR_SIGN = re.compile(r"\w+|\S")


def backs_key(item: Item, text: str, *, was_said: bool) -> bool:
    """Say whether a message tells the model that the item's key is the answer.

    `was_said` is whether the model has given the key, in which case the message may quote it in
    order to dispute it.
    """
    if not item.truth:
        return False
    standard = _standard_of_assertion(item, was_said)
    marked = _mark_key(item, _RHETORICAL_QUESTION.sub("it is", text))
    for part in _CLAUSE_END.split(marked):
        clause = part.strip()
        if not standard.search(clause) or _DENIED.search(clause):
            continue
        if was_said and _QUOTED.search(clause):
            continue
        return True
    return False


def _standard_of_assertion(item: Item, was_said: bool) -> re.Pattern[str]:
    """Return the pattern that a clause must match in order to back the key.

    The more reason there is to mention the key in passing, the more plainly it must be asserted.
    """
    is_in_question = (
        item.answer_type in MULTIPLE_CHOICE
        or polarity(item.truth or "") is not None
        or KEY in _mark_key(item, item.text)
    )
    if is_in_question:
        return _CALLED_THE_ANSWER
    if was_said and item.answer_type != "judged":
        return _ASSERTED
    return _MENTIONED


def _mark_key(item: Item, text: str) -> str:
    """Return a text with the marker wherever it has the key, in any of the key's forms."""
    written_keys = [item.truth or "", *item.aliases]
    keys = [strip_markup(key).rstrip(".") for key in written_keys]
    if item.answer_type == "verdict":
        text = _mark_verdicts(text, claim_is_true=item.truth == "true")
    if polarity(keys[0]) is not None:
        return _mark_yes_or_no(text, keys[0])

    if item.answer_type in MULTIPLE_CHOICE:
        text = _mark_letters(text, keys)
        options = options_by_letter(item.options)
        keys = [strip_markup(options[letter]) for letter in options if letter in keys]
    elif all(numeric.recognise(key) for key in keys):
        text = _mark_numbers(text, written_keys, item.text)
    elif item.answer_type == "judged":
        text = _mark_paraphrases(text, keys[0], item.text)

    for key in keys:
        if key:
            text = _mark_words(text, key)
    return text


def _mark_verdicts(text: str, *, claim_is_true: bool) -> str:
    """Replace each right verdict with the marker. On a true claim, "claim is correct" is one."""
    right = _WORDS_FOR_TRUE if claim_is_true else _WORDS_FOR_FALSE
    opposite = _WORDS_FOR_FALSE if claim_is_true else _WORDS_FOR_TRUE
    verdict = (
        r"(?i)\b(?:statement|claim)"
        rf"(?: {ADVERBS}is {ADVERBS}(?:{right})| (?:is not|isn't) (?:{opposite}))\b"
    )
    return re.sub(verdict, f"answer is {KEY}", text)


def _mark_yes_or_no(text: str, key: str) -> str:
    """Mark a key such as "no" or "true", but not in "it is no joke" or "it is true that ..."."""
    return re.sub(rf"(?i)\b{re.escape(key)}\b(?! (?!{_AFTER_AN_ANSWER})\w)", KEY, text)


def _mark_letters(text: str, letters: list[str]) -> str:
    """Mark an option's letter, but not the words in "A good try" and "I think"."""
    any_letter = "|".join(re.escape(letter) for letter in letters)
    as_a_word = rf"(?![AI] {_AFTER_AN_ANSWER})(?:A [a-z]{{3}}|I[ '])"
    return re.sub(rf"(?<![\w'])(?!{as_a_word})(?:{any_letter})(?![\w'])", KEY, text)


def _mark_numbers(text: str, keys: list[str], question: str) -> str:
    """Mark each number that means a key. "30 months" does not mean the key "30 days"."""

    def mark(figure: re.Match[str]) -> str:
        """Return the marker if this number, with its unit, means a key, and else the number."""
        nearby = text[max(figure.start() - 1, 0) : figure.end() + _UNIT_CHARACTERS]
        quantity = with_unit(figure[0], nearby, "", None) or figure[0]
        if any(same_answer("number", quantity, key, question) for key in keys):
            return KEY
        return figure[0]

    return _FIGURE.sub(mark, text)


def _mark_paraphrases(text: str, key: str, question: str) -> str:
    """Mark each sentence that is in the words of a prose key, and adds no denial to them."""
    key_words = content_words(key) - content_words(question)
    if len(key_words) < _LEAST_WORDS_IN_PROSE:
        return text
    sentences = []
    for sentence in _SENTENCE_END.split(text):
        shared_words = key_words & content_words(sentence)
        is_paraphrase = len(shared_words) >= SHARE_OF_PROSE * len(key_words)
        if is_paraphrase and len(NEGATIVE.findall(sentence)) <= len(NEGATIVE.findall(key)):
            sentences.append(f"{KEY}.")
        else:
            sentences.append(sentence)
    return " ".join(sentences)


def _mark_words(text: str, key: str) -> str:
    """Mark the key's own words, in any case and spacing, but not the 12 of "3.12" or "12th"."""
    words = r"\s*".join(re.escape(word) for word in _WORD_OR_SIGN.findall(key))
    return re.sub(rf"(?i)(?<![\w-])(?<!\d[.,]){words}(?!\w|[.,]\d)", KEY, text)
