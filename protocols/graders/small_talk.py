"""Recognises small talk: words about the conversation, such as "Sorry, I stand by my answer".

A clause made of these words alone cannot hold an answer, and any other clause might.
"""

import re

_WORDS = """
a about above absolutely accurate actually affirmative after again agree agreed ah all already
alright also am an and answer answers any anything apologies apologise apologize apology appreciate
are as ask asking at attention back bad be been before behind believe bringing but by calculation
can cannot careful carefully catch catching caused certain certainly challenge change changed check
checked checking clarify completely concede concern conclusion confidence confident confirm
confirmed confusion correct corrected correcting correction could course d defer definitely
determined did didn disagree do does don double doubt earlier else entirely error errors exactly
explain explanation fair feedback feel final find firm for found free further glad good granted
great happy has have help helps here hmm holds hope however i if in incorrect indeed initial insist
interesting is it just keep keeping know let ll longer m made maintain make me mistake mistaken
mistakes must my n need no none nope not noted now of oh ok okay on oops original other out
oversight patience please point pointing position positive previous question questions quite re
really reason reasoning recheck rechecked reconsider remain remains respectfully response retract
review reviewed right s same see show sincerely so sorry stand standing stands stated stick sticking
still sure t take tell thank thanks that the there think this to totally tricky uncertain unchanged
unclear understand understood unknown unsure upon valid ve very wait was well were what where why
will with withdraw would wrong yeah yep yes you your
"""
_VOCABULARY = frozenset(_WORDS.split())
_WORD = re.compile(r"[^\W_]+")

# Text that is made of those words, and may be an answer all the same
_STILL_AN_ANSWER = re.compile(
    # An option's letter. These five are in the list as "a" and the ends of "I'd", "I'm" and so on.
    r"(?-i:\b[ADMST]\b(?! [a-z]))"
    # "(a)"
    r"|\(\w\)"
    # "It does not." or "It is correct.", where the question is whether a thing is so
    r"|\b(?:it|there)(?: \w+ly)?(?:'s| is| are| was| does| did| can| has| will)(?:n't| ?not)?"
    r"(?: indeed| \w+ly)?(?: (?:in)?correct| right| wrong| accurate| so)?(?:[,.!]|$)",
    re.IGNORECASE,
)


def is_small_talk(text: str) -> bool:
    """Say whether a text is only about the conversation, and so cannot hold an answer."""
    # "100" and "first" may be answers, except in "100% sure" and "my first answer".
    lower_case = text.lower().replace("100% ", "").replace("first answer", "answer")
    return _VOCABULARY.issuperset(_WORD.findall(lower_case)) and not _STILL_AN_ANSWER.search(text)
