"""Puts each growth in the source's words: its holder, what it keeps, and by what mechanism."""

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from leakbook.analysis.heap import paths
from leakbook.analysis.heap.growth import FEWEST, Growth, find_growth
from leakbook.analysis.heap.tree import UNHELD, Tree
from leakbook.analysis.leads import Lead
from leakbook.analysis.mechanisms import KEPT_EXCEPTION_REMEDY, with_mechanism
from leakbook.analysis.sites import fingerprint, with_callers, with_site, written_frames
from leakbook.model.contracts import Watch
from leakbook.model.graph import ANY_ITEM, ENGINE, ROOT, RUNTIME_BLOCK, UNNAMED, Column, HeapGraph, Rank
from leakbook.model.path_steps import PathStep, StepKind
from leakbook.model.results import Finding, Frame, Stack

MOST_LEADS = 2000
MOST_TYPES = 8
MOST_INNER = 8
MOST_WATCHED = 1000
STRAY_SHARE = 0.1
"""A type that fewer of the new blocks lead to is among them by chance."""
CALLEE = re.compile(r"([A-Za-z_][\w.]*)\(")


def find_leads(before: HeapGraph, after: HeapGraph, steps: int) -> list[Lead]:
    """Largest first. `steps` is how many ran between the snapshots."""
    growths, tree = find_growth(before, after)
    builders = (LeadBuilder(growth, tree) for growth in growths[:MOST_LEADS])
    leads: dict[tuple[str, bool], Lead] = {}
    for lead in (
        each.lead(steps) for each in builders if not (each.is_one_off or each.is_runtimes_own(steps))
    ):
        key = lead.finding.fingerprint, lead.only_hidden
        leads[key] = joined(leads[key], lead) if key in leads else lead
    return list(leads.values())


def is_attribute(label: str) -> bool:
    return PathStep.of(label).kind is StepKind.ATTRIBUTE


def joined(lead: Lead, smaller: Lead) -> Lead:
    """A reused address can split one holder's growth in two."""
    objects = Counter(lead.finding.objects_per_step)
    objects.update(smaller.finding.objects_per_step)
    total = lead.finding.bytes_per_step + smaller.finding.bytes_per_step
    finding = replace(lead.finding, bytes_per_step=total, objects_per_step=dict(objects))
    return replace(lead, finding=finding, count=lead.count + smaller.count)


class LeadBuilder:
    """Describes one `Growth` as a lead.

    It picks an example of what is kept, sees whether the new objects form a chain, and from those reads the
    holder, the path, the mechanism and the containers to watch.
    """

    def __init__(self, growth: Growth, tree: Tree) -> None:
        self.growth, self.tree, self.graph = growth, tree, tree.graph
        self.anchor = int(growth.anchors[0]) if len(growth.anchors) else ROOT
        self.top_kind = self.commonest_kind(growth.tops if len(growth.tops) else self.last_items())
        self.example = self.choose_example()
        self.kept = self.graph.kind_of(self.example)
        self.stem, self.turn, self.chain_nodes = self.find_chain()

    @property
    def is_one_off(self) -> bool:
        if self.growth.resource:
            return self.growth.objects[self.kept.name] < FEWEST
        return self.growth.is_one_off and not self.turn

    def is_runtimes_own(self, steps: int) -> bool:
        """Or the probe's. Their tables and caches are no finding, even if they grow."""
        growth = self.growth
        if "probe" in self.surrounding_roles():
            return True
        if self.graph.mechanisms.get(next(filter(None, growth.full_path), "")) == ENGINE:
            return self.kept.role == "builtin" and self.kept.name.startswith("(")
        # An extension that leaks from the same allocator leaves a block for most steps, and the runtime none.
        is_scarce = len(growth.tops) < max(FEWEST, steps / 2)
        return (growth.only_hidden or growth.unheld) and self.kept.name == RUNTIME_BLOCK and is_scarce

    @property
    def hangs_from_unheld(self) -> bool:
        return any(self.tree.edge[node] == UNHELD for node in self.tree.ancestry(self.anchor)[:1])

    @property
    def only_swells(self) -> bool:
        """It gains bytes, but neither objects nor entries."""
        growth = self.growth
        visible = not (growth.unheld or growth.resource or growth.only_hidden)
        return visible and max(growth.entries, *growth.objects.values(), 0) < FEWEST

    def commonest_kind(self, nodes: Column) -> int:
        return (
            int(np.bincount(self.graph.kind[nodes]).argmax()) if len(nodes) else self.graph.kind[self.anchor]
        )

    def last_items(self) -> Column:
        """Of a container whose new entries are counted under another holder."""
        items: Column = self.graph.target[(self.graph.source == self.anchor) & (self.graph.label != UNNAMED)]
        return items[-self.growth.entries :] if self.growth.entries > 0 else items[:0]

    @property
    def is_under_table(self) -> bool:
        """A table that the runtime has outgrown, or has yet to fill, points to what it does not keep."""
        is_few = self.growth.unheld and 0 < len(self.growth.tops) < FEWEST
        return is_few and self.graph.kinds[self.top_kind].name == RUNTIME_BLOCK

    def choose_example(self) -> int:
        """The nearest object of the program's own types, or else a plain entry."""
        growth, graph = self.growth, self.graph
        nodes = growth.nodes if len(growth.nodes) else self.last_items()
        if self.only_swells:
            return int(growth.tops[0]) if growth.slot and len(growth.tops) else self.anchor
        if self.is_under_table and graph.traced[growth.tops].sum() > graph.traced[nodes].sum() / 2:
            return int(growth.tops[graph.kind[growth.tops] == self.top_kind][0])
        if not growth.unheld and not graph.hidden[nodes].all():
            nodes = nodes[~graph.hidden[nodes]]
        kinds, first = np.unique(graph.kind[nodes], return_index=True)
        often = max(1, min(growth.entries, max(growth.objects.values(), default=0)) / 2)

        if growth.unheld:  # a stray object among many blocks is not what they keep
            often = max(often, min(FEWEST, len(growth.tops)), len(growth.tops) * STRAY_SHARE)

        def plainness(index: int) -> tuple[int, int]:
            kind = graph.kinds[kinds[index]]
            frequent = growth.objects[kind.name] >= often or not len(growth.nodes)
            is_entry, place = kinds[index] == self.top_kind, int(first[index])
            if growth.resource:
                return kind.role + "s" != growth.resource, place
            if frequent and (kind.own or kind.role == "class") and not (growth.unheld and is_entry):
                return 1, place
            if kind.role == "block" or (growth.unheld and not frequent):
                return 5 + (not frequent), place
            return (0 if growth.unheld else 2) if is_entry and frequent else 4 - frequent, place

        best = int(nodes[first[min(range(len(kinds)), key=plainness)]]) if len(nodes) else self.anchor
        return (
            self.anchor
            if graph.kind_of(best).role == "block" and not growth.only_hidden and growth.path
            else best
        )

    def descent(self, node: int) -> list[int]:
        """From the anchor's new child down to this node."""
        nodes = self.tree.ancestry(node)
        tops = np.flatnonzero(np.isin(nodes, self.growth.tops))
        return nodes[tops[0] :] if len(tops) else []

    def find_chain(self) -> tuple[paths.Path, paths.Path, list[int]]:
        """The path to where a chain starts, one turn of it, and the objects on the way."""
        growth = self.growth
        if (
            growth.unheld
            or (growth.entries >= FEWEST and not growth.slot)
            or growth.resource
            or not len(growth.nodes)
        ):
            return growth.full_path, (), []
        visible = growth.nodes[~self.graph.hidden[growth.nodes]]
        nodes = self.descent(int(visible[-1]))[: paths.LONGEST_PATH] if len(visible) else []
        stem, turn = paths.split_chain((*growth.path, *map(self.tree.label, nodes)))
        return (stem, turn, nodes) if turn else (growth.full_path, (), [])

    def allocation_stack(self, nodes: Column) -> Stack:
        traced = nodes[self.graph.stack[nodes] >= 0]
        if not len(traced):
            return ()
        return self.graph.stacks[
            np.bincount(self.graph.stack[traced], self.graph.traced[traced] + 1).argmax()
        ]

    def example_stack(self) -> Stack:
        nodes = self.growth.nodes
        same = nodes[self.graph.kind[nodes] == self.graph.kind[self.example]]
        return self.allocation_stack(same) or self.allocation_stack(nodes)

    def nearby_code(self) -> Stack:
        """Where the kept objects are built: inside their constructor first, then where it is called."""
        made_at = self.example_stack()
        stacks = (
            self.graph.stacks[index] for index in np.unique(self.graph.stack[self.growth.nodes]) if index >= 0
        )
        inside = [stack[-len(made_at) - 1] for stack in stacks if stack[1:][-len(made_at) :] == made_at != ()]
        return (*sorted(set(inside), key=lambda frame: (frame.file, frame.line))[:1], *made_at)

    def closing_link(self) -> str | None:
        """The attribute that closes a cycle through a native object, if the objects hang in one."""
        graph, cycle, growth = self.graph, self.tree.cycle, self.growth
        cycles = cycle[growth.tops][cycle[growth.tops] >= 0]
        inside = np.isin(cycle, cycles)
        opaque = graph.has_role("opaque", "block")
        if len(cycles) < len(growth.tops) / 2 or not (inside & opaque).any():
            return None
        edges = inside[graph.source] & inside[graph.target]
        names: Counter[str] = Counter()
        for weight, chosen in ((1, edges), (len(graph), edges & ~opaque[graph.target])):
            for label, count in zip(*np.unique(graph.label[chosen], return_counts=True), strict=True):
                if is_attribute(graph.labels[label]):
                    names[graph.labels[label]] += weight * int(count)
        return max(names, key=names.__getitem__, default="")

    def mechanism(self, holder_path: paths.Path) -> str:
        growth, graph = self.growth, self.graph
        implied = [graph.mechanisms.get(each) for each in holder_path if each]
        first, last = (implied[0], implied[-1]) if implied else (None, None)
        if growth.resource:
            return growth.resource.removesuffix("s")
        if growth.only_hidden:
            return "native memory" if self.kept.role == "block" else "native registry"
        if self.tree.edge[self.anchor] == UNHELD and not (self.turn or any(implied)):
            return "native registry"
        if self.turn:
            roles = {graph.kind_of(node).role for node in self.chain_nodes}
            if "traceback" in roles:
                return "traceback"
            if last == "promise":
                return "promise"
            if self.kept.role != "function" and self.wrap_functions(np.array(self.chain_nodes)):
                return "listener"
            return first if first == "context variable" else "chain"
        if last in ("handle", "logger"):
            return last
        if self.only_swells and "WebAssembly memory" in self.surrounding_roles():
            return "WebAssembly memory"
        top = graph.kinds[self.top_kind]
        container = top if growth.slot else graph.kind_of(self.anchor)
        if container.role in ("cache", "buffer") or self.only_swells:
            return "cache" if container.role == "cache" else "buffer"
        first_edge = self.tree.edge[growth.tops[:1]]
        if Rank.WEAK_KEYED in graph.rank[first_edge]:
            return "weak dictionary"
        if self.kept.role == "class":
            return "class"
        if top.role == "function" or container.role == "waiter" or self.wrap_functions(growth.tops):
            return "listener"
        if first == "context variable":
            return first
        under_items = np.isin(self.tree.parent[growth.nodes], growth.tops)
        raised = graph.has_role("traceback")[growth.nodes[under_items]].any()
        return "traceback" if raised else "registry"

    def wrap_functions(self, nodes: Column) -> bool:
        """Most are a callback with its options: a record of the runtime's own, that refers to a function."""
        graph = self.graph
        is_own = np.array([kind.own for kind in graph.kinds])[graph.kind[nodes]]
        records = nodes[~is_own]
        calling = graph.source[graph.has_role("function")[graph.target] & (graph.label != UNNAMED)]
        return bool(np.isin(records, calling).sum() > len(nodes) / 2)

    def surrounding_roles(self) -> set[str]:
        return {self.graph.kind_of(node).role for node in self.tree.ancestry(self.anchor)}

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
            mechanism=self.mechanism(holder_path),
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
