"""Puts off the modules that a dependency imports and does not use. Only for a process of leakbook's own."""

from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

DEFERRED = ("numpy.testing", "numpy.f2py")
"""SciPy imports every name in NumPy. These two bring in pytest, and are half of its time to load."""
LEFT_OUT = ("rfc3987_syntax",)
"""jsonschema takes it if it is there, for formats that no notebook has. It spends a second on its grammar."""


class DeferredImports:
    """A finder for `sys.meta_path`. A deferred module runs once one of its names is first read."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name in LEFT_OUT:
            raise ModuleNotFoundError(f"leakbook's command leaves out {name}", name=name)
        spec = PathFinder.find_spec(name, path) if name in DEFERRED else None
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
        return spec
