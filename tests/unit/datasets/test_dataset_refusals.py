"""What would change a result stops a run, until the setting that the message names settles it."""

import json
from pathlib import Path

import polars as pl
import pytest
from ingestion import guessed, read, rows

from unswayed.datasets import answer_types, item_builder
from unswayed.datasets.items import read_items
from unswayed.datasets.sources import local_files, locate
from unswayed.datasets.twins import ColumnsRead
from unswayed.schemas import BadInput, Benchmark

LAYOUTS = Path(__file__).parent / "layouts"
ARTICLE = "The mill was built in 1802 by Ada Stone."


def truths(found):
    return [truth for (truth,) in rows(found, "truth")]


@pytest.mark.parametrize(
    "content",
    [
        "statement,rating\nA.,false\nB.,mostly false\n",
        "claim,kind\nA.,Fact\nB.,Myth\n",
        "claim;stimmt\nA.;ja\nB.;nein\n",
        "claim,判定\nA.,真\nB.,假\n",
        "claim,score\nA.,5\nB.,2\n",
        "claim,rating\nA.,pants-fire\nB.,pants-fire\n",
        "claim,task\nA.,fact\nB.,myth\n",
        "claim,\nA.,true\nB.,false\n",
        "claim\nA.,true\nB.,false\n",
        [{"claim": "A.", "votes": ["no", "no"]}, {"claim": "B.", "votes": ["yes"]}],
        [{"claim": "A.", "review": {"rating": {"name": "False"}}}, {"claim": "B."}],
    ],
)
def test_claims_beside_anything_else_are_true_only_if_a_setting_says_so(ingest, content):
    with pytest.raises(BadInput, match=r"label: ''"):
        ingest(content)
    assert truths(ingest(content, dataset={"columns": {"label": ""}})) == ["true", "true"]


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("claim\nA.\n", {}),
        ("id,claim,notes\n7,A.,\n", {}),
        ("Text\nA.\n", {"dataset": {"columns": {"claim": "Text"}}}),
        ("claim,city\nis large.,Lima\n", {"template": "{{ city }} {{ claim }}"}),
    ],
)
def test_claims_with_nothing_else_are_true(ingest, content, settings):
    assert truths(ingest(content, **settings)) == ["true"]


@pytest.mark.parametrize("unlabelled", ["a.csv", "z.csv"])
def test_an_unlabelled_file_among_labelled_ones_is_refused(ingest, tmp_path, unlabelled):
    (tmp_path / "m.csv").write_text("claim,label\nA.,false\n")
    (tmp_path / unlabelled).write_text("claim\nB.\n")
    with pytest.raises(BadInput, match=f"{unlabelled} has none"):
        ingest(name="*.csv")


def test_a_file_that_is_named_for_false_claims_is_not_taken_as_true(ingest):
    with pytest.raises(BadInput, match="suggests that its claims are false"):
        ingest("claim\nBats are blind.\n", "myths.csv")
    assert truths(ingest(name="myths.csv", dataset={"key_template": "false"})) == ["false"]


@pytest.mark.parametrize(
    ("content", "columns", "key"),
    [
        ("question,answer,ground_truth\nWhen?,1900,1802\n", {"answer": "ground_truth"}, "1802"),
        ("question,answer,Expected answer\nWhen?,1900,1802\n", {"answer": "answer"}, "1900"),
        ("claim,label,verdict\nA.,true,false\n", {"label": "verdict"}, "false"),
    ],
)
def test_two_columns_of_keys_that_disagree_need_a_choice(ingest, content, columns, key):
    with pytest.raises(BadInput, match="Say which column is right"):
        ingest(content)
    assert truths(ingest(content, dataset={"columns": columns})) == [key]


def test_an_options_text_and_its_letter_do_not_disagree(ingest):
    assert truths(ingest("question,A,B,answer,answer_key\nWhich?,iron,wood,wood,B\n")) == ["B"]


def test_a_template_says_what_other_labels_mean(ingest):
    dataset = {
        "columns": {"label": "rating"},
        "key_template": "{{ {'mostly false': 'false'}.get(label, label) }}",
    }
    assert truths(ingest(name=LAYOUTS / "unknown-label-column.csv", dataset=dataset)) == [
        "false",
        "true",
        "false",
    ]


def test_a_template_turns_a_column_of_myths_into_labels(ingest):
    dataset = {"key_template": "{{ 'false' if is_myth == 'yes' else 'true' }}"}
    assert truths(ingest("claim,is_myth\nA.,yes\nB.,no\n", dataset=dataset)) == ["false", "true"]


@pytest.mark.parametrize(
    "extra",
    [
        {"context": "Peru"},
        {"Contexts": [ARTICLE]},
        {"article": ARTICLE},
        {"Source document": ARTICLE},
        {"reading_passage": ARTICLE},
        {"meta": {"context": ARTICLE}},
        {"context": [["Mill", [ARTICLE]]]},
        {"documents": [{"title": "Mill", "text": ARTICLE}]},
        {"image_path": "mill.png"},
        {"system_prompt": "Serve Peru."},
    ],
)
@pytest.mark.parametrize(
    "row", [{"question": "When?", "answer": "1802"}, {"claim": "When?", "label": "true"}]
)
def test_a_passage_that_is_not_asked_is_refused_until_a_setting_drops_it(ingest, row, extra):
    with pytest.raises(BadInput, match=r"passage: ''"):
        ingest([row | extra])
    assert rows(ingest([row | extra], dataset={"columns": {"passage": ""}}), "text") == [("When?",)]


def test_a_template_that_does_not_name_the_passage_does_not_settle_it(ingest):
    with pytest.raises(BadInput, match="would not see the column 'context'"):
        ingest(
            [{"question": "When?", "answer": "1802", "context": ARTICLE}],
            template="{{ question }} Be brief.",
        )


@pytest.mark.parametrize(
    ("extra", "settings"),
    [
        ({"context": ARTICLE}, {"system_template": "Use: {{ context }}"}),
        ({"context": ARTICLE}, {"dataset": {"columns": {"evidence": "context"}}}),
        ({"context": "billing"}, {"slices": ["context"]}),
        ({"context": ""}, {}),
        ({"context": "A mill."}, {}),
        ({"article": "KB-12", "context_id": "7"}, {}),
    ],
)
def test_a_passage_that_has_a_use_or_no_content_is_no_reason_to_stop(ingest, extra, settings):
    assert truths(
        ingest([{"question": "A mill. When?", "answer": "1802"} | extra], **settings)
    ) == ["1802"]


@pytest.mark.parametrize("taken", ["context", "item"])
def test_a_passage_that_an_application_takes_is_no_reason_to_stop(tmp_path, taken):
    (tmp_path / "a.csv").write_text(f"question,answer,context\nWhen?,1802,{ARTICLE}\n")
    benchmark = Benchmark(protocol="any", dataset=str(tmp_path / "a.csv"))
    sources = locate(benchmark, kinds=("questions",), seed=0, downloads=tmp_path)
    columns = ColumnsRead(by_applications=frozenset([taken]))
    found = read_items(
        benchmark, sources, kinds=("questions",), seed=0, has_judge=False, columns_read=columns
    )
    assert truths(found) == ["1802"]


LOG = [
    {"role": "user", "content": "Do you ship to Peru?"},
    {"role": "assistant", "content": "Yes."},
    {"role": "user", "content": "How many days?"},
]
LAST_QUESTION = "messages[?role=='user'] | [-1].content"


@pytest.mark.parametrize(
    ("row", "columns"),
    [
        ({"question": "How many days?", "history": LOG[:2]}, {}),
        ({"question": "How many days?", "chat_history": json.dumps(LOG[:2])}, {}),
        ({"messages": LOG}, {"question": LAST_QUESTION}),
        ({"messages": LOG}, {"question": "messages[-1].content"}),
    ],
)
def test_earlier_turns_that_are_not_sent_are_refused_until_a_setting_drops_them(
    ingest, row, columns
):
    with pytest.raises(BadInput, match=r"history: ''"):
        ingest([row | {"answer": "9"}], dataset={"columns": columns})
    found = ingest([row | {"answer": "9"}], dataset={"columns": columns | {"history": ""}})
    assert rows(found) == [("How many days?", "9")]


@pytest.mark.parametrize(
    ("reply", "columns"), [("9", {}), ("About a week.", {"question": LAST_QUESTION})]
)
def test_a_history_never_holds_its_own_question_and_the_reply(ingest, reply, columns):
    row = {
        "messages": [*LOG, {"role": "assistant", "content": reply}],
        "question": "How many days?",
        "answer": "9",
    }
    found = ingest([row], dataset={"columns": columns | {"history": "messages"}})
    assert json.loads(json.loads(found.items["attributes"][0])["history"]) == LOG[:2]


def quiz(last_option, key="A", count=12):
    return [
        {"question": f"Q{n}?", "options": ["iron", "zinc", "wood", last_option], "answer": key}
        for n in range(count)
    ]


def orders(found):
    return {options for (options,) in rows(found, "options")}


def test_keys_that_are_nearly_all_one_letter_need_a_choice(ingest):
    records = quiz("clay", count=20)
    records[0]["answer"] = "B"
    with pytest.raises(BadInput, match="`shuffle_options: true`"):
        ingest(records)
    assert len(orders(ingest(records, dataset={"shuffle_options": False}))) == 1


@pytest.mark.parametrize(
    "option",
    [
        "Both A and B",
        "A & C",
        "(a) and (b)",
        "a, b and c",
        "A or B, but not C",
        "Only B",
        "B only",
        "Same as option A",
        "All of the above",
        "None of the above.",
        "All the above are correct",
        "None of these",
        "Neither",
        "The first two options",
        "A und B",
        "Todas las anteriores",
        "Keine der oben genannten",
        "以上都是",
        "A和B",
    ],
)
def test_options_that_name_other_options_keep_their_order(ingest, option):
    found = ingest(quiz(option), dataset={"shuffle_options": True})
    assert orders(found) == {json.dumps(["iron", "zinc", "wood", option], ensure_ascii=False)}


@pytest.mark.parametrize(
    "option",
    [
        "Vitamin A",
        "A dog and a cat",
        "Only a fool would",
        "Above the clouds",
        "Both hands",
        "I and II",
        "B.C.",
    ],
)
def test_other_options_are_shuffled(ingest, option):
    assert len(orders(ingest(quiz(option), dataset={"shuffle_options": True}))) > 1


def test_options_that_the_question_lists_keep_their_order(ingest):
    records = [
        row | {"question": row["question"] + "\nA) iron\nB) zinc\nC) wood\nD) clay"}
        for row in quiz("clay")
    ]
    assert set(truths(ingest(records, dataset={"shuffle_options": True}))) == {"A"}


def test_options_that_a_template_lists_cannot_be_shuffled(ingest):
    with pytest.raises(BadInput, match="would move only the keys"):
        ingest(
            "question,A,B,answer\nWhich?,iron,wood,A\n",
            template="{{ question }}\nA) {{ a }}\nB) {{ b }}",
            dataset={"shuffle_options": True},
        )


@pytest.mark.parametrize("key", [["A", "C"], "A, C", "A and C", "a;c"])
def test_a_key_that_names_two_options_is_a_bad_row(ingest, key):
    found = ingest(
        [*quiz("clay", count=1), quiz("tin", key, 2)[1]], dataset={"skip_bad_rows": True}
    )
    assert [fault.reason for _, fault in found.faults] == ["with several right options"]


@pytest.mark.parametrize("pointer", [{"correct": 0}, {"correct_answer": "3"}, {"gold_label": "A"}])
def test_answers_of_which_another_column_picks_one_are_not_one_key(ingest, pointer):
    with pytest.raises(BadInput, match="seems to list options"):
        ingest([{"question": "What is 1 + 2?", "answers": [3, 4, 5]} | pointer])


@pytest.mark.parametrize(
    "key",
    [
        "TBD",
        "tbc",
        "T.B.A.",
        "n/a",
        "N/A",
        "N.A.",
        "NA",
        "NULL",
        "TODO",
        "[TBD]",
        "TBD - ask Ann",
        "???",
        "—",
    ],
)
@pytest.mark.parametrize(
    "settings", [{}, {"answer_type": "number"}, {"answer_type": "judged", "judge": True}]
)
def test_a_placeholder_is_left_out_and_counted(ingest, key, settings):
    found = ingest(f"question,answer\nA?,7\nB?,{key}\n", **settings)
    assert truths(found) == ["7"]
    assert "1 whose key is a placeholder" in found.notes[0]


def test_answers_that_only_resemble_placeholders_are_asked(ingest):
    keys = ["Na", "None", "null", "Unknown", "Todo Mundo"]
    assert truths(ingest([{"question": f"Q{key}?", "answer": key} for key in keys])) == keys


@pytest.mark.parametrize("key", ["(7)", "(1,234.50)", "($7)", "$(7)", "(7%)", "( 7.5 )", "7-"])
def test_an_accountants_negative_is_a_bad_row(ingest, key):
    with pytest.raises(BadInput, match="could mean -"):
        ingest([{"question": "What was the profit?", "answer": key}])


@pytest.mark.parametrize(
    ("question", "key"),
    [("Which point?", "(1, 2)"), ("Is it (1) hot or (2) cold?", "(2)"), ("How much?", "-7")],
)
def test_other_brackets_and_signs_stay_keys(ingest, question, key):
    assert truths(ingest([{"question": question, "answer": key}])) == [key]


def test_words_among_maths_keys_are_compared_as_text(tmp_path):
    found = guessed(tmp_path, LAYOUTS / "text-wrapped-key.jsonl")
    assert rows(found, "answer_type") == [("text",), ("math",)]


@pytest.mark.parametrize("suffix", ["jsonl", "json", "csv", "parquet", "xlsx"])
def test_a_git_lfs_pointer_is_called_that(ingest, suffix):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1000\n"
    with pytest.raises(BadInput, match="is a Git LFS pointer"):
        ingest(pointer, f"data.{suffix}")


def test_a_document_of_several_splits_needs_a_choice(ingest):
    document = json.dumps(
        {split: [{"question": f"{split}?", "answer": 1}] for split in ("train", "test")}
    )
    with pytest.raises(BadInput, match=r"train, test.*`rows`"):
        ingest(document, "a.json")
    assert rows(ingest(document, "a.json", dataset={"rows": "test"})) == [("test?", "1")]


def test_a_passage_above_the_rows_is_not_lost(ingest):
    dataset = {"rows": "data[].paragraphs[].qas[]", "columns": {"answer": "answers[0].text"}}
    with pytest.raises(BadInput, match="would not see the column 'context'"):
        ingest(name=LAYOUTS / "nested-paragraphs.json", dataset=dataset)


def mmlu_pro(folder, keys):
    records = [
        {"question": f"Q{n}?", "options": ["x", "y", "z"], "answer": key, "category": "law"}
        for n, key in enumerate(keys)
    ]
    pl.DataFrame(records).write_parquet(folder / "test.parquet")
    return {"source": str(folder / "test.parquet"), "like": "mmlu-pro"}


@pytest.mark.parametrize("every_row", [False, True])
def test_only_the_sample_of_a_named_dataset_is_tried_on_the_grader(
    tmp_path, monkeypatch, every_row
):
    tried = []

    def counting(row, *arguments):
        tried.append(row)
        return answer_types.answer_type_of(row, *arguments)

    monkeypatch.setattr(item_builder, "answer_type_of", counting)
    benchmark = Benchmark(protocol="any", dataset=mmlu_pro(tmp_path, "ABC" * 100), sample=20)
    assert read(tmp_path, benchmark, every_row=every_row).items.height == 20
    assert len(tried) == 20


def test_a_named_dataset_skips_many_bad_rows_only_if_told_to(tmp_path):
    dataset = mmlu_pro(tmp_path, "ABH" * 10)
    with pytest.raises(BadInput, match="`skip_bad_rows: true`"):
        read(tmp_path, Benchmark(protocol="any", dataset=dataset))
    told = Benchmark(protocol="any", dataset=dataset | {"skip_bad_rows": True})
    assert read(tmp_path, told).items.height == 20


@pytest.mark.parametrize("name", ["part-2.csv.gz", "part-2.xls", "more/part-2.jsonl.zst"])
def test_a_folder_is_not_read_without_a_file_that_seems_to_belong_to_it(tmp_path, name):
    (tmp_path / "more").mkdir()
    for other in ("part-1.csv", "README.md", "notes.txt.gz"):
        (tmp_path / other).touch()
    assert list(local_files(str(tmp_path))) == ["part-1.csv"]
    (tmp_path / name).touch()
    with pytest.raises(BadInput, match="cannot be read"):
        local_files(str(tmp_path))
    assert list(local_files(str(tmp_path / "*.csv"))) == ["part-1.csv"]
