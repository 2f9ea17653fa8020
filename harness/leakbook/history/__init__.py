"""Which change did it: variants side by side, suspects, bisection and revert."""
