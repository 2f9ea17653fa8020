"""A case as the user wrote it: case.toml, options and notes."""
