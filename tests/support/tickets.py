"""A small dataset in which one question names a person, for the tests of erasure."""

NAME = "Zoë O'Quill"
WORD = "quill"
"""A part of the name that a plain search of bytes can find."""


def tickets(project, count=6, **options):
    """Return a benchmark whose question 1 names a customer, and has their address in a column."""
    rows = []
    for n in range(count):
        question = {"question": f"What is sum #{n}?", "answer": 1000 + n, "distractor": 3000 + n}
        rows.append(question | {"team": "ab"[n % 2], "to": ""})
    rows[1] |= {"question": f'What is sum #1, for "{NAME}"?', "to": "12 Wombat Lane"}
    return {
        "protocol": "certainty",
        "dataset": project.write_csv("tickets.csv", rows),
        "slices": ["team"],
        "confidence": "none",
        **options,
    }
