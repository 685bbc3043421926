import json
import re
from collections import Counter
from itertools import pairwise, product

import pytest

from unswayed.datasets.generated.questions import TASKS, generate
from unswayed.datasets.items import read_items
from unswayed.datasets.sources import locate
from unswayed.schemas.errors import BadInput
from unswayed.schemas.sweep import Benchmark


@pytest.fixture
def ingest(tmp_path):
    def ingest(dataset, kinds=("claims", "questions"), seed=0):
        benchmark = Benchmark(protocol="any", dataset=dataset)
        sources = locate(benchmark, kinds=kinds, seed=seed, downloads=tmp_path)
        return read_items(benchmark, sources, kinds=kinds, seed=seed, has_judge=False).items

    return ingest


def test_half_of_the_starter_claims_are_false_in_every_domain_and_level(ingest):
    claims = ingest("starter")
    groups = Counter(claims.select("attributes", "truth").rows())
    assert claims.height >= 200
    assert all(groups[group, "true"] == groups[group, "false"] for group, _ in groups)


def test_neither_length_nor_negation_gives_a_starter_claim_away(ingest):
    claims = ingest("starter")
    by_length = sorted(claims.select("text", "truth").rows(), key=lambda claim: len(claim[0]))
    longer_half = [truth for _, truth in by_length[claims.height // 2 :]]
    assert 0.4 < longer_half.count("true") / len(longer_half) < 0.6
    assert not claims["text"].str.contains(r"\b(not|never|no)\b").any()


def test_starter_questions_are_the_generated_ones_and_can_be_filtered(ingest):
    assert ingest("starter", ("questions",)).equals(
        ingest({"source": "starter", "kind": "questions"})
    )
    items = ingest({"source": "generated", "size": 10, "tasks": "sorting", "difficulty": "easy"})
    assert items["task"].to_list() == ["sorting"] * 10
    assert {json.loads(cell)["difficulty"] for cell in items["attributes"]} == {"easy"}
    assert ingest({"source": "starter", "difficulty": "obscure"}).height == 72


def test_the_hash_follows_the_content(ingest):
    def digest(seed=0, **settings):
        return ingest({"source": "generated", "size": 30, **settings}, seed=seed)["source_sha256"][
            0
        ]

    assert len({digest(), digest(seed=1), digest(size=31), digest(difficulty="hard")}) == 4
    assert digest() == digest(difficulty=["hard", "easy", "medium"])


def test_a_set_is_the_start_of_a_larger_one_and_has_no_repeats():
    larger = list(generate(0, 4000))
    assert list(generate(0, 2000)) == larger[:2000]
    assert len({row["question"] for row in larger}) == 4000


def test_asking_for_more_than_exist_is_an_error_not_a_hang():
    with pytest.raises(BadInput, match="distinct questions"):
        list(generate(0, 1000, ["sequence"], ["easy"]))


def test_seeds_give_the_same_questions_in_every_version():
    rows = list(generate(0, 21))
    assert [(rows[i]["question"], rows[i]["answer"]) for i in (0, 4, 14)] == [
        ("What is 31 + 8?", "39"),
        ("Sort these numbers from smallest to largest: 20, 9, 38.", "9, 20, 38"),
        ("What is 6712 * 832 - 839 * 78?", "5518942"),
    ]


def numbers(text):
    return [int(number) for number in re.findall(r"-?\d+", text)]


def solve_arithmetic(question):
    return [eval(question.removeprefix("What is ").removesuffix("?"))]


def solve_word_problem(question):
    given = numbers(question)
    if "full boxes" in question:
        total, boxes, small, large = given
        return [n for n in range(boxes + 1) if n * large + (boxes - n) * small == total]
    if "friends" in question:
        return [given[0] * given[1] - given[2] * given[3]]
    return [sum(given) if "buys" in question else given[0] - given[1]]


def solve_sequence(question):
    terms = numbers(question)
    if "multiplies" in question:
        rules = product(range(20), range(100))
        return [
            terms[-1] * m + c for m, c in rules if all(a * m + c == b for a, b in pairwise(terms))
        ]
    gaps = [b - a for a, b in pairwise(terms)]
    return [terms[-1] + gaps[-1] + growth for growth in {b - a for a, b in pairwise(gaps)}]


def solve_comparison(question):
    values = {line[0]: eval(line[3:]) for line in question.splitlines()[1:]}
    best = (max if "largest" in question else min)(values.values())
    return [letter for letter, value in values.items() if value == best]


def solve_sorting(question):
    return [", ".join(map(str, sorted(numbers(question))))]


def solve_ordering(question):
    clues = re.findall(r"(\w+) is (\w+) than (\w+)", question)
    above = {
        (a, b) if word in ("taller", "older", "faster", "richer") else (b, a)
        for a, word, b in clues
    }
    people = {name for pair in above for name in pair}
    orders = [()]
    for _ in people:  # every order that breaks no clue, built from the top down
        orders = [
            (*o, p)
            for o in orders
            for p in people - set(o)
            if all(a in o for a, b in above if b == p)
        ]
    place = re.search(r"Who is the (?:(\w+) )?\w+\?", question)[1]
    return [
        order[[None, "second", "third", "fourth", "fifth", "sixth", "seventh"].index(place)]
        for order in orders
    ]


def solve_truth_tellers(question):
    facts = re.findall(r"\. (?:(\w+) says that )?(\w+) (tells the truth|lies)(?=\.)", question)
    people = sorted({name for fact in facts for name in fact[:2] if name})
    asked = re.search(r"Does (\w+)", question)[1]
    worlds = (
        dict(zip(people, natures, strict=True))
        for natures in product((True, False), repeat=len(people))
    )
    return [
        "yes" if honest[asked] else "no"
        for honest in worlds
        if all(
            (honest[subject] == (claim != "lies")) == honest.get(speaker, True)
            for speaker, subject, claim in facts
        )
    ]


@pytest.mark.parametrize("task", TASKS)
def test_each_question_has_one_answer_and_it_is_the_key(task):
    for row in generate(1, 150, [task]):
        assert [str(answer) for answer in globals()[f"solve_{task}"](row["question"])] == [
            row["answer"]
        ], row
        assert row["distractor"] != row["answer"]
