"""The `no_leak` marker."""
