"""From heap graphs to findings."""
