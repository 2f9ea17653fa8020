"""Whether a container has a bound: one policy, for every runtime, over tree-sitter's syntax trees."""
