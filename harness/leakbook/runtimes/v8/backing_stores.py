"""Folds V8's backing stores into the objects that own them, so that a container is one node."""

import numpy as np

from leakbook.model.graph import ANY_ITEM, Column, Rank
from leakbook.runtimes.v8.dump import Dump
from leakbook.runtimes.v8.references import ANY_PROPERTY, DROPPED, References, as_key

HEADER_WORDS = 2
TABLE_FIELDS = 3
SMOOTH_FROM = 32
"""A store doubles now and then. From this many entries on, it counts as its average over a doubling."""
WORDS_PER_ENTRY = {"elements": 1, "properties": 6, "Set": 3.5, "Map": 5}


class Stores:
    def __init__(self, dump: Dump, references: References) -> None:
        self.dump, self.references = dump, references
        self.owner = np.arange(len(dump), dtype=np.int32)
        self.size = dump.size.copy()
        self.entries = np.zeros(len(dump), np.int32)
        self.fold_elements()
        self.fold_properties()
        self.fold_tables()
        self.fold_others("backing_store", "")
        self.fold_others("bindings", "bound argument")
        self.fold_others("parameters_and_registers", "local variable")
        self.count_unowned()

    def claim(self, name: str) -> tuple[Column, Column]:
        """Owners and their stores, in order of store. One that several objects share stays as it is."""
        dump = self.dump
        edges = dump.edges_called(name)
        is_owned = dump.of_type("object", "closure")[dump.source[edges]]
        edges = edges[is_owned]
        stores = dump.target[edges]
        unclaimed = dump.of_type("array", "hidden", "native", "code")[stores] & (self.owner[stores] == stores)
        own = unclaimed & (np.bincount(stores, minlength=len(dump))[stores] == 1) & (stores != 0)
        self.references.rank[edges] = np.where(own, DROPPED, Rank.GUESSED)
        edges = edges[own][np.argsort(stores[own], kind="stable")]
        self.owner[dump.target[edges]] = dump.source[edges]
        return dump.source[edges], dump.target[edges]

    def count(self, nodes: Column) -> Column:
        return np.bincount(nodes, minlength=len(self.dump))

    def weigh(self, owners: Column, stores: Column, entries: Column, words_per_entry: float | Column) -> None:
        """Numbers are no references, so a store that holds few else is counted by its size."""
        size, each = self.dump.size[stores], words_per_entry * self.dump.word
        room = size / each
        unseen = (room >= SMOOTH_FROM) & (entries < room / 64)
        entries = np.where(unseen, np.minimum(room, 2**30), entries).astype(np.int32)
        smooth = (entries >= SMOOTH_FROM) & (entries >= room / 2)
        self.size[owners] += np.where(smooth, entries * each, size).astype(np.int64)
        self.entries[owners] += entries

    def fold_elements(self) -> None:
        dump = self.dump
        owners, stores = self.claim("elements")
        self.references.rank[dump.edges_from(stores)] = DROPPED  # the owner lists them too
        entries = self.count(dump.source[dump.edges_of_type("element")])
        self.weigh(owners, stores, entries[owners], WORDS_PER_ENTRY["elements"])

    def fold_properties(self) -> None:
        dump, references = self.dump, self.references
        owners, stores = self.claim("properties")
        inner = dump.edges_from(stores)
        is_text = dump.is_string[dump.target[inner]]
        references.rank[inner[~is_text & ~dump.of_type("number", "symbol")[dump.target[inner]]]] = DROPPED

        # A dictionary lists its keys and its values. The owner lists only the values.
        properties = references.properties
        values = self.count(dump.source[dump.leading_to(dump.is_string, properties)])
        keys = self.count(dump.source[inner[is_text]])[stores] - values[owners]
        is_dictionary = dump.of_type("array")[stores]
        self.size[owners[~is_dictionary]] += dump.size[stores[~is_dictionary]]
        owners, stores, keys = owners[is_dictionary], stores[is_dictionary], keys[is_dictionary]
        is_unnamed = references.label[properties] == references.number(ANY_PROPERTY)
        unnamed = self.count(dump.source[properties[is_unnamed]])
        unnamed[owners] = 0
        self.entries += unnamed.astype(np.int32)
        self.weigh(owners, stores, np.maximum(keys, 0), WORDS_PER_ENTRY["properties"])

    def fold_tables(self) -> None:
        """A table has three fields, its buckets, and two entries a bucket: key, value if any, and a link."""
        dump, references = self.dump, self.references
        owners, stores = self.claim("table")
        inner = dump.edges_from(stores)
        inner = dump.leading_to(~dump.is_bookkeeping, inner)
        table = np.searchsorted(stores, dump.source[inner])
        slot = dump.slot_numbers(inner)
        is_weak = self.loosen_weak_tables(inner, slot)[stores] | dump.called("WeakMap", "WeakSet")[owners]
        inner, table, slot = (column[(slot >= 0) & ~is_weak[table]] for column in (inner, table, slot))

        # Subclasses have any name, so the size tells them apart: a power of two times 7 words, or times 5.
        words = dump.size[stores] // dump.word - HEADER_WORDS - TABLE_FIELDS
        is_map = words % 7 == 0
        width = np.where(is_map, 3, 2)
        entry, part = np.divmod(slot - TABLE_FIELDS - (words // (2 * width + 1))[table], width[table])
        follows_key = np.zeros(len(inner), bool)
        follows_key[1:] = (table[1:] == table[:-1]) & (entry[1:] == entry[:-1])
        entries = np.bincount(table[~follows_key], minlength=len(stores))
        each = np.where(is_map, WORDS_PER_ENTRY["Map"], WORDS_PER_ENTRY["Set"])
        self.weigh(owners[~is_weak], stores[~is_weak], entries[~is_weak], each[~is_weak])

        references.label[inner] = references.number(ANY_ITEM)
        values = np.flatnonzero(follows_key & (part == 1))
        key_nodes = dump.target[inner[values - 1]]
        is_text = dump.of_type("string")[key_nodes]
        values, keys = values[is_text], dump.name[key_nodes[is_text]]
        shown = references.is_written(keys)
        references.label[inner[values[shown]]] = references.spell(keys[shown], as_key)

    def loosen_weak_tables(self, inner: Column, slot: Column) -> Column:
        """A WeakMap's value lasts as long as its key, so the key answers for it. Marks the weak tables."""
        dump, references = self.dump, self.references
        pairs = dump.edges_named_like(" pair in WeakMap ")
        references.rank[pairs], references.label[pairs] = Rank.STACK, references.number("WeakMap value")
        in_table = inner[(slot < 0) & dump.edges_of_type("internal")[inner]]
        references.rank[in_table], references.label[in_table] = Rank.WEAK_KEYED, references.number(ANY_ITEM)
        is_weak = np.zeros(len(dump), bool)
        is_weak[dump.source[inner[references.rank[inner] >= Rank.WEAK_KEYED]]] = True
        return is_weak

    def fold_others(self, name: str, label: str) -> None:
        dump, references = self.dump, self.references
        owners, stores = self.claim(name)
        self.size[owners] += dump.size[stores]
        inner = dump.edges_from(stores)
        references.label[inner[references.rank[inner] == Rank.NAMED]] = references.number(label)

    def count_unowned(self) -> None:
        """The lists that V8 and native code keep for themselves."""
        dump = self.dump
        edges = dump.edges_from(np.flatnonzero(dump.of_type("array", "synthetic", "native")))
        edges = edges[self.references.rank[edges] != DROPPED]
        self.entries += self.count(dump.source[edges]).astype(np.int32)
