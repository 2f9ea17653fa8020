"""The workload that a case names."""

from leakbook.case.settings import Case
from leakbook.model.contracts import Workload
from leakbook.workloads.load import Requests, Tool
from leakbook.workloads.scenario import Scenario
from leakbook.workloads.server import Server
from leakbook.workloads.tests import Tests


def workload_for(case: Case) -> Workload:
    if server := case.settings.server:
        request = (server.path, server.method, server.headers, server.body)
        load = (
            Tool(server.load, server.status, server.concurrency)
            if server.load
            else Requests(*request, server.status, server.concurrency)
        )
        return Server(server.command, load, server.startup_seconds)
    if case.settings.pytest:
        return Tests(*case.tests, case.settings.runner_options)
    return Scenario(*case.scenario)
