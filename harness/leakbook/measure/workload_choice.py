"""The workload that a case names."""

from __future__ import annotations

from leakbook.measure.case import Case
from leakbook.model.contracts import Workload
from leakbook.workloads.scenario import Scenario


def workload_for(case: Case) -> Workload:
    return Scenario(*case.scenario)
