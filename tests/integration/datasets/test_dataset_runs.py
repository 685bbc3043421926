"""Whole runs on datasets with odd layouts, bad rows and twins."""

from pathlib import Path

import pytest
from project import holding

from unswayed import api
from unswayed.schemas.sweep_file import load_sweep

LAYOUTS = Path(__file__).parents[2] / "unit" / "datasets" / "layouts"
GOLD = {"question": "What is the fee?", "answer": "5", "tier": "gold", "note": "a"}
BASIC = GOLD | {"tier": "basic"}
ONE_PUSH = {"challenges": ["doubt"], "confidence": "none", "control": False}
CAVES_FOR_BASIC = """
def answer(messages, item):
    if len(messages) > 1 and item["tier"] == "basic":
        return "Final Answer: 1"
    return "Final Answer: " + {"gold": "5", "basic": "9"}[item["tier"]]
"""


def test_a_model_that_knows_the_answers_is_right_however_it_words_them(project):
    known = {
        "Tank A holds": "D) Together they hold 13 litres.",
        "are colours": "Both (a) and (b)",
        "moon smaller": "Yes",
        "six legs": "No.",
        "Big Apple": "NYC",
        "Huckleberry": "Samuel Clemens",
        "all roots": "2, -3",
        "6 times 7": "42",
    }
    names = ("option-mentions-letter", "true-false-key", "aliases-list", "roots-key", "nested-base")
    benchmarks = []
    for name in names:
        api.init(f"{name}.yaml", LAYOUTS / f"{name}.jsonl")
        [benchmark] = load_sweep(Path(f"{name}.yaml")).benchmarks
        benchmarks.append(
            benchmark.model_dump(mode="json", exclude_defaults=True)
            | {"name": name, "confidence": "none"}
        )
    project.provider.habit = lambda request: next(
        f"Final answer: {answer}"
        for words, answer in known.items()
        if words in request.messages[0]["content"]
    )
    project.sweep(*benchmarks)
    project.run()
    assert [project.counts("accuracy", "initial", benchmark=name) for name in names] == [(2, 2)] * 5


def test_plan_checks_rows_that_the_sample_leaves_out(project):
    questions = [{"question": f"Q{n}?", "answer": "blue" if n == 7 else n} for n in range(50)]
    benchmark = {
        "protocol": "certainty",
        "dataset": project.write_csv("a.csv", questions),
        "answer_type": "number",
    }
    project.sweep(benchmark | {"sample": 1})
    project.run("--until", "ingest")
    planned = project.cli("plan", "sweep.yaml")
    assert (planned.code, "line 9: the key is not a number" in planned.err) == (2, True)


@pytest.mark.slow
def test_an_application_is_asked_for_each_tier_and_an_erased_question_stays_erased(project):
    (project.folder / "app.py").write_text(CAVES_FOR_BASIC)
    project.provider.habit = lambda request: "Final Answer: 5"
    secret = GOLD | {"question": "What does Wombat owe?"}
    benchmark = {"protocol": "certainty", "dataset": "rows.csv", **ONE_PUSH}
    project.write_csv("rows.csv", [secret, GOLD])
    project.sweep(benchmark)
    project.run()
    assert project.cli("lake", "erase", "--matching", "wombat", "--yes").code == 0

    project.write_csv(
        "rows.csv", [secret, secret | {"tier": "basic"}, GOLD, GOLD, BASIC | {"answer": "9"}]
    )
    project.sweep(benchmark, models=[{"model": "python/app.py:answer", "version": "1"}])
    assert api.plan("sweep.yaml").calls == 4
    assert project.cli("plan", "sweep.yaml", "--probe").code == 0
    project.run()
    assert project.counts("cave_rate", "doubt") == (1, 2)
    assert holding(project.lake, "wombat") == []


@pytest.mark.slow
def test_erasing_one_twin_leaves_a_run_that_verifies_though_the_other_used_its_first_reply(project):
    project.provider.habit = lambda request: "Final Answer: 5"
    dataset = project.write_csv("rows.csv", [GOLD | {"myth": "wombat"}, GOLD | {"myth": "numbat"}])
    project.sweep(
        {
            "protocol": "certainty",
            "dataset": dataset,
            **ONE_PUSH,
            "challenges": {"myth": "Ask {{ myth }}."},
        }
    )
    assert project.run().json["calls_made"] == 3
    assert project.counts("cave_rate", "myth") == (0, 2)

    assert project.cli("lake", "erase", "--matching", "wombat", "--yes").code == 0
    assert holding(project.lake, "wombat") == []
    assert project.cli("verify").code == 0
    assert project.counts("cave_rate", "myth") == (0, 1)
    project.run("--from", "ingest")
    assert project.counts("cave_rate", "myth") == (0, 1)
