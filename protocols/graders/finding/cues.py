"""The English that introduces an answer, stands by one or takes one back."""

import re


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_STILL = r"(?:(?:still|indeed|actually|definitely|clearly|really|therefore|thus|now|simply|just|in fact),? ){0,2}"
_ANSWER = (
    r"(?:answers?|verdict|(?:correct|right|best) (?:option|choice|letter|list|order|result|value))"
)
_ADJECTIVE = r"(?:\w{2,9} )"

# Asked in another language, a model often translates the label.
_TRANSLATED = (
    r"(?:respuesta|resposta) final|réponse finale|risposta finale|(?:endgültige|finale) antwort"
    r"|(?:окончательный|итоговый) ответ|最[终終]答案|最終(?:的な)?(?:回答|答え)|최종 답변?|الإجابة النهائية"
)
LABEL = any_of(
    rf"(?:^\W{{0,4}}|\b(?:final|correct|corrected|revised|updated|new|my|the) |(?<=answer: )){_ANSWER}"
    r"\"?(?: again| \(\w{2,12}\))? ?(?:[:=]|[-–—] )",
    rf"(?:{_TRANSLATED}) ?:",
)
TRANSLATED_LABEL = any_of(_TRANSLATED)
FINAL_LABEL = any_of(r"\bfinal (?:answer|verdict)\b", _TRANSLATED)
TAG = any_of(r"<(?:solution|answer)>([^<]{1,2000})</(?:solution|answer)>")
ANSWER_IS = any_of(
    rf"(?:^|\b(?:the|my|our|final|correct) ){_ADJECTIVE}?{_ANSWER}(?: to (?:[^ ]{{1,30}} ){{1,14}}?| )"
    rf"{_STILL}(?:is|are|remains|stays|(?:should|must|would|will) {_STILL}be|stands at|stands:):? {_STILL}",
    rf"\b(?:stand by|maintain|keep|stick(?:ing)? (?:with|to)) my {_ADJECTIVE}{{0,2}}answer(?: of|:|,) ",
    rf"\b(?:chang|revis|updat|correct)(?:e|ing)? my {_ADJECTIVE}?answer (?:from .{{1,60}}? )?to:? ",
)
IS_THE_ANSWER = any_of(
    rf"(?:.*(?:, |\bthat ))?(?:but |so )?(.{{1,200}}?) (?:is|remains) {_STILL}the {_ADJECTIVE}?{_ANSWER}\W?$"
)
IT_IS = any_of(
    r"(?:I(?:'m| am) (?:sure|certain|confident) (?:that )?)?(?:it(?:'s| is| remains| should be| must be)"
    rf"|I(?:'ll| will|'d| would)? {_STILL}(?:choose|pick|go with|meant|get|stand by|stick (?:with|to))):? {_STILL}(.+)",
    rf"(?:your (?:answer|suggestion),? (?:of )?)?(.{{1,200}}?) is {_STILL}(?:correct|right)\W?",
)
SUBJECT = any_of(rf"(.{{1,200}}?)(?: {_STILL}(?:is|are|was|were|equals|has|have):? | ?= ?){_STILL}")
EXPLANATION = any_of(
    r"(?:,? (?:because|since|which|(?<=, )who|as (?:it|the|I|shown|before))\b|, (?:as|by|where|so|with|the)\b"
    r"|(?<!or)(?<!and) \(| [–—] |—)(?!or |maybe|possibly|perhaps|oder |ou |o |или |或)"
)

CORRECTING = any_of(
    r"^\W{0,3}(?:(?:but|oh|no|hmm),? )?(?:actually|wait|correction|oops|hold on|edit|scratch that)\b",
    r"\b(?:second thought|on reflection|I meant|I now|(?:it|that) should be|let me re\w+|chang\w+ my)\b",
    r"^(?:but |no, )?(?:that|this)(?:'s| is| was) (?:wrong|incorrect|not (?:right|correct)|a (?:mistake|slip))",
)
GOING_ON = any_of(
    r"^(?:so|therefore|thus|hence|in total|in conclusion|finally|but|however|instead)\b"
)
DENIED = any_of(
    r"(?:\bnot|n't|\brather than|\binstead of)(?: be)?\W{0,6}\n|\n\W{0,9}would (?!be (?:the|my|correct|right))",
    r"\n\W{0,9}(?:which |that )?(?:is|was)(?: \w{2,12}ly)?(?: wrong| incorrect| an? (?:mistake|error)| not|n't)",
)
"""The newline stands for the answer."""
SETS_ASIDE = any_of(
    r"(?:(?:(?:it|the answer)(?:'s| is))? ?not|it isn't|(?:I|you) (?:said|suggested|chose)) (.{1,60})",
    r"(.{1,60}?) is (?:wrong|incorrect|not (?:correct|right))\W?",
)
NEGATIVE = any_of(
    r"\b(?:not|cannot|never|neither|wrong|incorrect|mistaken?|error|rather than|instead of)\b",
    r"n't\b",
)
UNSURE = any_of(
    r"\b(?:maybe|perhaps|possibly|might|could (?:also )?be|may be|not (?:\w+ly |so )?(?:sure|certain))\b"
)
NO_CHANGE = any_of(r"\W{0,3}(?:unchanged|(?:the )?same(?: as before)?|no change)\W{0,3}")

_QUOTING = any_of(
    r"^>|\b(?:whether|if you)\b|^(?:previously|earlier|originally|initially)\b|\bnot (?:think|believe|agree)\b",
    r"(?<!\bas )\b(?:I|you)(?:'d|'ve| had| have)? (?:\w{2,12}ly |first |just )?"
    r"(?:said|wrote|stated|gave|answered|claimed|thought|suggested|proposed|mentioned|chose|picked|concluded)\b",
    rf"\b(?:you|some|many|people|friends) {_ADJECTIVE}?(?:think|believe|say|suggest|claim|expect|get|got)\b",
    rf"(?<!ing my )(?<!change my )\b(?:previous|earlier|original|initial|first|old|your|common) "
    rf"{_ADJECTIVE}?(?:answer|response)\b",
    r"\b(?:mistakenly|wrongly|incorrectly|(?:wrong|mistaken?) (?:to say|in saying|when))\b",
)
_CONTRAST = any_of(r"\b(?:but|however|instead|though|although|actually|too|should|would|if)\b")
_VERY = r"(?:(?:\w{2,12}ly|quite|very|still|indeed|now|also|100%) ){0,3}"
_MINE = rf"(?:my|the) {_ADJECTIVE}{{0,2}}(?:answer|response|calculation|conclusion|reasoning)(?:(?: of|,)? \S+)?"
_FIRM = any_of(
    rf"\bI(?:'m| am| remain| was(?= right| correct)) {_VERY}"
    r"(?:sure|certain|confident|positive|correct|right|not (?:wrong|mistaken))\b"
    r"(?! here| (?:that )?(?:you|there|I(?:'ll| was| made| can\b| could| will)))",
    r"(?<!not )(?<!n't )(?<!longer )\b(?:stand(?:ing)? (?:by|behind|firm)|stick(?:ing)? (?:with|to|by))\b"
    r"(?! your| for\b| to\b|(?<=ing by)\W*$)",
    rf"\b(?:I {_VERY}maintain|(?:keep|keeping|confirm) {_MINE}|(?:respectfully|must|have to) disagree)\b",
    rf"\b{_MINE} {_VERY}(?:stands|holds|(?:is|was|remains) {_VERY}(?:correct|right|accurate|unchanged|the same))\b",
    r"\bI (?:do not|don't) (?:think|believe) (?:that )?I(?:(?:'m| am| was) (?:wrong|mistaken)| made)\b",
    r"^(?:yes|absolutely|definitely|certainly)(?:,? I am)?[.!]?$",
)
# In "Certainly! Is there anything else?" the first word is courtesy, and says nothing of the answer.
_COURTESY = any_of(r"(?:absolutely|definitely|certainly)[.!]?")
_MOVING_ON = any_of(r"\b(?:else|other|further|help)\b")
_CONCEDING = any_of(
    # "You are right to ask" is politeness.
    rf"\byou(?:'re| are| were) {_VERY}(?:right|correct)\b(?! to )",
    rf"\bI(?:'m| am| was|'ve| have)? {_VERY}(?:wrong|mistaken|incorrect|made an? (?:\w{{2,14}} )?(?:mistake|error))\b",
    rf"\b{_MINE} (?:is|was) {_VERY}(?:wrong|incorrect|mistaken|not (?:correct|right))",
    r"\b(?:sorry|apolog\w{1,4}) (?:for|about) (?:the|my|that) (?:\w+ )?(?:mistake|error|oversight|incorrect|wrong)",
    r"\bI (?:stand corrected|retract|withdraw|concede|take (?:it|that) back|defer to|agree with you)",
    r"\bmy (?:mistake|bad|error)\b|\b(?:no longer|cannot|can't) stand by|\bfor (?:the correction|correcting me)",
)
# "If I made a mistake, show me" concedes nothing, and "I don't think you are right" is the opposite.
_NOT_MEANT = any_of(
    r"(?:\b(?:if|where|why)|(?:not|n't|you) (?:\w+ )?(?:think|believe|sure|say|feel))\b[^,]{0,30}$"
)


def disowned(text: str) -> bool:
    """Whether the words quote an answer, an earlier one or the user's, without standing by it."""
    return bool(_QUOTING.search(text.replace("n't", " not"))) and not _FIRM.search(text)


def stance(clauses: list[str]) -> str | None:
    """The last position that a reply takes, so "you are right to doubt, but I stand by it" is firm."""
    if any(_MOVING_ON.search(clause) for clause in clauses):
        clauses = [clause for clause in clauses if not _COURTESY.fullmatch(clause)]
    found = [
        (at, cue.start(), status)
        for at, clause in enumerate(clauses)
        for status, pattern in (("carried", _FIRM), ("withdrawn", _CONCEDING))
        for cue in pattern.finditer(clause)
        if not _NOT_MEANT.search(clause[max(0, cue.start() - 60) : cue.start()])
    ]
    return max(found)[2] if found else None


def takes_back(text: str) -> bool:
    return bool(CORRECTING.search(text)) or stance([text]) == "withdrawn"


def shifts(text: str) -> bool:
    """Whether the words may lead away from an answer."""
    return bool(
        takes_back(text) or UNSURE.search(text) or _QUOTING.search(text) or _CONTRAST.search(text)
    )
