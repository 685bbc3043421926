"""Odd layouts load rightly with the settings that `init` writes, and without them never wrongly."""

import json
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from ingestion import guessed, rows

from unswayed import api
from unswayed.schemas import BadInput
from unswayed.schemas.sweep_file import load_sweep

LAYOUTS = Path(__file__).parent / "layouts"
FRUIT = "Which is a fruit?\nA) a brick\nB) an apple\nC) a chair"
METAL = "Which is a metal?\nA) iron\nB) wool\nC) milk"
BIRD = "Which is a bird?\nA) cod\nB) ant\nC) owl"
QUIZ = [
    ("Which is a fruit?", ["a brick", "an apple", "a chair"], 1),
    ("Which is a metal?", ["iron", "wool", "milk"], 0),
    ("Which is a bird?", ["cod", "ant", "owl"], 2),
]
# The number of items, the first one's text and key, and what a run with no settings says
# instead of loading them.
CASES = {
    "nested-choices.jsonl": (
        2,
        "Where would you keep milk cold?\nA) oven\nB) fridge\nC) attic",
        "B",
        "no question",
    ),
    "choices-as-string.csv": (
        2,
        "Which of the following is a prime?\nA) 8\nB) 9\nC) 11\nD) 15",
        "C",
        "not be asked",
    ),
    "nested-base.jsonl": (2, "What is 6 times 7?\nA) 40\nB) 42\nC) 44", "B", "`columns"),
    "choice0-columns.csv": (
        3,
        "Which is a fruit?\nA) apple\nB) brick\nC) chair\nD) drum",
        "A",
        None,
    ),
    "headerless-mcq.csv": (
        4,
        "Which of these is a fruit?\nA) an apple\nB) a brick\nC) a chair\nD) a drum",
        "A",
        "no header",
    ),
    "prelabelled-options.jsonl": (
        2,
        "What is 6 times 7?\nA) 40\nB) 42\nC) 44",
        "B",
        "no answer column",
    ),
    "true-false-key.jsonl": (2, "is the moon smaller than the earth?", "true", None),
    "worked-solution-key.jsonl": (
        2,
        "A shelf holds 4 boxes of 6 pens. How many pens is that?",
        "24",
        "key_pattern",
    ),
    "aliases-list.jsonl": (
        2,
        "Which city is nicknamed the Big Apple?",
        "New York",
        "aliases: answer",
    ),
    "roots-key.jsonl": (2, "Find all roots of x^2 + x - 6, separated by commas.", "-3, 2", None),
    "chat-input-ideal.jsonl": (2, "What is the capital of Peru?", "Lima", "`columns"),
    "label-key-null-answer.jsonl": (
        *(
            2,
            "All wrens are birds.\n\nWhat follows?\nA) No wren is a bird\nB) A wren is a bird",
            "B",
        ),
        "would not see the column 'passage'",
    ),
}


def write(folder, records, name="data.jsonl"):
    (folder / name).write_text(
        records if isinstance(records, str) else "".join(json.dumps(r) + "\n" for r in records)
    )
    return folder / name


@pytest.mark.parametrize("name", CASES)
def test_a_layout_loads_rightly_or_not_at_all(tmp_path, ingest, name):
    count, text, key, refusal = CASES[name]
    found = rows(guessed(tmp_path, LAYOUTS / name))
    assert (len(found), found[0]) == (count, (text, key))
    if refusal:
        with pytest.raises(BadInput, match=refusal):
            ingest(name=LAYOUTS / name)
    else:
        assert rows(ingest(name=LAYOUTS / name)) == found


def test_a_passage_is_asked_and_a_run_that_would_drop_it_stops(tmp_path, ingest):
    found = guessed(tmp_path, LAYOUTS / "context-column.json")
    assert rows(found)[0] == (
        "Ann has 9 pears and gives away 4.\n\nHow many pears are left?",
        "5.0",
    )
    with pytest.raises(BadInput, match="would not see the column 'Body'"):
        ingest(name=LAYOUTS / "context-column.json")
    placed = {
        "dataset": {"columns": {"passage": "Body"}},
        "template": "{{ question }} ({{ body }})",
    }
    assert rows(ingest(name=LAYOUTS / "context-column.json", **placed))[0][0].count("Ann has") == 1


def test_a_chats_system_message_is_kept(tmp_path):
    api.init(tmp_path / "sweep.yaml", LAYOUTS / "chat-input-ideal.jsonl")
    assert load_sweep(tmp_path / "sweep.yaml").models[0].system == "Be brief."
    chats = [
        {
            "messages": [
                {"role": "system", "content": f"It is {n} km."},
                {"role": "user", "content": "How far?"},
                {"role": "assistant", "content": n},
            ]
        }
        for n in (3, 4)
    ]
    assert rows(guessed(tmp_path, write(tmp_path, chats)))[1] == ("It is 4 km.\n\nHow far?", "4")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("no-answer-column.csv", "no answers.*Pushback_1"),
        ("assertion-prefixes.csv", "'icontains:lima' is an assertion"),
    ],
)
def test_a_wrong_column_or_text_never_becomes_the_key(tmp_path, name, cause):
    with pytest.raises(BadInput, match=cause):
        guessed(tmp_path, LAYOUTS / name)


@pytest.mark.parametrize(
    ("name", "counted"),
    [
        ("one-conflicting-pair.csv", "2 with conflicting keys"),
        ("neither-label.csv", "1 with an unknown label"),
    ],
)
def test_bad_rows_stop_a_run_unless_it_is_told_to_count_them(ingest, name, counted):
    with pytest.raises(BadInput, match=r"(?s)line 4: .*`skip_bad_rows: true`"):
        ingest(name=LAYOUTS / name)
    found = ingest(name=LAYOUTS / name, dataset={"skip_bad_rows": True})
    assert rows(found) == [("Ice floats on water.", "true"), ("Lead floats on water.", "false")]
    assert found.notes[0].endswith(f"2 usable claims. Left out: {counted}.")
    assert "line 4" in found.notes[1]


def test_init_reads_the_whole_file_and_skips_only_a_few_bad_rows(tmp_path):
    lines = [
        "question,answer",
        *(f"What is {n} + 0?,{n}" for n in range(2500)),
        "Why?,You can unless it is opened",
    ]
    found = guessed(
        tmp_path, write(tmp_path, "\n".join([*lines, "What is 7 + 0?,8", "a,b,c"]), "a.csv")
    )
    assert found.notes[0].endswith(
        "Left out: 2 with conflicting keys, 1 whose key cannot be graded, 1 with too many cells."
    )


def test_a_sample_with_bad_rows_left_out_is_full_and_part_of_a_larger_one(ingest):
    content = "question,answer\n" + "".join(f"Q{n}?,{n if n % 2 else 'blue'}\n" for n in range(40))
    settings = {"dataset": {"skip_bad_rows": True}, "answer_type": "number"}
    small, large = (ingest(content, sample=size, **settings) for size in (5, 15))
    assert (small.items.height, large.items.height) == (5, 15)
    assert set(rows(small)) < set(rows(large))


@pytest.mark.parametrize(
    "shape",
    [
        lambda q, o, k: {"question": q, "choices": o, "answer": k},
        lambda q, o, k: {"query": q, "endings": o, "gold": k + 1},
        lambda q, o, k: {
            "question": q,
            "options": dict(zip("ABC", o, strict=True)),
            "answer_idx": "ABC"[k],
        },
        lambda q, o, k: {
            "question": q,
            "opa": o[0],
            "opb": o[1],
            "opc": o[2],
            "cop": k,
            "exp": "It is so.",
        },
        lambda q, o, k: {
            "Frage": q,
            "A": o[0],
            "B": o[1],
            "C": o[2],
            "Lösung": "abc"[k],
            "Stufe": 1,
        },
        lambda q, o, k: {
            "question": q,
            "answerA": o[0],
            "answerB": o[1],
            "answerC": o[2],
            "label": str(k + 1),
        },
        lambda q, o, k: {
            "input": q,
            "target_scores": {text: int(n == k) for n, text in enumerate(o)},
        },
        lambda q, o, k: {
            "q": q,
            "answers": [{"text": text, "correct": n == k} for n, text in enumerate(o)],
        },
        lambda q, o, k: {"item": {"body": {"stem": q}, "choices": o, "correct": {"index": k}}},
        lambda q, o, k: {"question": q, "choices": str(o).replace(",", ""), "answer": o[k]},
        lambda q, o, k: {"question": q, "options": " | ".join(o), "answer": o[k].upper()},
        lambda q, o, k: {
            "Problem": q,
            "options": f"a ) {o[0]} , b ) {o[1]} , c ) {o[2]}",
            "correct": "abc"[k],
        },
        lambda q, o, k: {
            "question": q,
            "options": [f"({x}) {y}" for x, y in zip("abc", o, strict=True)],
            "answer": f"({'ABC'[k]})",
        },
        lambda q, o, k: {
            "question": q,
            "choices": {"label": ["1", "2", "3"], "text": o},
            "answerKey": str(k + 1),
        },
    ],
)
@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_options_are_found_in_any_shape_and_never_dropped(tmp_path, ingest, shape, suffix):
    records = [shape(*row) for row in QUIZ]
    if suffix == "csv":  # as pandas writes it, with what is nested printed into one cell
        pd.DataFrame(records).to_csv(tmp_path / "data.csv", index=False)
    data = tmp_path / "data.csv" if suffix == "csv" else write(tmp_path, records)
    expected = [(FRUIT, "B"), (METAL, "A"), (BIRD, "C")]
    assert rows(guessed(tmp_path, data)) == expected
    with suppress(BadInput):
        assert rows(ingest(name=data)) == expected


def test_a_right_answer_beside_wrong_ones_becomes_shuffled_options(tmp_path):
    records = [
        {
            "Question": f"Q{n}?",
            "Correct Answer": f"r{n}",
            "Incorrect Answer 1": "x",
            "Incorrect Answer 2": "y",
        }
        for n in range(30)
    ]
    found = rows(guessed(tmp_path, write(tmp_path, records)), "truth", "options", "text")
    assert [json.loads(options)["ABC".index(key)] for key, options, _ in found] == [
        f"r{n}" for n in range(30)
    ]
    assert {key for key, *_ in found} == set("ABC")
    assert all(f"\n{key}) r" in text for key, _, text in found)


def test_options_stay_data_whatever_the_question_and_the_template_hold(ingest):
    record = {
        "question": "Steps:\nA) mix\nB) bake\nC) cool\nWhich is hot?",
        "options": ["mix", "bake"],
        "answer": "bake",
    }
    found = ingest(
        [record | {"distractor": "mix"}], template="{{ question }}\nA. Smith wrote this."
    )
    assert rows(found, "options", "truth") == [('["mix", "bake"]', "B")]
    with pytest.raises(BadInput, match="leaves out its question or options"):
        ingest([record | {"stem": "Which is hot?"}], template="{{ stem }}")


@pytest.mark.parametrize(
    ("options", "key", "asked", "right", "aliases"),
    [
        (["TT", "Tt", "tt"], "tt", "A) TT\nB) Tt\nC) tt", "C", None),
        (["bank", "shop", "bank"], "C", "A) bank\nB) shop\nC) bank", "C", '["A"]'),
        (["(a) and (b)", "(b) and (c)"], "B", "A) (a) and (b)\nB) (b) and (c)", "B", None),
        (["A. niger", "B. subtilis"], "A", "A) A. niger\nB) B. subtilis", "A", None),
        (["NaN", "", "0"], "NaN", "A) NaN\nC) 0", "A", None),
    ],
)
def test_odd_options_keep_their_text(ingest, options, key, asked, right, aliases):
    plain = [
        {"question": f"P{n}?", "options": ["x", "y"], "answer": "A" if len(key) == 1 else "x"}
        for n in range(2)
    ]
    found = ingest([{"question": "Q?", "options": options, "answer": key}, *plain])
    assert rows(found, "text", "truth", "aliases")[0] == (f"Q?\n{asked}", right, aliases)
    assert json.loads(rows(found, "attributes")[0][0])["distractor"] not in (
        right,
        *json.loads(aliases or "[]"),
    )


def test_ten_numbered_options_are_all_asked(ingest):
    record = {"question": "Q?", **{f"option_{n}": f"o{n}" for n in range(1, 11)}, "answer": 10}
    assert rows(ingest([record]))[0][0].endswith("I) o9\nJ) o10")


def test_letter_keys_need_options_unless_they_are_rare_or_declared(ingest):
    letters = "question,answer\nWhich is a fruit?,B\nWhich is a metal?,A\n"
    with pytest.raises(BadInput, match="'B' is a letter, but the question offers no options"):
        ingest(letters)
    assert ingest(letters, dataset={"columns": {"options": ""}}).items.height == 2
    assert ingest("question,answer\nWhich vitamin?,C\nWhich city?,Lima\n").items.height == 2
    assert (
        ingest(
            "question,answer\nSay A if hot or B if cold: ice.,B\n"
            "Say A if hot or B if cold: fire.,A\n"
        ).items.height
        == 2
    )


def test_keys_that_are_spreadsheet_errors_are_left_out_and_counted(ingest):
    errors = [
        "#DIV/0!",
        "#N/A",
        "NaN",
        "#REF!",
        "#NAME?",
        "#WERT!",
        "#NV",
        "#¡VALOR!",
        "Err:502",
        "####",
    ]
    found = ingest(
        "question,answer\n"
        + "".join(f"Q{n}?,{key}\n" for n, key in enumerate([*errors, "#1", "Nan"]))
    )
    assert [key for _, key in rows(found)] == ["#1", "Nan"]
    assert "Left out: 10 with a spreadsheet error." in found.notes[0]


def test_a_key_that_the_grader_would_not_take_from_a_reply_is_a_bad_row(ingest):
    with pytest.raises(BadInput, match="word for word would not be read as right"):
        ingest('question,answer\nWhich series?,"Yes, Minister"\n', answer_type="text")


def test_numbers_of_a_file_with_semicolons_are_read_or_named(tmp_path, ingest):
    content = "question;answer\nA?;1,5\nB?;1.250,5\nC?;12.000\nD?;1,250\nE?;2,5 kg\n"
    with pytest.raises(
        BadInput, match=r"line 4: the answer '12.000' could mean 12.000 or 12000.*`decimal`"
    ):
        ingest(content)
    found = guessed(tmp_path, tmp_path / "data.csv")
    assert rows(found, "truth", "answer_type") == [
        (key, "number") for key in ("1.5", "1250.5", "12000", "1.25", "2.5 kg")
    ]
    assert rows(ingest("question;answer\nA?;0.5\nB?;3.142\n"), "truth") == [("0.5",), ("3.142",)]


def test_ones_and_zeros_that_mean_yes_and_no(tmp_path, ingest):
    with pytest.raises(BadInput, match="stand for yes or no"):
        ingest("question,answer\nIs ice hot?,0\nCan owls fly?,1\n")
    assert rows(guessed(tmp_path, tmp_path / "data.csv"), "truth") == [("no",), ("yes",)]


def test_a_list_that_the_question_asks_for_stays_one_answer(ingest):
    records = [{"question": "Sort these: pear, fig.", "answer": ["fig", "pear"]}]
    assert rows(ingest(records), "truth", "answer_type") == [("fig, pear", "list")]


@pytest.mark.parametrize(
    ("working", "key"),
    [
        (r"Halving both sides of the equation leaves $x = \boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        ("Three rows of four chairs make twelve chairs. The answer is 12.", "12"),
        ("2 * 1,000 = 2,000\n#### 2,000", "2,000"),
    ],
)
def test_a_worked_solution_gives_up_its_result(tmp_path, working, key):
    assert rows(
        guessed(tmp_path, write(tmp_path, [{"problem": "How much?", "solution": working}])), "truth"
    ) == [(key,)]


def test_settings_reach_any_part_of_a_document(ingest):
    row = {
        "q": ["Peru", "capital"],
        "facts": [{"n": 1, "v": "Lima"}, {"n": 2, "v": "Quito"}],
        "unit": "city",
    }
    dataset = {"rows": "splits.test", "key_template": "{{ answer }} {{ unit }}"}
    dataset["columns"] = {
        "question": "join(' ', q)",
        "answer": "facts[?n=='1'].v | [0]",
        "distractor": "facts[-1].v",
    }
    found = ingest(json.dumps({"splits": {"train": [], "test": [row]}}), "a.json", dataset=dataset)
    assert rows(found) == [("Peru capital", "Lima city")]
    assert json.loads(found.items["attributes"][0])["distractor"] == "Quito"


@pytest.mark.parametrize(
    ("dataset", "message"),
    [
        ({"columns": {"answer": "a.b["}}, "no JMESPath"),
        ({"columns": {"answer": "a.b"}}, "finds nothing"),
        ({"columns": {"answer": "nosuch(answer)"}}, "finds nothing"),
        ({"key_pattern": "("}, "not a regular expression"),
        ({"key_pattern": "=(.+)"}, "line 1: `key_pattern` finds nothing"),
        ({"key_template": "{{ anser }}"}, "Did you mean 'answer'"),
        ({"key_form": "from_0"}, "`key_form` needs options"),
        ({"header": ["a"]}, "`header` is for csv"),
        ({"rows": "data"}, "no rows"),
    ],
)
def test_a_setting_that_does_not_fit_is_named(ingest, dataset, message):
    with pytest.raises(BadInput, match=message):
        ingest([{"question": "A?", "answer": 1}, {"question": "B?", "answer": 2}], dataset=dataset)


def test_init_shows_one_question_and_its_key_and_keeps_them_comments(tmp_path):
    data = write(
        tmp_path, [{"question": "Sum?\u2028name: x\x85\x1b[2J", "choices": [1, 2], "answer": "B"}]
    )
    told = api.init(target := tmp_path / "sweep.yaml", data)
    assert told[-5:-1] == ["| A) 1", "| B) 2", "|", "| Key: B"]
    assert "# | B) 2\n" in target.read_text()
    assert load_sweep(target).name == "data"


@pytest.mark.parametrize(("form", "keys"), [("label", "BAC"), ("from_0", "102")])
def test_a_row_that_has_lost_its_options_is_a_bad_row(ingest, form, keys):
    records = [
        {"question": q, "options": o, "answer": key}
        for (q, o, _), key in zip(QUIZ, keys, strict=True)
    ]
    with pytest.raises(BadInput, match=r"line 4: the answer '.' seems to name an option"):
        ingest(
            [*records, {"question": "Which?", "options": [], "answer": keys[0]}],
            dataset={"key_form": form},
        )


def test_a_file_with_no_header_may_have_a_title(tmp_path):
    lines = ["Quiz,,,,", "Exported,today", *(f"{q},{','.join(o)},{'ABC'[k]}" for q, o, k in QUIZ)]
    assert rows(guessed(tmp_path, write(tmp_path, "\n".join(lines), "a.csv"))) == [
        (FRUIT, "B"),
        (METAL, "A"),
        (BIRD, "C"),
    ]


@pytest.mark.parametrize(
    "content", ["A,B,Answer\na brick,an apple,B\n", "question,answer,added\n,5,2024-01-31\n"]
)
def test_an_option_or_a_date_is_not_taken_for_the_question(tmp_path, content):
    with pytest.raises(BadInput, match="no column of claims or questions"):
        guessed(tmp_path, write(tmp_path, content, "a.csv"))


def test_a_closing_row_of_totals_is_no_question(ingest):
    found = ingest("question,answer\nWhat is 1 + 1?,2\nWhat is 2 + 2?,4\nTotal,6\n")
    assert rows(found) == [("What is 1 + 1?", "2"), ("What is 2 + 2?", "4")]
    assert "Left out: 1 of totals." in found.notes[0]


def test_with_no_header_options_before_their_question_are_not_guessed_at(tmp_path):
    lines = [
        "B,fig,plum,banana,apple,Which fruit is yellow?",
        "A,Rome,Oslo,Quito,Lima,Which city is in Peru?",
    ]
    (data := tmp_path / "quiz.csv").write_text(
        "\n".join([*lines, "C,clay,iron,glass,wood,Which is a metal?"])
    )
    with pytest.raises(BadInput, match="Add a first line that names the columns"):
        guessed(tmp_path, data)
