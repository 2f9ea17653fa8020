"""From a case file to a saved run: environments, the process and its limits, sampling and the store."""
