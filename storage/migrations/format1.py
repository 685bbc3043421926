"""Reads the manifests of format 1 as those of today.

Nothing here writes, so a lake of format 1 opens without being migrated.
"""

import json
from typing import Any

from ..lake import Lake, digest, sha256
from ..manifest import File, Manifest


def upgrade_manifest(stored: dict[str, Any]) -> dict[str, Any]:
    """Return a manifest's JSON with today's fields. Format 1 kept them in one dict, `facts`."""
    if "facts" not in stored:
        return stored
    facts = stored["facts"]

    usage = {}
    for name, model in facts.get("models", {}).items():
        sent = {"params": model["sent_params"], "wire_example": model["wire_example"]}
        usage[name] = {**model, "sent": sent}
    headlines = []
    for benchmark, rows in facts.get("headlines", {}).items():
        headlines += [{"benchmark": benchmark, **row} for row in rows]
    low_coverage = []
    for benchmark, model, arms in facts.get("under_coverage", []):
        low_coverage.append({"benchmark": benchmark, "model": model, "arms": arms})
    budget = facts.get("budget", {})

    return stored | {
        "started_at": facts.get("began", stored["finished_at"]),
        "usage": usage,
        "budget_reached_at": budget["counted_usd"] if budget.get("reached") else None,
        "cache_files": facts.get("cache_files", []),
        "headlines": headlines,
        "remarks": facts.get("signatures", []),
        "low_coverage": low_coverage,
    }


def gate_manifest(lake: Lake, run_id: str, metrics: Manifest | None) -> Manifest | None:
    """Return a manifest for a gate result of format 1, which stored none.

    Returns None unless the run has such a result, and it is of these metrics. The result itself
    held a digest of the settings and the metrics that it stood for.
    """
    if metrics is None or metrics.format != 1:
        return None
    path = f"runs/{run_id}/gate.json"
    result = lake.find(path)
    if result is None:
        return None
    try:
        gate = json.loads(lake.find(f"runs/{run_id}/run.json") or b"")["sweep"]["gate"]
        settings = {"baseline": gate["baseline"], "tolerances": gate["tolerances"]}
        basis = json.loads(result)["basis"]
    except (ValueError, LookupError, TypeError):
        return None
    if basis != digest([settings, metrics.version]):
        return None
    return Manifest(
        format=metrics.format,
        stage="gate",
        logic="",
        settings={"gate": settings},
        inputs={"aggregate": metrics.digest},
        files=[File(path=path, sha256=sha256(result))],
        package_version=metrics.package_version,
        prefect_flow_run_id=None,
        started_at=metrics.started_at,
        finished_at=metrics.finished_at,
    )
