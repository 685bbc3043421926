"""Statistics over stored runs: scoring, comparison and the gate. It calls no model."""
