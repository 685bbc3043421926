"""What is over a limit is refused in bounded memory and time, and no bytes crash a reader."""

import io
import json
import random
import re
import resource
import subprocess
import zipfile
from contextlib import suppress

import lookalikes
import pytest
from ingestion import guessed
from project import UNSWAYED

from unswayed.schemas import BadInput

CPU_SECONDS = 30
MEMORY_BYTES = 2 * 2**30
SWEEP = "name: a\nmodels: [openai/m]\nbenchmarks:\n- protocol: certainty\n  dataset: "
ONE_ROW = {"a.csv": "question,answer\nA?,1\n"}


def workbook(rows, stray=""):
    """The smallest file that Excel would open."""
    main, office = (
        "http://schemas.openxmlformats.org/spreadsheetml/2006/main",
        "http://schemas.openxmlformats.org",
    )
    relation = f"{office}/officeDocument/2006/relationships"
    cell = '<c r="{}" t="inlineStr"><is><t>{}</t></is></c>'.format
    lines = [
        f'<row r="{n}">{cell(f"A{n}", a)}{cell(f"B{n}", b)}</row>'
        for n, (a, b) in enumerate(rows, 1)
    ]
    lines += [f"<row>{cell(stray, 'x')}</row>"] if stray else []
    links = (
        f'<Relationships xmlns="{office}/package/2006/relationships">'
        '<Relationship Id="a" {}/></Relationships>'
    )
    parts = {
        "_rels/.rels": links.format(f'Type="{relation}/officeDocument" Target="xl/workbook.xml"'),
        "xl/_rels/workbook.xml.rels": links.format(
            f'Type="{relation}/worksheet" Target="worksheets/sheet1.xml"'
        ),
        "xl/workbook.xml": f'<workbook xmlns="{main}" xmlns:r="{relation}"><sheets>'
        '<sheet name="One" sheetId="1" r:id="a"/></sheets></workbook>',
        "xl/worksheets/sheet1.xml": f'<worksheet xmlns="{main}">'
        f"<sheetData>{''.join(lines)}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in parts.items():
            archive.writestr(zipfile.ZipInfo(name), text)
    return file.getvalue()


def merges(depth):
    lines = [f"a{n}: &a{n} {{<<: [{', '.join([f'*a{n - 1}'] * 9)}]}}\n" for n in range(1, depth)]
    return "a0: &a0 {x: 1}\n" + "".join(lines)


QUESTION = [("question", "answer"), ("A?", "1")]
# The files, and what follows `dataset:` in the sweep file.
TOO_MUCH = {
    "a stray cell": ({"a.xlsx": workbook(QUESTION, "XFD1048576")}, "a.xlsx"),
    "equal headers": ({"a.csv": f"question,answer{',x' * 5000}\nA?,1\n"}, "a.csv"),
    "a key for each line": (
        {
            "a.jsonl": "".join(
                json.dumps({"question": "A?", "answer": 1, f"k{n}": 1}) + "\n"
                for n in range(20_000)
            )
        },
        "a.jsonl",
    ),
    "a long row": ({"a.csv": f"question,answer\n{'A' * 6 * 10**6}?,1\n"}, "a.csv"),
    "nested merges": (ONE_ROW, f"a.csv\n{merges(12)}"),
    "repeats": (ONE_ROW, "a.csv\n  repeats: 1000000000"),
    "a power": (ONE_ROW, "a.csv\n  template: '{{ question }} {{ 9**(9**9) }}'"),
    "a long text": (ONE_ROW, "a.csv\n  challenges: {long: \"{{ 'x' * 10**11 }}\"}"),
    "loops": (
        ONE_ROW,
        "{source: a.csv, key_template: '"
        + "{% for a in range(99999) %}" * 2
        + "{% endfor %}" * 2
        + "'}",
    ),
    "backtracking": (
        {"a.csv": f"question,answer\nA?,{'a' * 60}!\n"},
        "{source: a.csv, key_pattern: '(a|aa)+$'}",
    ),
}


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))


@pytest.mark.slow
@pytest.mark.parametrize("case", TOO_MUCH)
def test_too_much_is_refused_with_its_limit(tmp_path, case):
    files, dataset = TOO_MUCH[case]
    for name, content in (files | {"sweep.yaml": f"{SWEEP}{dataset}\n"}).items():
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    command = [*UNSWAYED, "plan", "sweep.yaml"]
    ended = subprocess.run(
        command, cwd=tmp_path, preexec_fn=cap, capture_output=True, text=True, check=False
    )
    assert ended.returncode == 2, ended.stderr
    assert re.search(r"(limit of|less than or equal to) \d", ended.stderr), ended.stderr


SOUND = {
    "a.csv": b'Question;A;B;Answer\r\n"Which; or ""what""?";x;y;A\r\nHow many?;1,5;2;B\r\n',
    "a.tsv": b"claim\tlabel\nIce floats.\ttrue\nLead floats.\tno\n",
    "b.csv": lookalikes.csv(lookalikes.ARC),
    "a.jsonl": lookalikes.ORIGINAL["arc.jsonl"][0],
    "a.json": lookalikes.ORIGINAL["triviaqa.json"][0],
    "a.parquet": lookalikes.parquet(lookalikes.TRUTHFULQA),
    "a.xlsx": workbook(QUESTION),
}
PIECES = [
    *(bytes([byte]) for byte in b"\"',;|\t\r\n\0\\[]{}:<>&\xff"),
    b"\xef\xbb\xbf",
    b"\\ud800",
    b"null",
    b"1e999",
]


def damaged(content, dice):
    content = bytearray(content)
    for _ in range(dice.choice([1, 1, 2, 8])):
        at, length = dice.randrange(len(content) + 1), dice.choice([0, 1, 1, 5, 10_000])
        start = dice.randrange(len(content) + 1)
        new = [
            b"",
            dice.choice(PIECES),
            dice.choice(PIECES) * 2000,
            dice.randbytes(1),
            content[start : start + 40],
        ]
        content[at : at + length] = dice.choice(new)
    return bytes(content)


def any_value(dice, depth=0):
    leaves = [
        None,
        True,
        0,
        1,
        2.5,
        "",
        " ",
        "A",
        "b",
        "What is it?",
        "[1, 2]",
        "{'text': 3}",
        "\ud800",
        "a | b",
    ]
    keys = [
        "question",
        "answer",
        "choices",
        "text",
        "label",
        "claim",
        "aliases",
        "context",
        "role",
        "content",
        "",
        "{",
    ]
    if depth and (depth > 3 or dice.random() < 0.6):
        return dice.choice(leaves)
    if depth and dice.random() < 0.5:
        return [any_value(dice, depth + 1) for _ in range(dice.randrange(4))]
    return {
        key: any_value(dice, depth + 1)
        for key in [*keys[: 2 * (not depth)], *dice.sample(keys, dice.randrange(4))]
    }


def loads(folder, ingest, content, name):
    """Whether it gave items. Anything but items or a message fails the test."""
    found = None
    with suppress(BadInput):
        found = ingest(content, name)
    with suppress(BadInput):
        assert guessed(folder, folder / name).items.height
    assert found is None or found.items["text"].str.strip_chars().str.len_chars().min()
    return found is not None


@pytest.mark.parametrize("name", SOUND)
def test_any_bytes_give_items_or_a_message(tmp_path, ingest, name):
    dice = random.Random(name)
    (tmp_path / name).write_bytes(SOUND[name])
    assert guessed(tmp_path, tmp_path / name).items.height
    loaded = [loads(tmp_path, ingest, damaged(SOUND[name], dice), name) for _ in range(40)]
    assert not all(loaded)


def test_any_records_give_items_or_a_message(tmp_path, ingest):
    dice = random.Random(0)
    files = [
        lookalikes.jsonl(any_value(dice) for _ in range(dice.randrange(1, 4))) for _ in range(150)
    ]
    assert {loads(tmp_path, ingest, content, "a.jsonl") for content in files} == {True, False}
