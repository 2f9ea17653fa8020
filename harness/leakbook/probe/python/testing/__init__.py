"""Runs pytest's tests as steps."""
