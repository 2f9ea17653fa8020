"""Starts pytest, and serves leakbook where pytest would run the tests."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from typing import Any

from ..steps import isolate
from ..tracing import Tracer

NO_PYTEST = "pytest is not installed in this Python. Name your project's with --python, or add --with pytest."
OVERRIDDEN = {
    "numprocesses": 0,
    "dist": "no",
    "usepdb": False,
    "xmlpath": None,
    "no_leak": False,
    "maxfail": 0,
}
"""Whatever the project's addopts ask for."""


def is_within(test: str, node_id: str) -> bool:
    return test == node_id or test.startswith((f"{node_id}::", f"{node_id}[", f"{node_id}/"))


def serve_tests(
    address: str, node_id: str | None, options: list[str], first_roots: list[str], last_roots: list[str]
) -> int:
    """With no node id, it serves a scan of whatever the options select."""
    tracer = Tracer()  # first, to note the import path before the project joins it
    isolate()
    sys.path[:] = [*first_roots, os.getcwd(), *sys.path, *last_roots]
    try:
        import pytest
    except ImportError:
        sys.exit(NO_PYTEST)

    from .repetition import TestSteps
    from .suite import SuiteAgent, local_id

    agent = SuiteAgent()
    agent.tracer = tracer

    class Plugin:
        pytest_collectreport = staticmethod(agent.note_collection)

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None]:
            early_config.known_args_namespace.cov_source = []
            yield

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_cmdline_main(self, config: Any) -> Generator[None]:
            vars(config.option).update(OVERRIDDEN)
            yield

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtestloop(self, session: Any) -> bool | None:
            items = session.items
            if node_id and options:  # they may name other paths
                items = [item for item in items if is_within(local_id(item), node_id)]
            if not items or (node_id and session.testsfailed and not options):
                del session.items[:]
                return None
            steps = agent.steps = TestSteps(items)
            steps.functions["teardown"] = lambda: session._setupstate.teardown_exact(None)
            agent.count_warnings()
            with steps.unreported():
                agent.serve(address)
            return True

    scratch = os.path.dirname(address)
    keep_tidy = ["-o", f"cache_dir={scratch}/pytest-cache", f"--basetemp={scratch}/pytest"]
    arguments = [*filter(None, [node_id]), *options, "-q", "--tb=short", "--color=no", *keep_tidy]
    return int(pytest.main(arguments, plugins=[Plugin()]))
