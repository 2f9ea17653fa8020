"""For each language runtime: how to launch its probe, and how to decode what the probe writes."""
