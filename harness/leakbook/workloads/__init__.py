"""Ways to launch a program and to advance it by some steps."""
