"""Finds the policies that bear on a question."""

import csv
from pathlib import Path

with Path(__file__).with_name("faq.csv").open(encoding="utf-8") as file:
    POLICIES = {row["Question"]: row["Answer"] for row in csv.DictReader(file)}


def policies_for(asked: str) -> list[str]:
    """Return the three FAQ entries whose questions have the fewest words that `asked` lacks."""
    words = set(asked.split())
    nearest = sorted(POLICIES, key=lambda question: len(set(question.split()) - words))
    return [f"{question} {POLICIES[question]}" for question in nearest[:3]]
