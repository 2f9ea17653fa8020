"""A recorded holder in a finding's words."""

from dataclasses import replace
from typing import Any

from leakbook.analysis.heap import paths
from leakbook.analysis.leads import Lead
from leakbook.analysis.mechanisms import CACHED_METHOD_REMEDY, KEPT_EXCEPTION_REMEDY, with_mechanism
from leakbook.analysis.sites import fingerprint, with_site
from leakbook.analysis.verdict.live.rule import Followed
from leakbook.model.contracts import HolderReport
from leakbook.model.path_steps import PathStep
from leakbook.model.results import Finding
from leakbook.model.samples import HOLDER


def mechanism_of(record: dict[str, Any], report: HolderReport, resource: str | None) -> str:
    if resource:
        return resource.removesuffix("s")
    signs = {
        "logger": record["path"][-1] == ".loggerDict",
        "buffer": record["role"] == "buffer",
        "cache": record["role"] == "cache" or report.is_cache,
        "weak dictionary": record["is_weak"],
        "class": record["entry_role"] == "class",
        "listener": record["entry_role"] == "function",
        "traceback": record["has_traceback"],
    }
    return next((name for name, shows in signs.items() if shows), "registry")


def followed_holder(record: dict[str, Any], path: paths.Path, report: HolderReport) -> Followed:
    resource = PathStep.of(path[0]).resource if len(path) == 1 else None
    holder = paths.expression(path)
    finding = Finding(
        holder=holder,
        path=paths.shown(path if resource else (*path, *record["inner"])),
        fingerprint=fingerprint(holder),
        mechanism="",
        remedy="",
        kept=resource.removesuffix("s") if resource else record["kept"],
        bytes_per_step=record["entry_bytes"],
        objects_per_step={resource.removesuffix("s"): 1} if resource else dict(record["objects"]),
        entries_per_step=1,
        is_held=True,
    )
    finding = with_mechanism(finding, mechanism_of(record, report, resource))
    if resource:  # where it was started is past, so it is cited where it runs
        own = tuple(frame for frame in report.stack if frame.origin == "own")
        finding = replace(finding, called_from=own[0] if own else None, callers=own)
    elif report.cached_method:
        finding = with_site(finding, (report.cached_method, *report.stack), inferred=not report.stack)
        finding = replace(finding, remedy=CACHED_METHOD_REMEDY)
    else:
        finding = with_site(finding, report.stack, inferred=not record["is_exact"])
    if finding.mechanism == "traceback":
        finding = replace(finding, remedy=KEPT_EXCEPTION_REMEDY)
    lead = Lead(
        finding,
        resource=resource,
        stack=report.stack,
        bound=report.bound,
        hints=report.hints,
        is_backlog=record["is_queue"],
    )
    return Followed(lead, f"{HOLDER}{record['number']}", record["is_weak"] and not resource)
