"""The code that runs inside a measured program: one probe for each runtime."""
