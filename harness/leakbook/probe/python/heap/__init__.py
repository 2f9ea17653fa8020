"""Walks the heap into a snapshot, and calls none of the program's code."""
