"""Starts pytest on a node id, and serves leakbook where pytest would run the tests."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from typing import Any

from ..agent import Agent
from ..steps import isolate

NO_PYTEST = "pytest is not installed in this Python. Name your project's with --python, or add --with pytest."


def serve_tests(address: str, node_id: str, first_roots: list[str], last_roots: list[str]) -> int:
    agent = Agent()  # first, to note the import path before the project joins it
    isolate()
    sys.path[:] = [*first_roots, os.getcwd(), *sys.path, *last_roots]
    try:
        import pytest
    except ImportError:
        sys.exit(NO_PYTEST)

    from .repetition import TestSteps

    class Plugin:
        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_load_initial_conftests(self, early_config: Any) -> Generator[None]:
            early_config.known_args_namespace.cov_source = []  # whatever the project's addopts ask for
            yield

        @pytest.hookimpl(hookwrapper=True, tryfirst=True)
        def pytest_cmdline_main(self, config: Any) -> Generator[None]:
            vars(config.option).update(numprocesses=0, dist="no", usepdb=False, xmlpath=None)
            yield

        @pytest.hookimpl(tryfirst=True)
        def pytest_runtestloop(self, session: Any) -> bool | None:
            if session.testsfailed or not session.items:
                return None
            steps = agent.steps = TestSteps(session.items)
            steps.functions["teardown"] = lambda: session._setupstate.teardown_exact(None)
            agent.count_warnings()
            with steps.unreported():
                agent.serve(address)
            return True

    scratch = os.path.dirname(address)
    keep_tidy = ["-o", f"cache_dir={scratch}/pytest-cache", f"--basetemp={scratch}/pytest"]
    return int(pytest.main([node_id, "-q", "--tb=short", "--color=no", *keep_tidy], plugins=[Plugin()]))
