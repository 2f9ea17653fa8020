"""Frozen result types, the heap graph and the contracts between layers."""
