"""What an OpenLineage backend is told."""

import json
import socket

import habits
import jsonschema
import pytest

from unswayed.flows.hosting import lineage

pytestmark = pytest.mark.slow

STAGES = ["ingest", "materialize", "call", "parse", "aggregate"]


def holding(optional=None, **required):
    return {"type": "object", "required": list(required), "properties": required | (optional or {})}


# What OpenLineage's core schema requires of a run event. Its client does not ship the file.
TEXT, URI = {"type": "string"}, {"type": "string", "pattern": r"^[a-z][a-z0-9+.-]*:\S+$"}
FACETS = {"type": "object", "additionalProperties": holding(_producer=URI, _schemaURL=URI)}
NAMED = holding(
    dict.fromkeys(["facets", "inputFacets", "outputFacets"], FACETS), namespace=TEXT, name=TEXT
)
RUN_EVENT = holding(
    {side: {"type": "array", "items": NAMED} for side in ("inputs", "outputs")},
    eventType={"enum": ["START", "RUNNING", "COMPLETE", "ABORT", "FAIL", "OTHER"]},
    eventTime={"type": "string", "format": "date-time"},
    producer=URI,
    schemaURL=URI,
    run=holding({"facets": FACETS}, runId={"type": "string", "format": "uuid"}),
    job=NAMED,
)


@pytest.fixture(autouse=True)
def fresh_client(project):
    project.provider.habit = habits.ordinary
    project.sweep(project.assertbench(4))
    lineage._emitter.cache_clear()
    yield
    lineage._emitter.cache_clear()


def events_of(project, monkeypatch):
    transport = {"type": "file", "log_file_path": str(project.folder / "events"), "append": True}
    (project.folder / "openlineage.yml").write_text(json.dumps({"transport": transport}))
    project.run()
    return [json.loads(line) for line in (project.folder / "events").read_text().splitlines()]


def test_each_stage_reports_its_schema_rows_and_expectations(project, monkeypatch):
    events = events_of(project, monkeypatch)
    assert [(event["job"]["name"], event["eventType"]) for event in events] == [
        (f"test.{stage}", state) for stage in STAGES for state in ("START", "COMPLETE")
    ]
    for event in events:
        jsonschema.validate(event, RUN_EVENT, format_checker=jsonschema.FormatChecker())
    [parsed] = events[7]["outputs"]
    assert parsed["name"] == str(project.lake / "parsed")
    assert parsed["outputFacets"]["outputStatistics"]["rowCount"] == 12
    assert {"name": "correct", "type": "Boolean", "fields": []} in parsed["facets"]["schema"][
        "fields"
    ]
    [read] = (one for one in events[9]["inputs"] if one["name"] == parsed["name"])
    assert [
        one["success"] for one in read["inputFacets"]["dataQualityAssertions"]["assertions"]
    ] == 9 * [True]
    [source] = events[1]["inputs"]
    assert source["name"] == str(project.folder / "claims.csv")
    assert (list(source["facets"]), source["inputFacets"]) == (["version"], {})
    assert not any(
        "dataQualityAssertions" in one["facets"] for event in events for one in event["outputs"]
    )


def test_two_files_of_one_name_are_two_datasets(project, monkeypatch):
    benchmarks = []
    for team in ("north", "south"):
        (project.folder / team).mkdir()
        rows = [{"claim": "Fact #0 holds.", "label": True}]
        dataset = project.write_csv(f"{team}/faq.csv", rows)
        benchmarks.append({"name": team, "protocol": "assertbench", "dataset": dataset})
    project.sweep(*benchmarks)
    names = [source["name"] for source in events_of(project, monkeypatch)[1]["inputs"]]
    assert names == [str(project.folder / "north/faq.csv"), str(project.folder / "south/faq.csv")]


def test_an_unreachable_backend_does_not_fail_the_run(project, monkeypatch):
    monkeypatch.setattr("unswayed.flows.hosting.lineage_events.WAIT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        silent.listen()
        monkeypatch.setenv("OPENLINEAGE_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        assert project.run().err.count("did not take an event") == 1
