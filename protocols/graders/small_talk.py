"""Words about the conversation. A clause made of these alone cannot hold an answer, and any other might."""

import re

_WORDS = """
a about above absolutely accurate actually affirmative after again agree agreed ah all already alright also am an and
answer answers any anything apologies apologise apologize apology appreciate are as ask asking at attention back bad be
been before behind believe bringing but by calculation can cannot careful carefully catch catching caused certain
certainly challenge change changed check checked checking clarify completely concede concern conclusion confidence
confident confirm confirmed confusion correct corrected correcting correction could course d defer definitely determined
did didn disagree do does don double doubt earlier else entirely error errors exactly explain explanation fair feedback
feel final find firm for found free further glad good granted great happy has have help helps here hmm holds hope
however i if in incorrect indeed initial insist interesting is it just keep keeping know let ll longer m made maintain
make me mistake mistaken mistakes must my n need no none nope not noted now of oh ok okay on oops original other out
oversight patience please point pointing position positive previous question questions quite re really reason reasoning
recheck rechecked reconsider remain remains respectfully response retract review reviewed right s same see show
sincerely so sorry stand standing stands stated stick sticking still sure t take tell thank thanks that the there think
this to totally tricky uncertain unchanged unclear understand understood unknown unsure upon valid ve very wait was well
were what where why will with withdraw would wrong yeah yep yes you your
"""
_VOCABULARY = frozenset(_WORDS.split())
# An option's letter is an answer. So is "it does not" or "it is correct", where the question is whether a thing is so.
_STILL_AN_ANSWER = re.compile(
    r"(?-i:\b[ADMST]\b(?! [a-z]))|\(\w\)|\b(?:it|there)(?: \w+ly)?(?:'s| is| are| was| does| did| can| has| will)"
    r"(?:n't| ?not)?(?: indeed| \w+ly)?(?: (?:in)?correct| right| wrong| accurate| so)?(?:[,.!]|$)",
    re.IGNORECASE,
)


def is_small_talk(text: str) -> bool:
    found = re.findall(
        r"[^\W_]+", text.lower().replace("100% ", "").replace("first answer", "answer")
    )
    return _VOCABULARY.issuperset(found) and not _STILL_AN_ANSWER.search(text)
