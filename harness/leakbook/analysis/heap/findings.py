"""Puts each growth in the source's words: its holder, what it keeps, and by what mechanism."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

from leakbook.analysis.heap import paths
from leakbook.analysis.heap.gain import Gain, is_attribute
from leakbook.analysis.heap.growth import FEWEST, Growth, find_growth
from leakbook.analysis.heap.recognition import mechanism_of
from leakbook.analysis.heap.tree import Tree
from leakbook.analysis.leads import Lead
from leakbook.analysis.mechanisms import KEPT_EXCEPTION_REMEDY, with_mechanism
from leakbook.analysis.sites import fingerprint, with_callers, with_site, written_frames
from leakbook.model.contracts import Watch
from leakbook.model.graph import ANY_ITEM, HeapGraph
from leakbook.model.path_steps import PathStep, StepKind
from leakbook.model.results import Finding, Frame, Stack

MOST_LEADS = 2000
MOST_TYPES = 8
MOST_INNER = 8
MOST_WATCHED = 1000
CALLEE = re.compile(r"([A-Za-z_][\w.]*)\(")


def find_leads(before: HeapGraph, after: HeapGraph, steps: int) -> list[Lead]:
    """Largest first. `steps` is how many ran between the snapshots."""
    return leads_of(*find_growth(before, after), steps)


def leads_of(growths: list[Growth], tree: Tree, steps: int) -> list[Lead]:
    builders = (LeadBuilder(growth, tree) for growth in growths[:MOST_LEADS])
    leads: dict[tuple[str, bool], Lead] = {}
    for lead in (
        each.lead(steps) for each in builders if not (each.is_one_off or each.is_runtimes_own(steps))
    ):
        key = lead.finding.fingerprint, lead.only_hidden
        leads[key] = joined(leads[key], lead) if key in leads else lead
    return list(leads.values())


def joined(lead: Lead, smaller: Lead) -> Lead:
    """A reused address can split one holder's growth in two."""
    objects = Counter(lead.finding.objects_per_step)
    objects.update(smaller.finding.objects_per_step)
    total = lead.finding.bytes_per_step + smaller.finding.bytes_per_step
    finding = replace(lead.finding, bytes_per_step=total, objects_per_step=dict(objects))
    return replace(lead, finding=finding, count=lead.count + smaller.count)


class LeadBuilder(Gain):
    """Describes a gain as a lead: its holder, its path, and the containers to watch."""

    def without_plumbing(self, path: paths.Path) -> paths.Path:
        """The attribute in which one of the runtime's containers keeps its table says nothing."""
        owners = self.tree.ancestry(self.example if len(self.growth.nodes) else self.anchor)
        hidden = {
            index
            for index, (owner, node) in enumerate(pairwise(owners[: len(path)]), 1)
            if self.graph.kind_of(owner).role == "wrapper"
            and self.tree.label(node) == path[index]
            and self.graph.kind_of(node).role == "builtin"
            and is_attribute(path[index])
        }
        return tuple(label for index, label in enumerate(path) if index not in hidden)

    def tail_watch(self, name: str) -> Watch | None:
        """For a chain that grows at its far end, its first link."""
        head = self.tree.ancestry(self.anchor)[: len(self.stem)][-2:]
        if len(head) < 2 or not all(map(is_attribute, self.turn)):
            return None
        owner, address = self.graph.address[head].tolist()
        return Watch(
            name, (address,), None, owner, PathStep.of(paths.as_written(self.stem[-1])).name, self.turn
        )

    def watch(self, name: str) -> Watch | None:
        growth, graph = self.growth, self.graph
        fewest = 1 if self.turn else FEWEST  # what looks like a chain may lie inside a rare entry
        if self.turn and len(self.stem) < len(growth.path):
            return self.tail_watch(name)
        if not growth.path or growth.only_hidden or (not growth.slot and growth.entries < fewest):
            return None
        addresses = tuple(graph.address[growth.anchors[:MOST_WATCHED]].tolist())
        owner = self.anchor if growth.slot else self.tree.parent[self.anchor]
        attribute = PathStep.of(paths.as_written(growth.full_path[-1])).name
        return Watch(name, addresses, growth.slot or None, int(graph.address[owner]), attribute)

    def chain_link(self) -> tuple[str, Stack] | None:
        """The variable or attribute that holds the previous link, and the code that may assign it."""
        for node in self.chain_nodes:
            label, holder = self.tree.label(node), self.graph.kind_of(self.tree.parent[node])
            if label in self.turn and (step := PathStep.of(label)).kind is StepKind.LOCAL and holder.file:
                return step.name, (Frame(holder.file, holder.line, ""),)
        attributes = [paths.as_written(label) for label in self.turn if is_attribute(label)]
        return (attributes[0], self.nearby_code()) if attributes else None

    def lead(self, steps: int) -> Lead:
        growth = self.growth
        blocks = {kind.name for kind in self.graph.kinds if kind.role == "block"}
        counts = [
            (name, count) for name, count in growth.objects.most_common() if name not in blocks and count > 1
        ]
        counts = [] if growth.unheld and self.kept.role == "block" else counts
        counts.sort(key=lambda pair: pair[0] != self.kept.name)
        finding = Finding(
            holder=None,
            path=(),
            fingerprint="",
            mechanism="",
            remedy="",
            kept=self.kept.name,
            bytes_per_step=growth.bytes / steps,
            objects_per_step={name: count / steps for name, count in counts[:MOST_TYPES]},
            entries_per_step=growth.entries / steps,
            allocated_at=self.example_stack(),
        )
        lead = self.unheld_lead(finding) if growth.unheld else self.held_lead(finding)
        finding = with_mechanism(lead.finding, lead.finding.mechanism)
        if finding.mechanism == "traceback" and growth.slot != ".__traceback__":
            finding = replace(finding, remedy=KEPT_EXCEPTION_REMEDY)
        if not finding.stored_at:
            finding = with_callers(finding, written_frames(finding.allocated_at))
        sockets = (kind.name for kind in self.graph.kinds if kind.role == "socket")
        if growth.objects[socket := max(sockets, key=growth.objects.__getitem__, default="")] >= FEWEST:
            lead = replace(lead, sockets=(socket, growth.objects[socket] / steps))
        lead = replace(lead, table_share=min(max(growth.table_bytes / growth.bytes, 0), 1))
        count = len(growth.tops) if growth.only_hidden else max(growth.entries, *growth.objects.values(), 0)
        if lead.is_chain:
            lead = replace(lead, population=int((self.graph.kind == self.graph.kind[self.example]).sum()))
        builders = (LeadBuilder(each, self.tree) for each in growth.inner[:MOST_INNER])
        inner = tuple(each.lead(steps) for each in builders if not each.is_one_off)
        return replace(
            lead, finding=finding, only_hidden=growth.only_hidden, count=count, steps=steps, inner=inner
        )

    def held_lead(self, finding: Finding) -> Lead:
        growth = self.growth
        holder_path = growth.full_path
        if self.turn:
            holder_path = self.stem if len(self.stem) < len(growth.path) else growth.full_path
            path = (*max(self.stem, holder_path, key=len), *self.turn, paths.CHAIN)
        else:
            inner = tuple(map(self.tree.label, self.descent(self.example)))
            stem, turn = paths.split_chain((*growth.path, *inner))
            path = (*stem, *turn, paths.CHAIN) if turn else stem if inner else holder_path
            if not inner and self.example != self.anchor:
                path += (ANY_ITEM,)
        holder = paths.expression(self.without_plumbing(holder_path))
        finding = replace(
            finding,
            holder=holder,
            fingerprint=fingerprint(paths.expression(holder_path)),
            mechanism=mechanism_of(self, holder_path),
            is_held=bool(holder) and not self.hangs_from_unheld,
        )
        if growth.resource:
            return self.resource_lead(finding)
        table = growth.tops[self.graph.has_role("table")[growth.tops]]
        site = self.allocation_stack(table) or self.allocation_stack(growth.tops)
        finding = with_site(finding, site, inferred=True)
        finding = replace(finding, allocated_at=self.allocation_stack(growth.nodes))
        link = (
            self.chain_link()
            if self.turn
            else (holder_path[-1], finding.allocated_at)
            if growth.slot
            else None
        )
        containers = growth.tops if growth.slot else growth.anchors
        has_length = growth.entries >= FEWEST and len(containers) <= len(growth.anchors)
        entries = int(self.graph.entries[containers].sum()) if has_length else None
        return Lead(
            replace(finding, path=paths.shown(self.without_plumbing(path))),
            self.watch(finding.fingerprint),
            link,
            is_chain=bool(self.turn),
            entries=entries,
        )

    def resource_lead(self, finding: Finding) -> Lead:
        growth = self.growth
        holders = [other for other in growth.others if other.path and self.is_programs(other)]
        path = (*holders[0].full_path, ANY_ITEM, growth.slot) if holders else (growth.slot,)
        finding = replace(
            with_site(finding, finding.allocated_at, inferred=False),
            path=paths.shown(path),
            also_held_by=tuple(paths.expression(other.full_path) for other in holders),
            entries_per_step=finding.objects_per_step.get(self.kept.name, 0),
        )
        # A timer may be there to evict from the program's own container, which is then watched beside it.
        watch = LeadBuilder(holders[0], self.tree).watch(finding.fingerprint) if holders else None
        return Lead(finding, watch, resource=growth.resource)

    def is_programs(self, growth: Growth) -> bool:
        """Its path runs through the program's own objects or modules, and not just the runtime's."""
        nodes = self.tree.ancestry(int(growth.anchors[0]))
        return any(self.graph.kind_of(node).own for node in nodes) or growth.path[0] == "setup()"

    def unheld_lead(self, finding: Finding) -> Lead:
        origin = self.allocation_stack(self.growth.tops)
        place = [f"{frame.file}:{frame.function}" for frame in origin[:1]]
        if self.kept.role == "block":
            named = fingerprint(self.kept.name, *place)
            return Lead(replace(finding, mechanism="native memory", fingerprint=named))
        finding = replace(finding, mechanism="lost reference", fingerprint=fingerprint(self.kept.name))
        if (link := self.closing_link()) is not None:
            path = (self.kept.name, paths.as_written(link), paths.CHAIN) if link else ()
            finding = replace(finding, mechanism="hidden cycle", path=path)
            return Lead(finding, link=(paths.as_written(link), self.nearby_code()) if link else None)
        callee = CALLEE.search(origin[0].source) if origin else None
        top = self.graph.kinds[self.top_kind]
        if top.role == "block" and callee and not self.is_under_table:
            holder = f"native memory from {callee[1]}()"
            finding = replace(finding, holder=holder, path=(holder, ANY_ITEM), mechanism="native registry")
            return Lead(with_site(finding, origin, inferred=False))
        return Lead(finding)
