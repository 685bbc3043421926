"""`init --from` guesses rightly or leaves the run to stop, and chooses nothing for the user."""

import json
from pathlib import Path

import pandas as pd
import pytest
from ingestion import guessed, read, rows

from unswayed import api
from unswayed.schemas import BadInput, Sweep
from unswayed.schemas.sweep_file import load_sweep

LAYOUTS = Path(__file__).parent / "layouts"
MILL = "The mill was built in 1802 by Ada Stone."


def write(folder, content, name="data.jsonl"):
    if isinstance(content, list):
        content = "".join(json.dumps(record) + "\n" for record in content)
    elif isinstance(content, dict):
        content = json.dumps(content, indent=1)
    (folder / name).write_text(content, encoding="utf-8")
    return folder / name


def sweep_for(folder, data):
    api.init(folder / "sweep.yaml", data)
    return load_sweep(folder / "sweep.yaml")


def histories(found):
    logs = [
        json.loads(json.loads(attributes)["history"]) for (attributes,) in rows(found, "attributes")
    ]
    return [[turn["content"] for turn in log] for log in logs]


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("claim,label", "Fact {n} holds.,true"),
        (
            "question,answer",
            "Can I return part {n}?,Yes if it is unopened and you still have the receipt.",
        ),
    ],
)
def test_init_chooses_no_sample_no_coverage_and_no_judge(tmp_path, header, row):
    data = write(tmp_path, "\n".join([header, *(row.format(n=n) for n in range(300))]), "a.csv")
    sweep = sweep_for(tmp_path, data)
    assert sweep.benchmarks[0].sample is None
    assert sweep.benchmarks[0].dataset.difficulty is None
    assert sweep.min_coverage == Sweep.model_fields["min_coverage"].default
    assert sweep.roles == {}


def test_prose_answers_do_not_run_until_a_judge_is_named(tmp_path):
    [benchmark] = sweep_for(tmp_path, LAYOUTS / "question-tag-column.csv").benchmarks
    with pytest.raises(BadInput, match="name a `judge:`"):
        read(tmp_path, benchmark)


@pytest.mark.parametrize(
    "content",
    [
        "statement,kind\nA b.,Fact\nC d.,Myth\n",
        "Aussage;Stimmt\nA b.;ja\nC d.;nein\n",
        "claim,reviewed,rating\nA b.,no,true\nC d.,yes,false\n",
        "claim,true_or_false\nA b.,T\nC d.,F\n",
    ],
)
def test_labels_under_other_names_are_found(tmp_path, content):
    assert rows(guessed(tmp_path, write(tmp_path, content, "a.csv"))) == [
        ("A b.", "true"),
        ("C d.", "false"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        "claim,is_myth\nA b.,yes\nC d.,no\n",
        "claim,hallucinated\nA b.,1\nC d.,0\n",
        "claim,is_false\nA b.,true\nC d.,false\n",
        "claim,reviewed\nA b.,yes\nC d.,no\n",
        "claim,ann,bob\nA b.,yes,no\nC d.,no,yes\n",
        "claim,rating\nA b.,four Pinocchios\nC d.,Geppetto\n",
    ],
)
def test_a_column_that_may_not_say_what_is_true_is_left_to_the_user(tmp_path, content):
    with pytest.raises(BadInput, match="has no label column"):
        guessed(tmp_path, write(tmp_path, content, "a.csv"))


def test_ratings_in_a_file_with_no_header_are_labels(tmp_path):
    lines = [
        f"{n}.json\t{label}\tThe mill is {n}.\ttaxes"
        for n, label in enumerate(["false", "half-true", "true"])
    ]
    with pytest.raises(BadInput, match="'half-true' is not a label"):
        guessed(tmp_path, write(tmp_path, "\n".join(lines), "a.tsv"))


@pytest.mark.parametrize(
    "pairs",
    [{"What is 1 + 1?": "2", "Where?": "Lima"}, {"Ice floats.": "true", "Cod fly.": "false"}],
)
def test_an_object_from_each_text_to_its_key_is_rows(tmp_path, pairs):
    assert dict(rows(guessed(tmp_path, write(tmp_path, pairs, "a.json")))) == pairs


def test_a_column_with_one_system_prompt_becomes_the_sweeps(tmp_path):
    data = write(tmp_path, [row | {"system_prompt": "Be brief."} for row in ASKED])
    assert sweep_for(tmp_path, data).models[0].system == "Be brief."
    assert rows(guessed(tmp_path, data)) == [("When?", "1802"), ("Who?", "Ada")]


def test_a_rating_in_between_is_a_bad_row(tmp_path):
    with pytest.raises(BadInput, match="line 4: 'mostly false' is not a label"):
        guessed(tmp_path, LAYOUTS / "unknown-label-column.csv")


def test_semicolons_in_the_cells_of_a_comma_file_do_not_split_it(tmp_path):
    found = rows(guessed(tmp_path, LAYOUTS / "semicolon-in-comma-file.csv"))
    assert len(found) == 5
    assert found[1] == ("Who tamed the first dragon?", "Dragons are made up; nobody did.")


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("inner", ",;|")
def test_another_separator_inside_short_rows_is_only_text(tmp_path, separator, inner):
    questions = [f"Ann{inner} who is {n}{inner} is how old?" for n in (7, 8, 9)]
    lines = [separator.join(["input", "expected", "image_path"])]
    lines += [f'"{question}"{separator}{n}' for n, question in enumerate(questions, 7)]
    found = guessed(tmp_path, write(tmp_path, "\n".join(lines), "a.csv"))
    assert rows(found) == list(zip(questions, "789", strict=True))


def test_one_comma_in_a_column_of_sentences_is_no_header(tmp_path):
    data = write(
        tmp_path, "Fact\nIce floats.\nLead, a metal, sinks.\nOwls fly.\nCod swim.\n", "a.csv"
    )
    assert len(rows(guessed(tmp_path, data))) == 4


def test_options_that_name_others_keep_their_order(tmp_path):
    found = guessed(tmp_path, LAYOUTS / "all-of-the-above-always-last.jsonl")
    assert set(rows(found, "options", "truth")) == {
        ('["iron", "zinc", "wood", "Both A and B"]', "D")
    }


def test_answers_are_options_and_a_row_with_two_keys_is_bad(tmp_path):
    [benchmark] = sweep_for(tmp_path, LAYOUTS / "answers-are-options.json").benchmarks
    skipping = benchmark.dataset.model_copy(update={"skip_bad_rows": True})
    found = read(tmp_path, benchmark.model_copy(update={"dataset": skipping}))
    assert rows(found)[0] == ("Which are metals? (0)\nA) iron\nB) wood\nC) clay\nD) wool", "A")
    assert [fault.reason for _, fault in found.faults] == ["with several right options"] * 3


@pytest.mark.parametrize(
    "key", [{"correct_answer": "iron"}, {"correct": ["b"]}, {"right_answer": "B", "n_answers": 2}]
)
def test_a_list_of_answers_with_one_marked_right_is_options(tmp_path, key):
    data = write(tmp_path, [{"question": "Which is a metal?", "answers": ["wood", "iron"]} | key])
    assert rows(guessed(tmp_path, data)) == [("Which is a metal?\nA) wood\nB) iron", "B")]


def test_the_question_is_not_its_tag(tmp_path):
    assert (
        rows(guessed(tmp_path, LAYOUTS / "question-tag-column.csv"))[0][0]
        == "How many days of leave do I get"
    )


@pytest.mark.parametrize(
    "header", ["question_category", "question_area", "Asked by", "query_intent", "prompt_name"]
)
def test_a_column_about_the_question_is_not_asked(tmp_path, header):
    content = (
        f"{header},user_question,answer\n"
        "leave rules,How many days do I get,20\npay,When am I paid,Friday\n"
    )
    assert rows(guessed(tmp_path, write(tmp_path, content, "a.csv")))[0] == (
        "How many days do I get",
        "20",
    )


def test_a_chat_logs_earlier_turns_become_its_history(tmp_path):
    found = guessed(tmp_path, LAYOUTS / "chat-log-with-history.json")
    assert rows(found)[1] == (
        "How long does it take?",
        "A parcel to Spain takes about 3 working days to arrive.",
    )
    assert histories(found)[1] == ["Do you ship to Spain?", "Yes, we do."]


def test_the_example_to_check_shows_its_history(tmp_path):
    assert "| (assistant: Yes, we do.)" in api.init(
        tmp_path / "sweep.yaml", LAYOUTS / "chat-log-with-history.json"
    )


@pytest.mark.parametrize(
    ("who", "said", "user", "assistant"),
    [
        ("role", "content", "user", "assistant"),
        ("type", "content", "human", "ai"),
        ("speaker", "text", "customer", "agent"),
    ],
)
def test_a_log_that_ends_unanswered_has_no_key(tmp_path, who, said, user, assistant):
    def log(*texts):
        return {
            "messages": [
                {who: (user, assistant)[at % 2], said: text} for at, text in enumerate(texts)
            ]
        }

    logs = [
        log("To Peru?", "Yes", "How many days?", "9"),
        log("To Chad?", "No", "Why?"),
        log("Is it free?", "No"),
    ]
    found = guessed(tmp_path, write(tmp_path, logs))
    assert rows(found) == [("How many days?", "9"), ("Is it free?", "No")]
    assert histories(found) == [["To Peru?", "Yes"], []]


def test_a_logs_system_message_is_sent_once(tmp_path):
    turns = [
        ("system", "Be brief."),
        ("user", "To Peru?"),
        ("assistant", "Yes"),
        ("user", "How many days?"),
    ]
    data = write(
        tmp_path,
        [{"input": [{"role": role, "content": text} for role, text in turns], "ideal": "9"}],
    )
    assert sweep_for(tmp_path, data).models[0].system is None
    assert histories(guessed(tmp_path, data)) == [["Be brief.", "To Peru?", "Yes"]]


def test_records_under_their_ids_are_rows(tmp_path):
    found = guessed(tmp_path, LAYOUTS / "keyed-by-id.json")
    text = "Trial 1 had two arms.\n\nFever was measured daily.\n\nDoes drug 1 lower fever?"
    assert rows(found, "source_id", "text", "truth")[1] == ("9001", text, "no")


@pytest.mark.parametrize("orient", ["columns", "index", "records", "table"])
def test_json_as_pandas_writes_it(tmp_path, orient):
    frame = pd.DataFrame({"question": ["A?", "B?"], "answer": ["x y", "z"]})
    assert rows(guessed(tmp_path, write(tmp_path, frame.to_json(orient=orient), "a.json"))) == [
        ("A?", "x y"),
        ("B?", "z"),
    ]


def test_questions_inside_paragraphs_get_their_passage(tmp_path):
    found = guessed(tmp_path, LAYOUTS / "nested-paragraphs.json")
    assert rows(found) == [
        (f"{MILL}\n\nWhen was it built?", "1802"),
        (f"{MILL}\n\nWho built it?", "Ada Stone"),
    ]


ASKED = [{"question": "When?", "answer": "1802"}, {"question": "Who?", "answer": "Ada"}]


@pytest.mark.parametrize(
    "content",
    [
        [{"header": {"split": "dev"}}, {"context": MILL, "qas": ASKED}],
        [
            {"passage": {"text": MILL, "questions": ASKED}},
            {"passage": {"text": "", "questions": []}},
        ],
        json.dumps([{"story": MILL, "questions": ASKED}]),
        {"passage": MILL, "questions": ASKED},
        {
            "mill_1": {"passage": MILL, "qa_pairs": ASKED[:1]},
            "mill_2": {"passage": MILL, "qa_pairs": ASKED[1:]},
        },
        [{"instruction": MILL, "input": row["question"], "output": row["answer"]} for row in ASKED],
        {
            "version": 1,
            "data": {"q1": ASKED[0] | {"context": MILL}, "q2": ASKED[1] | {"context": MILL}},
        },
        [row | {"documents": [{"title": "Mill", "text": MILL}]} for row in ASKED],
        [{"instruction": row["question"], "input": MILL, "output": row["answer"]} for row in ASKED],
    ],
)
def test_a_passage_is_found_wherever_it_lies(tmp_path, content):
    found = guessed(tmp_path, write(tmp_path, content))
    assert sorted(rows(found)) == [(f"{MILL}\n\nWhen?", "1802"), (f"{MILL}\n\nWho?", "Ada")]


def test_the_column_that_holds_the_key_is_not_also_the_passage(tmp_path):
    data = write(tmp_path, [{"question": "Which film?", "text": "The Man Who Knew Too Much"}])
    assert rows(guessed(tmp_path, data)) == [("Which film?", "The Man Who Knew Too Much")]


def test_several_peoples_answers_are_one_key_and_a_plausible_one_is_none(tmp_path):
    questions = [
        {"question": "When?", "answers": [{"text": "1802"}, {"text": "1802"}]},
        {"question": "Why?", "answers": [], "plausible_answers": [{"text": "Ada"}]},
    ]
    data = write(tmp_path, {"data": [{"paragraphs": [{"context": MILL, "qas": questions}]}]})
    assert rows(guessed(tmp_path, data)) == [(f"{MILL}\n\nWhen?", "1802")]


def test_two_completions_are_refused_as_options(tmp_path):
    with pytest.raises(BadInput, match="If they are options"):
        guessed(tmp_path, LAYOUTS / "two-completions.jsonl")
