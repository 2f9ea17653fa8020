"""The `no_leak` marker, and `--no-leak` for a whole suite. Nothing is imported until a test needs it."""

import os
import traceback
from collections.abc import Generator
from typing import Any

import pytest

COMPLAINT = pytest.StashKey[str]()
"""What a test is to fail with, if it passes by itself."""
SCANNED = pytest.StashKey[tuple[dict[str, str], str]]()
"""What --no-leak found: the complaint for each test, or under "" for all, and a summary."""
MARKERS = (
    "no_leak(steps, max_seconds, max_memory, accept, budget): loop the test, and fail unless it is clean",
    "may_leak: leave the test out of --no-leak, and of a no_leak on its class or module",
)


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("leakbook")
    group.addoption("--no-leak", action="store_true", help="Scan the suite, and fail the tests that leak.")
    group.addoption("--no-leak-seconds", type=float, metavar="S", help="The time limit of each test's loop.")


def pytest_configure(config: pytest.Config) -> None:
    for marker in MARKERS:
        config.addinivalue_line("markers", marker)


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: pytest.Session) -> None:
    """Before pytest-xdist starts its workers, which are told the outcome."""
    config = session.config
    if hasattr(config, "workerinput"):
        config.stash[SCANNED] = config.workerinput.get("leakbook", {}), ""
    elif config.getoption("no_leak") and not any(map(config.getoption, ("collectonly", "setuponly"))):
        from leakbook.pytest_scan import complaints

        typed, seconds = config.invocation_params, config.getoption("no_leak_seconds")
        config.stash[SCANNED] = complaints(typed.dir, config.rootpath, list(map(str, typed.args)), seconds)


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    node.workerinput["leakbook"] = node.config.stash.get(SCANNED, ({}, ""))[0]


def pytest_terminal_summary(terminalreporter: Any, config: pytest.Config) -> None:
    if summary := config.stash.get(SCANNED, ({}, ""))[1]:
        terminalreporter.section("leakbook")
        terminalreporter.line(summary)


def scan_complaint(item: pytest.Item) -> str:
    complaints, _ = item.config.stash.get(SCANNED, ({}, ""))
    if not complaints or item.get_closest_marker("may_leak"):
        return ""
    _, colons, names = item.nodeid.partition("::")
    test = os.path.relpath(item.path, item.config.invocation_params.dir) + colons + names
    return complaints.get(test) or complaints.get("", "")


def is_checked(item: pytest.Item) -> bool:
    wanted = item.get_closest_marker("no_leak")
    runs = not item.config.getoption("setuponly")
    return bool(
        wanted and runs and isinstance(item, pytest.Function) and not item.get_closest_marker("may_leak")
    )


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_runtest_protocol(item: pytest.Item) -> Generator[None, object, object]:
    """The loop comes first. Then pytest runs the test once more, and reports that run as usual."""
    item.stash[COMPLAINT] = guarded_loop(item) if is_checked(item) else scan_complaint(item)
    return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None]:
    complaint = item.stash.get(COMPLAINT, "")
    try:
        yield
    except Exception:
        item.add_report_section("call", "no_leak", complaint)
        raise
    if complaint:
        pytest.fail(complaint, pytrace=False)


def guarded_loop(item: pytest.Item) -> str:
    """An error that left this hook would end the whole session, so it fails this one test instead."""
    try:
        return loop(item)
    except KeyboardInterrupt, SystemExit, pytest.exit.Exception:
        raise
    except (OSError, pytest.fail.Exception) as error:  # a full disk, or a timeout plugin's alarm
        return f"The test could not be measured: {error}"
    except BaseException:
        return f"This test was not measured, through a fault in leakbook.\n{traceback.format_exc()}"


def loop(item: pytest.Item) -> str:
    """Why the test is to fail, or nothing if it is clean."""
    from leakbook.case.options import plan_from
    from leakbook.errors import LeakbookError
    from leakbook.in_process import measure
    from leakbook.probe.python.stacks import Refusal
    from leakbook.probe.python.testing.repetition import TestSteps

    options: dict[str, Any] = {"max_seconds": item.config.getoption("no_leak_seconds")}
    for marker in reversed(list(item.iter_markers("no_leak"))):
        if marker.args:
            return "no_leak takes only keywords, as in no_leak(steps=500)."
        options |= marker.kwargs
    try:
        plan = plan_from(concurrency=1, **options)
    except (TypeError, LeakbookError) as error:
        return str(error).replace("plan_from", "no_leak")
    steps = TestSteps([item])
    try:
        with steps.unreported():
            result = measure(steps, plan)
    except (Refusal, LeakbookError) as error:
        again = f"The test passed {steps.done:,} times, then failed: make it repeatable, or mark it may_leak."
        return f"{again if steps.done else 'The test could not be looped.'}\n{error}"
    finally:
        item.session._setupstate.teardown_exact(item.parent)  # type: ignore[arg-type]  # if a run was cut off
        steps.tests[0].renew()
    return "" if result.verdict == "no-leak" else repr(result)
