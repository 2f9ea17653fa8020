"""The verdict on a watched process. It has no steps, no forced collection and no experiment to go by."""
