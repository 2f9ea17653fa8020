"""Finds the installed packages that are imported, but none of whose code the steps run."""

from __future__ import annotations

import sys
from types import CodeType, ModuleType
from typing import Any

from .introspect import file_of

MANY_MODULES = 200
"""Fewer take under a fifth of a second to walk."""
SPARE_TOOL_IDS = (4, 3)
"""Those that `sys.monitoring` sets aside for no kind of tool."""

monitoring: Any = getattr(sys, "monitoring", None)


def package_of(file: str) -> str:
    """Empty for the program's own files, and the runtime's."""
    return file.partition("-packages/")[2].partition("/")[0]


def installed_modules() -> list[tuple[ModuleType, str]]:
    modules = [(each, package_of(file_of(name))) for name, each in list(sys.modules.items())]
    return [(module, package) for module, package in modules if package and type(module) is ModuleType]


class Rehearsal:
    """Notes the packages whose code runs, on any thread. Each function reports only once."""

    def __init__(self) -> None:
        self.running: set[str] = set()
        self.tool: int | None = None

    def start(self) -> bool:
        """False where it could save little, or Python is older than 3.12."""
        if monitoring and len(installed_modules()) >= MANY_MODULES:
            self.tool = next((each for each in SPARE_TOOL_IDS if monitoring.get_tool(each) is None), None)
        if self.tool is None:
            return False
        monitoring.use_tool_id(self.tool, "leakbook")
        events = monitoring.events.PY_START, monitoring.events.PY_RESUME
        for event in events:
            monitoring.register_callback(self.tool, event, self.note)
        monitoring.set_events(self.tool, sum(events))
        return True

    def note(self, code: CodeType, _offset: int) -> object:
        self.running.add(package_of(code.co_filename))
        return monitoring.DISABLE

    def stop(self) -> list[ModuleType]:
        """Gives the modules of the other packages, if they are many."""
        if self.tool is None:
            return []
        monitoring.set_events(self.tool, 0)
        monitoring.free_tool_id(self.tool)
        self.tool = None
        dormant = [module for module, package in installed_modules() if package not in self.running]
        return dormant if len(dormant) >= MANY_MODULES else []
