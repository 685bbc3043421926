"""Format 1's records as format 2 has them. Nothing here writes, so a lake opens without being migrated."""

import json
from contextlib import suppress
from typing import Any

from .lake import Lake, digest, sha256
from .manifest import File, Manifest


def manifest(stored: dict[str, Any]) -> dict[str, Any]:
    """What is now typed was one dictionary, `facts`."""
    if "facts" not in stored:
        return stored
    facts = stored["facts"]
    budget, headlines = facts.get("budget", {}), facts.get("headlines", {})
    return stored | {
        "started_at": facts.get("began", stored["finished_at"]),
        "usage": {
            name: {
                **model,
                "sent": {"params": model["sent_params"], "wire_example": model["wire_example"]},
            }
            for name, model in facts.get("models", {}).items()
        },
        "budget_reached_at": budget["counted_usd"] if budget.get("reached") else None,
        "cache_files": facts.get("cache_files", []),
        "headlines": [
            {"benchmark": name, **row} for name, rows in headlines.items() for row in rows
        ],
        "remarks": facts.get("signatures", []),
        "low_coverage": [
            {"benchmark": benchmark, "model": model, "arms": arms}
            for benchmark, model, arms in facts.get("under_coverage", [])
        ],
    }


def gate_manifest(lake: Lake, run_id: str, metrics: Manifest | None) -> Manifest | None:
    """The gate had no manifest. Its result held a digest of the settings and metrics that it stood for."""
    path = f"runs/{run_id}/gate.json"
    if metrics is None or metrics.format != 1 or (data := lake.find(path)) is None:
        return None
    with suppress(ValueError, LookupError, TypeError):
        gate = json.loads(lake.find(f"runs/{run_id}/run.json") or b"")["sweep"]["gate"]
        gate = {key: gate[key] for key in ("baseline", "tolerances")}
        if json.loads(data)["basis"] == digest([gate, metrics.version]):
            stamp = metrics.model_dump(
                include={"format", "package_version", "started_at", "finished_at"}
            )
            return Manifest(
                stage="gate",
                logic="",
                settings={"gate": gate},
                inputs={"aggregate": metrics.digest},
                files=[File(path=path, sha256=sha256(data))],
                prefect_flow_run_id=None,
                **stamp,
            )
    return None
