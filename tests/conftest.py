import re
import signal

import pytest
from _pytest.runner import runtestprotocol
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
WRONG_VERDICT = re.compile(r"'leak'.* == .*'no-leak'|'no-leak'.* == .*'leak'")
signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background inherits it as ignored


@pytest.fixture(autouse=True, scope="session")
def private_runs(tmp_path_factory):
    """Saved runs start empty. Environments stay in the usual cache, since they are slow to build."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LEAKBOOK_RUNS", str(tmp_path_factory.mktemp("runs")))
        patch.delenv("VIRTUAL_ENV", raising=False)
        patch.delenv("CONDA_PREFIX", raising=False)
        yield


def complaint(report):
    crash = getattr(report.longrepr, "reprcrash", None)
    return (crash.message if crash else report.longreprtext).partition("\n")[0]


def pytest_runtest_protocol(item, nextitem):
    """Noise may leave a real measurement undecided, so a test gets a second try. A wrong verdict gets none.

    pytest-rerunfailures would start a thread in every pytest run that these tests measure.
    """
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    complaints = [complaint(report) for report in reports if report.failed]
    if complaints and not any(map(WRONG_VERDICT.search, complaints)):
        item.user_properties.append(("first try", complaints[0]))
        item.session._setupstate.teardown_exact(None)  # a fixture may hold the measurement
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("passed", ()):
        if first := dict(report.user_properties).get("first try"):
            terminalreporter.line(f"passed only at the second try: {report.nodeid}: {first}")
