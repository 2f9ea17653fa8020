// A holder that a census saw grow: its length from then on, and what it keeps. It is held only weakly.
"use strict";
const { classNames } = require("../facts.cjs");
const { pathOf, timersByName } = require("./census.cjs");
const look = require("./references.cjs");
const { Vocabulary, hasWord, typeName } = require("./written.cjs");

const FEWEST_ENTRIES = 3;
const COMPARED = 8;
const MOST_OBJECTS = 1000; // of one entry
const ITEMS_READ = 32;
const MOST_HOMES = 12;
const MOST_TYPES = 8;

const weakly = (value) => (look.isObject(value) ? new WeakRef(value) : undefined);
const isPrograms = (value) => typeof value === "object" && value && look.typeName(value) !== "Object" && !(look.typeName(value) in globalThis);
const rootOf = (route) => (route.above ? rootOf(route.above) : route);

function numbersIn(references) {
  const numeric = references.filter(([, value]) => typeof value === "number" || typeof value === "boolean" || value == null);
  return Object.fromEntries(numeric.map(([label, value]) => [label.replace(/^\.|^closure /, ""), Number.isFinite(+value) ? +value : 0]));
}

function* walk(entry, seen) {
  const pending = entry.map((value) => [value, [], 1]);
  const found = { bytes: 0, objects: {}, first: entry[0], kept: undefined, labels: [] };
  for (let index = 0; index < Math.min(pending.length, MOST_OBJECTS); index++) {
    const [value, labels, weight] = pending[index];
    const length = look.entriesOf(value);
    found.bytes += look.sizeOf(value, length) * weight;
    if (!look.isObject(value)) continue;
    found.objects[typeName(value)] = (found.objects[typeName(value)] ?? 0) + Math.round(weight);
    if (!found.kept && isPrograms(value)) Object.assign(found, { kept: value, labels });
    const isRecord = look.isRecord(value, length);
    const items = isRecord ? look.propertiesIn(value) : look.sampleOf(value, length, ITEMS_READ).flat().map((each) => [look.ANY_ITEM, each]);
    for (const [label, target] of [...items, ...(typeof value === "function" ? look.capturedBy(look.closureOf(value)) : [])]) {
      if (seen.has(target)) continue;
      if (look.isObject(target) || target?.length > ITEMS_READ * ITEMS_READ) seen.add(target);
      pending.push([target, [...labels, label], weight * (isRecord ? 1 : Math.max(length / ITEMS_READ, 1))]);
    }
    yield;
  }
  return found;
}

/** What two entries both reach is shared. The first is walked only to find that. */
function* typicalEntry(entries, owners) {
  const seen = new Set([...owners, ...entries.flat().filter(look.isObject)]);
  const walked = [];
  for (const entry of entries) walked.push(yield* walk(entry, seen));
  const own = (walked.length > 1 ? walked.slice(1) : walked).sort((one, other) => one.bytes - other.bytes);
  return own[own.length >> 1];
}

/** The path as it may be shown, the files that may store into it, and the text that vouches for its names. */
function* placeOf(root, labels, owner, sources) {
  const example = root.example?.deref?.() ?? root.example;
  const file = root.location ? example && (yield* sources.fileOf(example, root.location)) : root.label.startsWith("/") && root.label;
  const type = typeof owner === "object" && owner && look.constructorOf(owner);
  const typeFile = type && isPrograms(owner) && (yield* sources.fileOf(type, look.closureOf(type).location));
  const name = labels.findLast((label) => /^(\.|closure )/.test(label))?.replace(/^\.|^closure /, "") ?? "";
  const naming = sources.own.filter((each) => hasWord(sources.text(each), name));
  const homes = [...new Set([typeFile, file, ...naming].filter(Boolean))].slice(0, MOST_HOMES);
  const words = new Vocabulary([...homes, ...sources.own].map((each) => sources.text(each)));
  return { path: [file || (root.location ? "a module" : words.label(root.label)), ...labels.slice(1).map((each) => words.label(each))], homes, words, name };
}

class Holder {
  constructor(number, { route, slots, containers }) {
    const root = rootOf(route);
    this.root = { label: root.label, location: root.location, example: weakly(root.example) };
    this.slots = slots.map(({ value, owner, read }) => ({ value: weakly(value), owner: weakly(owner), read }));
    Object.assign(this, { number, labels: pathOf(route), count: containers, isTimers: !slots.length });
  }

  get hasGrown() {
    return this.last - this.first >= Math.max(FEWEST_ENTRIES, (this.highest - this.first) / 2);
  }

  /** What stands at its place now, which may have replaced what stood there. */
  get containers() {
    const found = this.slots.map(({ value, owner, read }) => (read && owner?.deref() ? read(owner.deref()) : value?.deref()));
    return found.filter((each) => typeof each === "string" || look.isObject(each));
  }

  /** Of as many containers as it had at first. */
  length(timers) {
    const lengths = this.isTimers ? [timers.get(this.root.label)?.length ?? 0] : this.containers.map(look.entriesOf).filter((each) => each >= 0);
    if (!lengths.length) return undefined;
    const entries = (lengths.reduce((sum, each) => sum + each) / lengths.length) * this.count;
    this.first ??= entries;
    this.last = entries;
    this.highest = Math.max(this.highest ?? 0, entries);
    return entries;
  }

  *describe(sources) {
    const container = this.containers.at(-1);
    const timers = this.isTimers ? (timersByName().get(this.root.label) ?? []).slice(-COMPARED) : [];
    if (!timers.length && !(look.entriesOf(container) > 0)) return undefined;
    const entries = this.isTimers ? timers.map((each) => [each._onTimeout]) : look.sampleOf(container, look.entriesOf(container), 2 * COMPARED).slice(-COMPARED);
    const owner = this.slots.at(-1)?.owner?.deref();
    const entry = yield* typicalEntry(entries, [container, owner]);
    const { path, homes, words, name } = yield* placeOf(this.root, this.labels, owner, sources);
    const closure = typeof owner === "function" ? look.closureOf(owner) : { scopes: [] };
    const location = this.isTimers && look.closureOf(entries[0][0]).location;
    const started = location && (yield* sources.fileOf(entries[0][0], location));
    const near = sources.allocations.find(({ stack }) => stack.some(([, file]) => homes.includes(file)));
    return {
      number: this.number,
      path,
      inner: entry ? [look.ANY_ITEM, ...entry.labels.map((each) => words.label(each))] : [],
      kept: typeName(entry ? (entry.kept ?? entry.first) : container),
      role: look.isBuffer(container) ? "buffer" : "",
      entry_role: typeof entry?.first === "function" ? "function" : "",
      has_traceback: false,
      entry_bytes: (entry?.bytes ?? 0) + (this.isTimers ? look.sizeOf({}) : look.bytesPerEntry(container)),
      objects: Object.fromEntries(Object.entries(entry?.objects ?? {}).sort((one, other) => other[1] - one[1]).slice(0, MOST_TYPES)),
      is_weak: Boolean(entry && look.typeName(entry.first) === "WeakRef"),
      is_queue: false,
      containers: Math.max(Math.round(this.count), 1),
      entries: Math.round(this.last),
      stack: started ? [["", started, location.lineNumber + 1]] : [],
      is_exact: false,
      threads: [],
      homes: [...new Set([...(near?.stack ?? []).map(([, file]) => file).filter((file) => homes.includes(file)), ...homes, ...(started ? [started] : [])])],
      variables: words.limits(numbersIn([...look.capturedBy(closure), ...Object.entries(closure.module ?? {})])),
      fields: typeof owner === "object" ? words.limits(numbersIn(look.propertiesIn(owner))) : {},
      classes: [owner, container].filter((each) => typeof each === "object").flatMap(classNames).filter((each) => words.has(each)),
      words: path.at(-1) === look.ANY_ITEM && !words.has(name) ? [] : [name],
    };
  }
}

module.exports = { Holder, placeOf, rootOf };
