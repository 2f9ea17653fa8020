"""Gives a snapshot's variables and classes the names that they had before they were minified or bundled."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from leakbook.model.graph import Kind
from leakbook.runtimes.v8.dump import NOWHERE, Dump
from leakbook.runtimes.v8.mapped_sources import MappedSources
from leakbook.runtimes.v8.references import References
from leakbook.runtimes.v8.scripts import Scripts


class WrittenNames:
    def __init__(self, dump: Dump, scripts: Scripts, sources: MappedSources) -> None:
        self.dump, self.scripts, self.sources = dump, scripts, sources
        self.built = {script: path for script, path in scripts.paths.items() if sources.is_renamed(path)}

    def restore(self, references: References, kinds: tuple[Kind, ...]) -> tuple[Kind, ...]:
        """Changes the labels in place, and gives the kinds."""
        labels = list(references.labels)
        for edge, name in self.of_variables():
            is_captured = labels[references.label[edge]].startswith("closure ")
            references.label[edge] = references.number(f"closure {name}" if is_captured else name)
        names = self.of_classes({kind.name for kind in kinds if kind.own})
        taken = {kind.name for kind in kinds}
        written = {
            name: new for name, new in names.items() if new not in taken and [*names.values()].count(new) == 1
        }
        return tuple(replace(kind, name=written.get(kind.name, kind.name)) for kind in kinds)

    def of_variables(self) -> list[tuple[int, str]]:
        """The edges from the scopes of built scripts, each with its variable's written name."""
        dump, scripts, renamed = self.dump, self.scripts, []
        if not self.built:
            return []
        context, previous = dump.field("context"), dump.field("previous")
        is_scope, owners = np.append(dump.is_scope, False), scripts.of_function[scripts.functions]
        is_variable = dump.edges_of_type("context")
        for script, path in self.built.items():
            inside = np.zeros(len(dump) + 1, bool)
            level = context[scripts.functions[owners == script]]
            while len(level := np.unique(level[is_scope[level] & ~inside[level]])):
                inside[level] = True
                level = previous[level]
            edges = dump.edges_from(np.flatnonzero(inside))
            edges = edges[is_variable[edges]]
            for edge, position in zip(edges.tolist(), dump.edge_name[edges].tolist(), strict=True):
                name = dump.strings[position]
                if (written := self.sources.written_name(path, name)) != name:
                    renamed.append((edge, written))
        return renamed

    def of_classes(self, names: set[str]) -> dict[str, str]:
        """Objects carry only their constructor's name, so no other script may use that name."""
        dump, scripts = self.dump, self.scripts
        owners: dict[str, set[int]] = defaultdict(set)
        for function in scripts.functions.tolist() if self.built else ():
            if (name := dump.text(function)) in names:
                owners[name].add(scripts.of_function.item(function))
        only = {name: each.pop() for name, each in owners.items() if len(each) == 1 and NOWHERE not in each}
        return {
            name: self.sources.written_name(self.built[script], name)
            for name, script in only.items()
            if script in self.built
        }
