"""What surrounds the flows: a Prefect server, artifacts, automations, alarms and lineage."""
