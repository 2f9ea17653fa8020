// A breadth-first walk over a sample of the heap, as census.py does. It yields wherever the program may have a turn.
"use strict";
const { types } = require("node:util");
const v8 = require("node:v8");
const { instancesOf, releaseRemotes } = require("../inspector.cjs");
const { forEachTimer } = require("../timers.cjs");
const look = require("./references.cjs");

const MOST_OBJECTS = 200_000;
const DEEPEST = 40;
const SAMPLE = 256;
const SMALLEST_SAMPLE = 4;
const SMALLEST_BUFFER = 4096;
const SMALLEST_GAIN = 2;
const MOST_NEW = 8;
const MOST_FOLLOWED = 16; // of the containers at one path
const LARGEST_SEARCHED_HEAP = 20_000_000; // the search stops the program for about 20 ms a megabyte

const NODES_OWN_NAME = /^((Array|Function|String)Prototype[A-Z]|Object(Define|SetPrototype)|ReflectApply$|Safe(Map|Set)$|internalBinding$|primordials$)/;
const NO_SCRIPT = "";

/** The scripts of the functions that capture nothing but their module's variables. The inspector is slow to tell. */
const topLevel = new WeakMap();

const nameOf = (callable) => (typeof callable === "function" && String(look.own(callable, "name") ?? "")) || "(anonymous)";

/** The pending timers, under their roots' names. */
function timersByName() {
  const found = new Map();
  forEachTimer((timer) => {
    const name = `timer ${nameOf(timer._onTimeout)}`;
    (found.get(name) ?? found.set(name, []).get(name)).push(timer);
  });
  return found;
}

/** One that is running may be all that refers to its module's variables. To list them takes a collection. */
function findAsyncFunctions() {
  if (v8.getHeapStatistics().used_heap_size > LARGEST_SEARCHED_HEAP) return [];
  const found = instancesOf((async () => {}).constructor).map((each) => new WeakRef(each));
  releaseRemotes();
  return found;
}

const pathOf = (route) => (route ? [...pathOf(route.above), route.label] : []);

/** Each object counts with a weight: the number that it stands for, in the containers that were sampled. */
class Census {
  seen = new Set();
  pending = [];
  totals = new Map();
  holdings = new Map();
  types = new Map();
  scripts = new Map([[NO_SCRIPT]]);
  isComplete = true;

  constructor(modules, asyncFunctions) {
    Object.assign(this, { modules, asyncFunctions });
  }

  *run() {
    for (const module of Object.values(this.modules)) this.seen.add(module);
    this.seen.add(this.modules).add(process.env);
    for (const [file, module] of Object.entries(this.modules)) this.addRoot(file, look.own(module, "exports"));
    this.addRoot("globalThis", globalThis);
    this.addRoot("process", process);
    for (const handle of process._getActiveHandles()) this.addRoot("handles", handle);
    for (const [name, timers] of timersByName()) {
      this.totals.set(name, { route: { label: name }, entries: timers.length, containers: 1, slots: [] });
      for (const timer of timers.slice(0, SMALLEST_SAMPLE)) this.addRoot(name, timer._onTimeout);
    }
    for (const each of this.asyncFunctions) this.addRoot("async functions", each.deref());
    for (let index = 0; index < this.pending.length; index++) {
      if (index > MOST_OBJECTS) return void (this.isComplete = false);
      this.visit(this.pending[index]);
      this.pending[index] = null;
      yield;
    }
  }

  addRoot(label, value) {
    this.link([[label, value]], { weight: 1, siblings: 1, depth: 0 });
  }

  link(references, { value: owner, route: above, weight, siblings, depth, holding }) {
    for (const [label, value, read] of references) {
      const isLarge = typeof value === "string" && value.length > SMALLEST_BUFFER;
      if (!look.isObject(value) && !isLarge) this.count(value, weight, holding);
      else if (!this.seen.has(value)) {
        if (!isLarge) this.seen.add(value);
        const route = { above, label, key: `${above?.key ?? ""}\n${label}` };
        this.pending.push({ value, owner, read, route, weight, siblings, depth: depth + 1, holding });
      }
    }
  }

  visit(item) {
    const { value, route, weight, siblings } = item;
    const length = look.entriesOf(value);
    const count = Math.max(Math.floor(SAMPLE / siblings), SMALLEST_SAMPLE);
    if (length !== undefined) this.tally(item, length);
    if (length > count || route.label === look.ANY_ITEM) item.holding ??= this.holdingAt(length > count ? item : item.above);
    this.count(value, weight, item.holding, length);
    if (item.depth >= DEEPEST || look.isBuffer(value)) return;
    if (typeof value === "function") this.linkClosure(item);
    if (look.isRecord(value, length)) return this.linkRecord(item);
    const entries = look.sampleOf(value, length, count);
    const first = this.pending.length;
    const items = entries.flat().map((each) => [look.ANY_ITEM, each]);
    this.link(items, { ...item, weight: (weight * length) / entries.length, siblings: siblings * entries.length });
    for (const each of this.pending.slice(first)) each.above = item;
  }

  linkRecord(item) {
    this.link(look.propertiesIn(item.value), item);
    const type = typeof item.value === "object" && !types.isProxy(item.value) && look.constructorOf(item.value);
    if (type) this.link([["", type]], { ...item, weight: 1, siblings: 1, holding: undefined });
  }

  /** A module's variables are a root of their own, whichever of its functions leads to them. */
  linkClosure(item) {
    if (this.scripts.has(topLevel.get(item.value))) return;
    const closure = look.closureOf(item.value);
    const script = closure.module && !Object.keys(closure.module).some((name) => NODES_OWN_NAME.test(name)) ? closure.location.scriptId : NO_SCRIPT;
    if (!closure.scopes.length && !closure.bound?.length) topLevel.set(item.value, script);
    this.link(look.capturedBy(closure), item);
    if (this.scripts.has(script)) return;
    const route = { label: `script ${script}`, key: `script ${script}`, location: closure.location, example: item.value };
    this.scripts.set(script, item.value);
    const variables = Object.keys(closure.module).filter((name) => name !== "require").map((name) => [`.${name}`, look.own(closure.module, name), (owner) => look.closureOf(owner).module?.[name]]);
    this.link(variables, { value: item.value, route, weight: 1, siblings: 1, depth: 0 });
  }

  tally({ value, owner, read, route, weight }, length) {
    const total = this.totals.get(route.key) ?? { route, entries: 0, containers: 0, slots: [] };
    total.entries += length * weight;
    total.containers += weight;
    if (total.slots.length < MOST_FOLLOWED) total.slots.push({ value, owner, read });
    this.totals.set(route.key, total);
  }

  holdingAt({ route, value, owner }) {
    return this.holdings.get(route) ?? this.holdings.set(route, { route, value, owner, bytes: 0 }).get(route);
  }

  count(value, weight, holding, length) {
    const bytes = look.sizeOf(value, length) * weight;
    if (!bytes) return;
    const type = typeof value === "object" && !types.isProxy(value) ? (look.constructorOf(value) ?? "Object") : typeof value;
    const total = this.types.get(type) ?? this.types.set(type, { example: value, count: 0, bytes: 0 }).get(type);
    total.count += weight;
    total.bytes += bytes;
    if (holding) holding.bytes += bytes;
  }

  /** The lengths alone, for the next census to compare with. */
  lengths() {
    return new Map([...this.totals].map(([key, { entries, containers }]) => [key, [entries, containers]]));
  }

  /** Beyond what more containers of the same lengths would bring. The largest of the new ones follow. */
  gains(earlier) {
    const found = [];
    for (const [key, total] of this.totals) {
      const [entries, containers] = earlier.get(key) ?? [];
      const gain = total.entries - entries * Math.max(total.containers / containers, 1);
      if (gain >= SMALLEST_GAIN) found.push({ ...total, key, gain });
    }
    found.sort((one, other) => (one.containers > 1) - (other.containers > 1) || other.gain - one.gain);
    const added = [...this.totals].filter(([key, { containers }]) => containers === 1 && !earlier.has(key));
    return [...found, ...added.sort(([, one], [, other]) => other.entries - one.entries).slice(0, MOST_NEW).map(([key, total]) => ({ ...total, key }))];
  }
}

module.exports = { Census, findAsyncFunctions, pathOf, timersByName };
