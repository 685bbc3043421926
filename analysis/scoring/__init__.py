"""From readings to metrics, with their intervals and bounds, and back from a metric to its items."""
