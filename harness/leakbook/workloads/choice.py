"""The workload that a case names."""

from leakbook.case.settings import Case, ServerSettings
from leakbook.model.contracts import Workload
from leakbook.workloads.load import Load, Requests
from leakbook.workloads.node_tests import NodeTests
from leakbook.workloads.routes.relayed import Tool
from leakbook.workloads.routes.traffic import Traffic
from leakbook.workloads.scenario import Scenario
from leakbook.workloads.server import Server
from leakbook.workloads.tests import Tests


def workload_for(case: Case) -> Workload:
    if server := case.settings.server:
        return Server(server.command, load_for(case, server), server.startup_seconds)
    if case.has_node_tests:
        return NodeTests(case.tests[0], case.tests[1].removeprefix("::"), case.settings.runner_options)
    if case.settings.pytest:
        return Tests(*case.tests, case.settings.runner_options)
    return Scenario(*case.scenario)


def load_for(case: Case, server: ServerSettings) -> Load:
    if server.load:
        return Tool(server.load, server.routes, server.status, server.concurrency)
    if server.traffic:
        return Traffic(*case.step_in(server.traffic), server.routes, server.status, server.concurrency)
    if server.openapi:
        from leakbook.workloads.openapi.sender import Described

        source = server.openapi_path or case.path(server.openapi)
        return Described(source, server.methods, server.headers, server.concurrency, case.folder)
    request = (server.path, server.method, server.headers, server.body)
    return Requests(*request, server.status, server.concurrency)
