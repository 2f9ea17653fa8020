"""Gets the recorder into a running process that has nothing of ours."""
