import threading

import pytest

import leakbook
from leakbook.errors import TargetError
from leakbook.sampling.scheduler import Scheduler
from support import REPOSITORY

PATIENCE = 60


@pytest.fixture
def scheduler():
    return Scheduler(leakbook.load(REPOSITORY / "tests" / "leaks" / "listener.py"), jobs=2)


def test_the_caller_gets_the_worker_that_the_last_task_leaves_idle(scheduler):
    called, seen = threading.Event(), set()

    def on_idle(finished):
        seen.add((finished, threading.current_thread()))
        called.set()

    tasks = [lambda _: "first", lambda _: "second", lambda _: called.wait(PATIENCE)]
    assert scheduler.run_all(tasks, on_idle) == ["first", "second", True]
    assert seen == {(2, threading.current_thread())}


def test_a_failure_is_not_taken_for_an_idle_worker(scheduler):
    failed, seen = threading.Event(), []

    def fail(_):
        failed.set()
        raise TargetError("It failed.")

    with pytest.raises(TargetError):
        scheduler.run_all([fail, lambda _: failed.wait(PATIENCE)], lambda finished: seen.append(finished))
    assert 1 not in seen
