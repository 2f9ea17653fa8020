import signal

import pytest
from _pytest.runner import runtestprotocol
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits it as ignored


@pytest.fixture(autouse=True, scope="session")
def private_runs(tmp_path_factory):
    """Saved runs start empty. Environments stay in the usual cache, since they are slow to build."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEAKBOOK_RUNS", str(tmp_path_factory.mktemp("runs")))
        patch.delenv("VIRTUAL_ENV", raising=False)
        patch.delenv("CONDA_PREFIX", raising=False)
        yield


def was_inconclusive(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    return report.failed and crash is not None and "inconclusive" in crash.message.lower()


def pytest_runtest_protocol(item, nextitem):
    """Noise may make a real measurement inconclusive, so such a test gets a second try. It may not be wrong.

    pytest-rerunfailures would start a thread in every pytest run that these tests measure.
    """
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    if any(map(was_inconclusive, reports)):
        item.user_properties.append(("tries", 2))
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("passed", ()):
        if ("tries", 2) in report.user_properties:
            terminalreporter.line(f"inconclusive at the first try: {report.nodeid}")
