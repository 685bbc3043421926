"""From readings to metrics with their intervals, and back from a metric to its items."""
