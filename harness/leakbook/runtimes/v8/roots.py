"""Starts each path where a reader would: at a module, the scenario's state, a global or a pending timer."""

import re
from collections import Counter
from itertools import pairwise

import numpy as np

from leakbook.model.graph import ROOT, Column, Rank
from leakbook.runtimes.v8.dump import NOWHERE, Dump, marked
from leakbook.runtimes.v8.locations import NO_FILE, script_path
from leakbook.runtimes.v8.mapped_sources import MappedSources
from leakbook.runtimes.v8.references import IDENTIFIER, References
from leakbook.runtimes.v8.scripts import Scripts

ORIGINS = ("own", "library", "runtime")
"""Of equally short paths, the one from the user's own module wins."""
WRAPPER_VARIABLE = re.compile(r"__\w+|exports|require|module")


class Roots:
    """V8's own roots are lists of handles. This adds references from the root that a reader would know."""

    def __init__(self, dump: Dump, scripts: Scripts, references: References) -> None:
        self.dump, self.scripts, self.references = dump, scripts, references

    def add_all(self) -> None:
        scopes = self.module_scopes()
        self.name_variables(np.array(sorted(scopes), np.int32))
        self.add_state()
        self.add_globals()
        modules = [(self.scripts.places[path], "", scope) for scope, path in scopes.items()]
        modules += [(self.scripts.place(path), " → exports", exports) for path, exports in self.exports()]
        modules = [module for module in modules if module[0][1] in ORIGINS]
        for (file, _), suffix, node in sorted(
            modules, key=lambda each: (ORIGINS.index(each[0][1]), each[1], each[0])
        ):
            self.references.add(ROOT, node, file + suffix)
        self.add_timers()

    def property(self, name: str) -> Column:
        return self.dump.field(name, kind="property")

    def add_state(self) -> None:
        for state in self.property("state")[:-1][self.dump.called("LeakbookRoots")].tolist():
            if state != NOWHERE:
                self.references.add(ROOT, state, "setup()")

    def add_globals(self) -> None:
        dump = self.dump
        held = dump.field("global_object", "extension")[:-1][dump.called_like("system / NativeContext")]
        held = held[held != NOWHERE]
        # Each `vm` context and each frame has a global object, and may leak. The main one is the fullest.
        for node in held[np.argsort(dump.first_edge[held] - dump.first_edge[held + 1])][:1].tolist():
            self.references.add(ROOT, node, "globalThis")
        for node in np.flatnonzero(
            dump.called("process") & (self.property("_events")[:-1] != NOWHERE)
        ).tolist():
            self.references.add(ROOT, node, "process")

    def module_scopes(self) -> dict[int, str]:
        """The outermost scope of each script that ran once. One that is run again and again may be a leak."""
        dump, scripts = self.dump, self.scripts
        is_scope = np.append(dump.is_scope, False)
        previous = dump.field("previous")
        outermost = np.where(is_scope[previous], previous, np.arange(len(previous), dtype=np.int32))
        scopes = np.flatnonzero(dump.is_scope)
        for _ in range(8):  # each round doubles the depth
            further = outermost[outermost[scopes]]
            outermost[scopes] = further
        scope = outermost[dump.field("context")[scripts.functions]]
        script = np.full(len(previous), NOWHERE, np.int32)
        script[scope] = scripts.of_function[scripts.functions]
        scopes = np.flatnonzero(is_scope & (script != NOWHERE))
        _, same, copies = np.unique(dump.field("scope_info")[scopes], return_inverse=True, return_counts=True)
        runs = Counter(scripts.paths.values())
        paths = {scope: scripts.paths[script.item(scope)] for scope in scopes[copies[same] == 1].tolist()}
        found = {scope: path for scope, path in paths.items() if runs[path] == 1 and path != NO_FILE}
        return {self.unwrapped(scope, path, previous): path for scope, path in found.items()}

    def unwrapped(self, scope: int, path: str, previous: Column) -> int:
        """A loader's wrapper has only its own parameters. The module is the one scope inside it."""
        dump, sources = self.dump, self.scripts.sources
        if not isinstance(sources, MappedSources) or path not in sources.wrapped:
            return scope
        edges = np.arange(dump.first_edge[scope], dump.first_edge[scope + 1])
        edges = edges[dump.edge_type[edges] == dump.edge_types.index("context")]
        if not all(WRAPPER_VARIABLE.fullmatch(dump.strings[each]) for each in dump.edge_name[edges].tolist()):
            return scope
        inner = np.flatnonzero(previous[:-1] == scope)
        return int(inner[0]) if len(inner) == 1 else scope

    def name_variables(self, scopes: Column) -> None:
        dump, references = self.dump, self.references
        edges = dump.edges_from(scopes)
        variables = edges[dump.edges_of_type("context")[edges]]
        references.label[variables] = references.spell(dump.edge_name[variables], str)
        inward = marked(len(dump), scopes)[dump.target] & (references.rank == Rank.NAMED)
        references.rank[inward] = Rank.GUESSED

        module, value = dump.field("extension"), dump.field("value")
        references.rank[edges[dump.target[edges] == module[dump.source[edges]]]] = Rank.STACK
        cells = [
            (scope, name, cell)
            for scope in scopes[module[scopes] != NOWHERE].tolist()
            for name, cell in self.exported(module.item(scope))
        ]
        for scope, name, cell in cells:
            if value[cell] != NOWHERE:
                references.add(scope, value.item(cell), name)

    def held_by(self, node: int) -> list[int]:
        dump = self.dump
        held: list[int] = dump.target[dump.first_edge[node] : dump.first_edge[node + 1]].tolist()
        return held

    def exported(self, module: int) -> list[tuple[str, int]]:
        """An ES module keeps what it exports in cells: a table has them by name, and a list has its own."""
        dump = self.dump
        arrays = [node for node in self.held_by(module) if dump.node_types[dump.type[node]] == "array"]
        if len(arrays) < 2:
            return []
        table, own = self.held_by(arrays[0]), set(self.held_by(arrays[1]))
        named = [
            (dump.text(key), cell) for key, cell in pairwise(table) if cell in own and dump.is_string[key]
        ]
        return sorted(named, key=lambda pair: (pair[0] == "default", pair[0]))

    def exports(self) -> list[tuple[str, int]]:
        """Of each CommonJS module that was loaded once."""
        dump = self.dump
        modules = np.flatnonzero(dump.called("Module"))
        pairs = zip(
            self.property("filename")[modules].tolist(),
            self.property("exports")[modules].tolist(),
            strict=True,
        )
        found = [(script_path(dump.text(name)), held) for name, held in pairs if NOWHERE not in (name, held)]
        loads = Counter(path for path, _ in found)
        return [(path, held) for path, held in found if loads[path] == 1 and path != NO_FILE]

    def add_timers(self) -> None:
        dump = self.dump
        is_timer = dump.called("Timeout")
        is_listed = np.append(is_timer | dump.called("TimersList"), False)
        pending = np.flatnonzero(is_timer & is_listed[self.property("_idleNext")[:-1]])
        for timer, callback in zip(
            pending.tolist(), self.property("_onTimeout")[pending].tolist(), strict=True
        ):
            name = dump.text(callback) if callback != NOWHERE and not dump.is_string[callback] else ""
            is_shown = IDENTIFIER.fullmatch(name) and self.scripts.is_written_name(name)
            label = f"timer {name if is_shown else 'callback'}"
            file = self.scripts.file_of(callback)
            self.references.add(ROOT, timer, f"{label} in {file}" if file else label)
