"""Finds the leaks that a test suite shows: screen every test, then confirm what grows."""
