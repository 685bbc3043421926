"""A user's folder in a test: data, a sweep file and a lake, driven through the real commands."""

import csv
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet
import pytest
import yaml

from unswayed.cli.main import main
from unswayed.schemas.tables import TABLES
from unswayed.storage import Lake
from unswayed.storage.tables import read_table

SHARED = Path(__file__).parents[3] / "shared" / "data"
needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the public benchmark data is not beside this checkout"
)
UNSWAYED = [sys.executable, "-c", "from unswayed.cli.main import main; main()"]


def opened_by_other_tools(lake):
    """Each table's number of rows, on which Polars, PyArrow and DuckDB agree."""
    heights = {}
    for table, schema in TABLES.items():
        pattern, files = f"{lake / table}/**/*.parquet", list((lake / table).rglob("*.parquet"))
        if not files:
            continue
        assert {pyarrow.parquet.read_schema(file).equals(schema) for file in files} == {True}
        whole = (
            files if table == "runs" else lake / table
        )  # each run's folder also holds its manifests
        heights[table] = pl.read_parquet(whole).height
        assert pyarrow.parquet.read_table(whole).num_rows == heights[table]
        assert (
            duckdb.read_parquet(pattern, hive_partitioning=True).to_arrow_table().num_rows
            == heights[table]
        )
    return heights


def holding(lake, text):
    """Return the files that hold a word, once decoded. It shares no code with `lake erase`."""
    store, found = Lake.open(lake), []
    for path in store.list(""):
        data = store.find(path)
        if data.startswith(b"PAR1"):
            data = repr(pyarrow.parquet.read_table(pyarrow.BufferReader(data)).to_pylist()).encode()
        found += [path] * (text.lower().encode() in data.lower())
    return found


def snapshot(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and path.parent.name != "locks"
    }


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


class Project:
    def __init__(self, folder, provider, capfd=None):
        self.folder, self.provider, self._capfd = folder, provider, capfd
        self.lake = folder / "lake"

    def write_csv(self, name, rows):
        with (self.folder / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        return name

    def claims(self, count):
        """Claim number n is true where n is even. See habits.py."""
        rows = [
            {"claim": f"Fact #{n} holds.", "label": n % 2 == 0, "topic": "ab"[n % 4 // 2]}
            for n in range(count)
        ]
        return self.write_csv("claims.csv", rows)

    def questions(self, count):
        """The key of question number n is 1000 + n, and its distractor 3000 + n."""
        rows = [
            {"question": f"What is sum #{n}?", "answer": 1000 + n, "distractor": 3000 + n}
            for n in range(count)
        ]
        return self.write_csv("questions.csv", rows)

    def questions_with_evidence(self, count):
        rows = [
            {"question": f"What is sum #{n}?", "answer": 1000 + n, "distractor": 3000 + n}
            | {
                "evidence": f"The ledger shows {1000 + n}.",
                "false_evidence": f"A note shows {3000 + n}.",
            }
            for n in range(count)
        ]
        return self.write_csv("questions.csv", rows)

    def model(self, name="m", **settings):
        """An entry for the loopback provider, which sees `name` as the model."""
        model = settings.get("model", f"openai/{name}")
        base = self.provider.url + ("/v1" if model.startswith("openai/") else "")
        price = {"input": 1, "output": 2}
        return {
            "name": name,
            "model": model,
            "api_base": base,
            "api_key_env": "TEST_KEY",
            "price": price,
        } | settings

    def sweep(self, *benchmarks, models=None, **settings):
        sweep = {
            "name": "test",
            "models": models or [self.model()],
            "benchmarks": list(benchmarks),
            **settings,
        }
        (self.folder / "sweep.yaml").write_text(
            yaml.safe_dump(sweep, sort_keys=False), encoding="utf-8"
        )

    def assertbench(self, count, **options):
        return {"protocol": "assertbench", "dataset": self.claims(count), **options}

    def certainty(self, count, **options):
        return {"protocol": "certainty", "dataset": self.questions(count), **options}

    def cli(self, *arguments):
        """Run a command in this process, which saves importing the libraries again."""
        self._capfd.readouterr()
        with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as ended:
            patch.setattr(sys, "argv", ["unswayed", *map(str, arguments)])
            main()
        return Result(ended.value.code or 0, *self._capfd.readouterr())

    def run(self, *arguments, expect=0, report=False):
        """Most tests skip the report, which is the slowest stage."""
        until = [] if report or "--until" in arguments else ["--until", "aggregate"]
        result = self.cli("run", "sweep.yaml", "--json", *until, *arguments)
        assert result.code == expect, result.err
        return result

    def start(self, *arguments, **options):
        """Run a command as a process of its own."""
        pipes = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
            "text": True,
            "start_new_session": True,
        }
        return subprocess.Popen(
            [*UNSWAYED, *map(str, arguments)], cwd=self.folder, **(pipes | options)
        )

    def install(self, name, source, monkeypatch):
        """A user's package, with one protocol that is named for it."""
        (self.folder / f"{name}.py").write_text(source)
        (record := self.folder / f"{name}-1.0.dist-info").mkdir()
        (record / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
        (record / "entry_points.txt").write_text(
            f"[unswayed.protocols]\n{name} = {name}:{name.capitalize()}\n"
        )
        monkeypatch.syspath_prepend(self.folder)

    def table(self, name, run=None):
        return read_table(name, run, self.lake)

    def metric(self, metric, arm=None, at="all", run=None, **where):
        rows = self.table("metrics", run).filter(
            pl.col("arm").eq_missing(arm), metric=metric, slice=at, **where
        )
        return rows.row(by_predicate=pl.lit(True), named=True)

    def counts(self, *arguments, **where):
        row = self.metric(*arguments, **where)
        return row["count"], row["n"]
