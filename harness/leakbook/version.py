"""In a module of its own, so that lower layers can read it without importing the fronts."""

__version__ = "0.3.0"
