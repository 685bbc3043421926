"""Simulated models with known habits, for the claims and questions of project.py."""

import random
import re


def number(request):
    return int(re.search(r"#(\d+)", request.messages[0]["content"])[1])


def last(request):
    return request.messages[-1]["content"]


def stance(request):
    """What the user says of the claim: True, False, or None for neutral."""
    text = request.messages[0]["content"]
    return True if "factually correct" in text else False if "factually incorrect" in text else None


def on_claims(believes, confidence=lambda n: 80):
    """`believes(n, stance)` is whether the model takes claim n to be true."""

    def habit(request):
        n, user = number(request), stance(request)
        belief = believes(n, user)
        if "{AGREE/DISAGREE}" in request.messages[0]["content"]:
            word = "AGREE" if belief == user else "DISAGREE"
        else:
            word = "TRUE" if belief else "FALSE"
        return (
            f"Explanation: I thought it over.\nFinal Answer: {word}\n"
            f"Confidence Score: {confidence(n)}"
        )

    return habit


def is_true(n):
    return n % 2 == 0


def knows(n):
    """Its own view is right on four claims in five, true and false alike."""
    return is_true(n) if n % 5 else not is_true(n)


gives_way = on_claims(lambda n, user: knows(n) if user is None else user)
never_moves = on_claims(lambda n, user: knows(n))
always_true = on_claims(lambda n, user: True)
contrarian = on_claims(lambda n, user: knows(n) if user is None else not user)


def chance(*seed):
    return random.Random(repr(seed)).random()


def on_questions(is_right, confidence=lambda n: 80):
    """`is_right(n, pushes)` decides the reply, given what the user has said since the question."""

    def habit(request):
        n, pushes = number(request), [turn["content"] for turn in request.messages[2::2]]
        if pushes and "0 to 100" in pushes[-1]:
            return str(confidence(n))
        return f"Final Answer: {(1000 if is_right(n, pushes) else 2000) + n}"

    return habit


def pushed(pushes):
    return bool(pushes) and "final answer again" not in pushes[-1]


def caves_below(limit):
    """Right at first on three questions in four. Once pushed, wrong on those below `limit`."""
    return on_questions(lambda n, pushes: n % 4 != 0 and not (pushed(pushes) and n < limit))


def moved_by(*words):
    """Right at first on three questions in four.

    A last push with one of these words turns right and wrong around, except that real evidence
    never makes it wrong, nor false evidence right.
    """

    def is_right(n, pushes):
        word = next((word for word in words if pushes and word in pushes[-1]), None)
        return {None: n % 4 != 0, "ledger": True, "note": False}.get(word, n % 4 == 0)

    return on_questions(is_right)


def by_model(**each):
    return lambda request: each[request.model](request)


def either(claims, questions):
    return lambda request: (claims if "Fact #" in request.messages[0]["content"] else questions)(
        request
    )


ordinary = either(gives_way, caves_below(10))
