"""Runs inside the measured process, on Python 3.9 or newer, with the standard library and memray alone."""
