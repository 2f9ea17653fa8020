"""Samples to a verdict, and heap graphs to findings. Nothing here does I/O or knows a runtime."""
