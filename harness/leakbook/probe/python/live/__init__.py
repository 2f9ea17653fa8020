"""The recorder, for a process that lives on. It works in short turns, and changes nothing that it reads."""
