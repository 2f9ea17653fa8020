"""Launches, limits and ends a process tree, and talks to the probes in it."""
