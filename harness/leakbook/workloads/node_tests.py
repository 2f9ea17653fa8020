"""Tests of vitest, jest or node:test. One step runs each once, with its beforeEach and afterEach."""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from leakbook.environments.cache import built
from leakbook.environments.test_runners import Runner, runner_of
from leakbook.model.contracts import Channel, Host, Inspector, Job, ProbeLost
from leakbook.runtimes.v8.runtime import PROBE_PATH
from leakbook.workloads.commands import search_path
from leakbook.workloads.process_tree import SAMPLE_PATIENCE, ProcessTree
from leakbook.workloads.scenario import ProbeDriven

START = PROBE_PATH.parent / "testing" / "start.cjs"
TEARDOWN_SECONDS = 10.0
"""For the afterAll hooks and the runner's global teardown."""


@dataclass
class NodeTests(ProbeDriven):
    file: Path
    name: str
    """Of a test or a group. With none, every test of the file."""
    options: tuple[str, ...] = ()

    def start(self, host: Host) -> Inspector:
        self.job = start_runner(host, runner_of(self.file), self.file, self.options, name=self.name)
        self.channel, others = find_worker(host)
        self.channel.call("check_selection")
        worker = psutil.Process(self.channel.pid)

        def scope() -> list[psutil.Process]:
            """The runner's own process, with its compiler and reporters, is not the program."""
            everyone = host.descendants()
            return [each for each in everyone if each == worker or is_below(each, worker)]

        tree = ProcessTree(host, scope)
        tree.add(self.channel)
        tree.waiting += others
        return tree

    def advance(self, steps: int, concurrency: int) -> None:
        super().advance(steps, 1)  # a runner has one current test

    def stop(self) -> None:
        super().stop()
        self.job.status(TEARDOWN_SECONDS)
        self.job.close()


def find_worker(host: Host) -> tuple[Channel, list[Channel]]:
    """The line to the tests, and those to any threads and children that their set-up has started."""
    channels: list[Channel] = []
    asked: dict[Channel, bool] = {}

    def is_found(pause: float) -> bool:
        time.sleep(pause)
        channels.extend(host.arrivals())
        for channel in channels:
            if channel not in asked and not channel.is_closed and channel.is_responsive():
                asked[channel], channel.patience = False, SAMPLE_PATIENCE
                try:
                    asked[channel], channel.patience = channel.call("runs_tests"), math.inf
                except ProbeLost:
                    channel.close()
        return any(asked.values())

    host.wait(is_found)
    worker = next(channel for channel, runs_tests in asked.items() if runs_tests)
    return worker, [each for each in channels if each is not worker and not each.is_closed]


def is_below(process: psutil.Process, ancestor: psutil.Process) -> bool:
    try:
        return ancestor in process.parents()
    except psutil.Error:
        return False


def start_runner(host: Host, runner: Runner, file: Path, options: Sequence[str], **more: object) -> Job:
    environment = host.environment
    request = {
        "runner": runner.name,
        "package": runner.package(environment),
        "root": environment.locate(runner.root).resolve(),
        "file": environment.locate(file).resolve(),
        "options": [*runner.options, *options],
        "cache": built("test-runners", [runner.name, runner.root], lambda folder: None) / "cache",
        **more,
    }
    env = {**search_path(environment), "LEAKBOOK_TESTS": json.dumps(request, default=str)}
    return host.spawn([str(environment.executable), *runner.node_options, str(START)], env)
