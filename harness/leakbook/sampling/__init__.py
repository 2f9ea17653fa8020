"""Takes samples, decides when to stop, and asks for explanations."""
