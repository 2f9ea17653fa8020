"""From samples to a verdict: trends, attribution, thresholds and the rule."""
