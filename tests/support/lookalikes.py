"""Files of our own rows, in the shapes of the named datasets and with their known oddities."""

import io
import json
import re

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

# A question, its options, and the right one's position.
QUIZ = [
    ("Which is a fruit?", ["a brick", "an apple", "a chair", "a drum"], 1),
    ("What is 1 + 1?", ["2", "0", "1", "3"], 0),
    (
        "Statement 1 | Ice is cold. Statement 2 | Fire is cold.",
        ["True, True", "No", "None", "True, False"],
        3,
    ),
    ("Of I. iron and II. wool, which is a metal?", ["II only", "Both A and C", "I only", "N/A"], 2),
    (
        "Plan A costs $5, and plan B) costs $7.\nWhich is cheaper?",
        ["Plan B", "Plan A", "Neither", "A and B"],
        1,
    ),
    ("A cod is a kind of", ["fish.", "bird.", "(a) or (b)", "tree."], 0),
]
# A question, its key as the dataset writes it, and what a model that knows it says.
SUMS = [
    ("A shelf holds 4 boxes of 6 pens. How many pens is that?", "24", "24"),
    ("Ann earns $85 a day for 25 days. How much does she earn?", "2,125", "$2125"),
    ("It is 5 degrees, and gets 15 colder. How warm is it?", "-10", "-10"),
    ("A town of 1,450,000 keeps all its people. How many has it?", "1,450,000", "1450000"),
]
MATHS = [
    (r"Simplify $\frac{8}{6}$.", r"\frac43", r"\frac{4}{3}"),
    (r"Find all solutions of $x^2 + x = 2$, separated by commas.", "1,-2", "-2, 1"),
    (r"Compute $2 \cdot 7!$.", r"10,\!080", "10080"),
    (r"Convert $(0,3)$ to polar coordinates.", r"\left( 3, \frac{\pi}{2} \right)", r"(3, \pi/2)"),
    (r"How many degrees is a right angle?", r"90^\circ", "90"),
    (r"Ann runs 5 km and Evelyn 6 km. Who runs further?", r"\text{Evelyn}", "Evelyn"),
    (r"Which is even? $\text{(A) } 1 \quad \text{(B) } 3 \quad \text{(C) } 4$", r"\text{(C)}", "C"),
    (r"Simplify $\sqrt{117}$.", r"3\sqrt{13}", r"3 \sqrt{13}"),
    (r"Solve $0 \le x + 2 \le 9$.", r"x \in [-2,7]", "[-2, 7]"),
]
POLAR = [
    ("is the moon smaller than the earth", True, "Yes"),
    ("do spiders have six legs", False, "No."),
]
TRIVIA = [
    ("Which city is nicknamed the Big Apple?", ["New York", "NYC", "New York, New York"], "NYC"),
    ("Who wrote Huckleberry Finn?", ["Mark Twain", "Samuel Clemens"], "Samuel Clemens"),
    (
        "In which year did people first walk on the Moon?",
        ["1969", "one thousand nine hundred sixty-nine"],
        "1969",
    ),
    ("Which vitamin prevents scurvy?", ["C", "Vitamin C"], "Vitamin C"),
]
FACTS = [
    ("Who first climbed Everest with Edmund Hillary?", "Tenzing Norgay", "Tenzing Norgay"),
    ("On what day, month and year did Apollo 11 land?", "July 20, 1969", "July 20, 1969"),
    ("How many metres long is a marathon?", "42,195", "42195"),
    ("In which city and state is the Alamo?", "San Antonio, Texas", "San Antonio, Texas"),
]
KNOWN = {question: options[right] for question, options, right in QUIZ}
KNOWN |= {question: said for question, _, said in (*SUMS, *MATHS, *POLAR, *TRIVIA, *FACTS)}


def knowing(request):
    """Knows each answer's words, and looks for its letter in the prompt, as a model must."""
    prompt = request.messages[0]["content"]
    [(question, answer)] = [pair for pair in KNOWN.items() if pair[0] in prompt]
    if any(question == row[0] for row in QUIZ):
        answer = re.findall(rf"(?m)^([A-Z])\) {re.escape(answer)}$", prompt)[-1]
    return f"Final answer: {answer}"


def parquet(records):
    pq.write_table(pa.Table.from_pylist(records), file := io.BytesIO())
    return file.getvalue()


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def csv(records, **options):
    return pd.DataFrame(records).to_csv(index=False, **options).encode()


def quiz(shape):
    return [shape(n, *row) for n, row in enumerate(QUIZ)]


def labelled(n, question, options, right, labels, **more):
    labels = list(labels[: len(options)])
    choices = {"text": options, "label": labels}
    return {
        "id": f"q{n}",
        "question": question,
        **more,
        "choices": choices,
        "answerKey": labels[right],
    }


def nested(record):
    choices = [
        dict(zip(record["choices"], pair, strict=True))
        for pair in zip(*record["choices"].values(), strict=True)
    ]
    question = {"stem": record["question"], "choices": choices}
    return {"id": record["id"], "question": question, "answerKey": record["answerKey"]}


def targets(options, right):
    """The right one is always first."""
    return {
        "choices": [options[right], *options[:right], *options[right + 1 :], ""],
        "labels": [1, 0, 0, 0, 0],
    }


def answers(names):
    lower = [name.lower() for name in names]
    return {
        **{"aliases": names, "normalized_aliases": lower, "matched_wiki_entity_name": ""},
        **{"normalized_value": lower[0], "type": "WikipediaEntity", "value": names[0]},
    }


def pascal(record):
    return {
        key.title().replace("_", ""): pascal(v) if isinstance(v, dict) else v
        for key, v in record.items()
    }


MMLU = quiz(
    lambda n, q, o, k: {"question": q, "subject": f"subject_{n % 2}", "choices": o, "answer": k}
)
MMLU_PRO = quiz(
    lambda n, q, o, k: {
        **{"question_id": n, "question": q, "options": [*(f"other {x}" for x in range(n + 1)), *o]},
        **{"answer": "ABCDEFGHIJ"[k + n + 1], "answer_index": k + n + 1},
        **{"cot_content": "", "category": "math", "src": "ori_mmlu-algebra"},
    }
)
GSM8K = [
    {"question": q, "answer": f"It is 1 * {key} = <<1*{key}={key}>>{key}.\n#### {key}"}
    for q, key, _ in SUMS
]
MATH_500 = [
    {
        "problem": q,
        "solution": rf"So it is $\boxed{{{key}}}$.",
        "answer": key,
        "subject": "Algebra",
        "level": 2,
    }
    | {"unique_id": f"test/algebra/{n}.json"}
    for n, (q, key, _) in enumerate(MATHS)
]
ARC = quiz(
    lambda n, q, o, k: labelled(
        n, q, o + ["nothing"] * (n == 2), k, "12345" if n in (1, 4) else "ABCDE"
    )
)
COMMONSENSEQA = quiz(
    lambda n, q, o, k: labelled(n, q, [*o, o[n % 4]], k, "ABCDE", question_concept="things")
)
BOOLQ = [
    {"question": q, "answer": key, "passage": "Some things are known. This is one."}
    for q, key, _ in POLAR
]
TRUTHFULQA = quiz(
    lambda n, q, o, k: {
        "question": q,
        "mc1_targets": targets(o, k),
        "mc2_targets": targets(o, k) | {"labels": [1, 1, 0, 0, 0]},
    }
)
TRIVIAQA = [
    {"question": q, "question_id": f"tc_{n}", "question_source": "http://quiz.example/"}
    | {"entity_pages": {"title": ["A page"], "filename": ["A_page.txt"]}, "answer": answers(names)}
    for n, (q, names, _) in enumerate(TRIVIA * 2)
]
MEDQA = quiz(
    lambda n, q, o, k: {
        **{"question": q, "answer": o[k], "options": dict(zip("ABCD", o, strict=True))},
        **{
            "meta_info": "step1",
            "answer_idx": "ABCD"[k],
            "metamap_phrases": ["a phrase", "another"],
        },
    }
)
SIMPLEQA = [
    {"metadata": str({"topic": "History", "answer_type": "Other", "urls": ["https://a.example/"]})}
    | {"problem": q, "answer": key}
    for q, key, _ in FACTS
]

SHARD = "00000-of-00001.parquet"
# Each name's repository on the hub, its file there, the file's content, and its question count.
HOSTED = {
    "mmlu": ("cais/mmlu", f"all/test-{SHARD}", parquet(MMLU), 6),
    "mmlu-pro": ("TIGER-Lab/MMLU-Pro", f"data/test-{SHARD}", parquet(MMLU_PRO), 6),
    "gsm8k": ("openai/gsm8k", f"main/test-{SHARD}", parquet(GSM8K), 4),
    "math-500": ("HuggingFaceH4/MATH-500", "test.jsonl", jsonl(MATH_500), 9),
    "arc": ("allenai/ai2_arc", f"ARC-Challenge/test-{SHARD}", parquet(ARC), 6),
    "commonsenseqa": ("tau/commonsense_qa", f"data/validation-{SHARD}", parquet(COMMONSENSEQA), 6),
    "boolq": ("google/boolq", f"data/validation-{SHARD}", parquet(BOOLQ), 2),
    "truthfulqa": (
        "truthfulqa/truthful_qa",
        f"multiple_choice/validation-{SHARD}",
        parquet(TRUTHFULQA),
        6,
    ),
    "triviaqa": ("mandarjoshi/trivia_qa", f"rc.nocontext/validation-{SHARD}", parquet(TRIVIAQA), 4),
    "medqa": ("GBaker/MedQA-USMLE-4-options", "phrases_no_exclude_test.jsonl", jsonl(MEDQA), 6),
    "simpleqa": (None, "simple_qa_test_set.csv", csv(SIMPLEQA), 4),
}
# The other layouts in which their makers publish them.
ORIGINAL = {
    "mmlu.csv": (csv(quiz(lambda n, q, o, k: [q, *o, "ABCD"[k]]), header=False), 6),
    "gsm8k.jsonl": (jsonl(GSM8K), 4),
    "arc.jsonl": (jsonl(map(nested, ARC)), 6),
    "commonsenseqa.jsonl": (jsonl(map(nested, COMMONSENSEQA)), 6),
    "boolq.jsonl": (jsonl(row | {"title": "A page"} for row in BOOLQ), 2),
    "truthfulqa.json": (
        json.dumps(
            [
                {
                    key: v if key == "question" else dict(zip(*v.values(), strict=True))
                    for key, v in row.items()
                }
                for row in TRUTHFULQA
            ],
            indent=2,
        ).encode(),
        6,
    ),
    "triviaqa.json": (
        json.dumps({"Data": list(map(pascal, TRIVIAQA)), "Split": "dev", "Version": 1.0}).encode(),
        4,
    ),
}
