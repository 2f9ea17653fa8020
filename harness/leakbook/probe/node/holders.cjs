// Follows the containers that a snapshot showed to grow: their lengths, and the lines that store.
"use strict";
const fs = require("node:fs");
const { types } = require("node:util");
const { callers } = require("./callers.cjs");
const { classNames, lengthOf, numbersOf } = require("./facts.cjs");
const { objectAt, releaseRemotes } = require("./inspector.cjs");
const { total } = require("./meters.cjs");

const MOST_STORES = 200;
const LOOKUP_MILLISECONDS = 4000;

const holders = new Map();
let traced = [];

/** Storing a new key, or fetching `set` or `add`, consults the prototype. For a while that is a proxy. */
function spyOnContainer(container, note) {
  const prototype = Object.getPrototypeOf(container);
  const has = types.isMap(container) ? Map.prototype.has : types.isSet(container) && Set.prototype.has;
  const spy = new Proxy(Object.create(prototype), {
    get(target, key, receiver) {
      const value = Reflect.get(target, key, receiver);
      if (!has || (key !== "set" && key !== "add")) return value;
      return function (...items) {
        if (!has.call(container, items[0])) note(() => has.call(container, items[0]));
        return value.apply(this, items);
      };
    },
    set(target, key, value, receiver) {
      note(() => (Array.isArray(container) ? [].includes.call(container, value) : Object.hasOwn(container, key)));
      return Reflect.set(target, key, value, receiver);
    },
  });
  Reflect.setPrototypeOf(container, spy);
  return () => Reflect.setPrototypeOf(container, prototype);
}

function spyOnProperty(object, key, note) {
  const plain = Object.getOwnPropertyDescriptor(object, key);
  if (!plain?.writable || !plain.configurable) return () => {};
  const set = (value) => (note(() => true), (plain.value = value));
  Object.defineProperty(object, key, { get: () => plain.value, set });
  return () => Object.hasOwn(object, key) && Reflect.defineProperty(object, key, plain);
}

function spyOnOpening(note) {
  const binding = process.binding("fs");
  const descriptors = () => fs.readdirSync("/dev/fd").filter((fd) => fs.existsSync(`/dev/fd/${fd}`));
  const identity = ({ dev, ino }) => `${dev}:${ino}`;
  const before = new Set(descriptors());
  const originals = { open: binding.open, openFileHandle: binding.openFileHandle };
  let left;
  function takeOpen(file) {
    left ??= descriptors().filter((fd) => !before.has(fd)).map((fd) => identity(fs.fstatSync(+fd)));
    const index = fs.existsSync(file) ? left.indexOf(identity(fs.statSync(file))) : -1;
    return index >= 0 && left.splice(index, 1);
  }
  for (const [name, open] of Object.entries(originals)) {
    binding[name] = (file, ...rest) => (note(() => takeOpen(String(file))), open.call(binding, file, ...rest));
  }
  return () => Object.assign(binding, originals);
}

/** What notes stores for a while. A store counts only if its entry is still there at the end. */
class Trace {
  stores = [];
  note = (lasts) => this.stores.length < MOST_STORES && this.stores.push({ stack: callers(), lasts });

  constructor(spy) {
    this.undo = spy(this.note);
  }

  stop() {
    for (const undo of this.undo) undo();
    return this.stores.filter(({ lasts }) => lasts()).map(({ stack }) => stack);
  }
}

class Holder {
  constructor({ addresses, property, measured, owner, links }, deadline) {
    const find = (id) => (id && Date.now() < deadline ? objectAt(id) : undefined);
    const objects = addresses.map(find).filter((object) => object && !types.isProxy(object));
    const keeper = find(owner);
    this.references = objects.map((each) => new WeakRef(each));
    this.owner = keeper && new WeakRef(keeper);
    Object.assign(this, { property, links, measured: measured && objects.length > 0 });
    this.firstLengths = this.containers.map(lengthOf);
  }

  get containers() {
    return this.references.map((each) => each.deref()).map((each) => (this.property ? each?.[this.property] : each));
  }

  get length() {
    const lengths = this.measured ? this.containers.map(lengthOf).filter((length) => length >= 0) : [];
    return lengths.length ? total(lengths, Number) : NaN;
  }

  trace() {
    const objects = this.references.map((each) => each.deref()).filter(Boolean);
    const spy = (object, note) => (this.property ? spyOnProperty(object, this.property, note) : spyOnContainer(object, note));
    return new Trace((note) => objects.map((each) => spy(each, note)));
  }

  facts() {
    const owner = this.owner?.deref();
    return {
      containers: this.measured ? this.references.length : 0,
      first_entries: total(this.firstLengths, Number) || 0,
      entries: this.length,
      fields: owner ? numbersOf(owner) : {},
      classes: [owner, this.containers[0]].filter((each) => typeof each === "object").flatMap(classNames),
    };
  }
}

const operations = {
  watch({ wanted }) {
    const deadline = Date.now() + LOOKUP_MILLISECONDS; // each look-up walks the whole heap
    for (const each of wanted) holders.set(each.name, new Holder(each, deadline));
    releaseRemotes();
  },

  lengths: () => Object.fromEntries([...holders].map(([name, holder]) => [`holder:${name}`, holder.length])),

  trace_stores({ names, descriptors }) {
    traced = names.filter((name) => holders.has(name)).map((name) => [name, holders.get(name).trace()]);
    if (descriptors) traced.push([null, new Trace((note) => [spyOnOpening(note)])]);
  },

  fewest_stores() {
    const counts = traced.filter(([, { undo }]) => undo.length).map(([, { stores }]) => stores.length);
    return counts.length ? Math.min(...counts) : null;
  },

  stop_tracing_stores() {
    const stacks = new Map(traced.splice(0).reverse().map(([name, trace]) => [name, trace.stop()]));
    const reports = [...holders].filter(([name]) => stacks.has(name)).map(([name, holder]) => [name, { stacks: stacks.get(name), ...holder.facts() }]);
    releaseRemotes();
    return { holders: Object.fromEntries(reports), opened: stacks.get(null) ?? [] };
  },
};

module.exports = { holders, lengthOf, operations };
