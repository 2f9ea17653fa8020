// Changes what a holder has, or says that it has. Only for a process that is then thrown away.
"use strict";
const { clearTimeout } = require("node:timers");
const { types } = require("node:util");
const { holders, lengthOf } = require("./holders.cjs");
const { total } = require("./meters.cjs");
const { forEachTimer } = require("./timers.cjs");

// It is full this much later, so that a test for equality is met on the way.
const SPARE_ENTRIES = 2;

const isTable = (container) => types.isMap(container) || types.isSet(container);
let cuts = new Map();
let pretended = [];
let asked = 0;

/** Drops the newest entries. */
function shorten(container, length) {
  if (Array.isArray(container)) container.length = Math.min(container.length, length);
  else if (isTable(container)) {
    const { keys, delete: remove } = (types.isMap(container) ? Map : Set).prototype;
    for (const key of [...keys.call(container)].slice(length)) remove.call(container, key);
  } else if (typeof container === "object" && container) {
    for (const key of Reflect.ownKeys(container).slice(length)) Reflect.deleteProperty(container, key);
  }
}

/** An array may also grow at its front. */
function entriesCut(get) {
  const [length, first, last] = [lengthOf(get()), ...(Array.isArray(get()) ? [get()[0], get().at(-1)] : [])];
  const gained = () => lengthOf(get()) - length;
  function make() {
    const container = get();
    const isAtFront = Array.isArray(container) && container[0] !== first && container.at(-1) === last;
    if (isAtFront) container.splice(0, gained());
    else shorten(container, length);
  }
  return { gained, make };
}

/** The property gets its former value back. A string that was added to shares that value's memory. */
function linkCut(object, key) {
  const marked = object[key];
  const gained = () => (typeof marked === "string" ? object[key].length - marked.length : +(object[key] !== marked));
  return { gained, make: () => Reflect.set(object, key, marked) };
}

function lastLinkCut(head, links) {
  for (const seen = new Set(); !seen.has(head); ) {
    seen.add(head);
    for (const key of links) {
      if (typeof head[key] !== "object" || head[key] === null) return linkCut(head, key);
      head = head[key];
    }
  }
  return [];
}

function timersCut(label) {
  const name = label.split(" ")[1];
  function pending() {
    const timers = [];
    forEachTimer((timer) => (timer._onTimeout?.name || "callback") === name && timers.push(timer));
    return timers;
  }
  const marked = new WeakSet(pending());
  const fresh = () => pending().filter((timer) => !marked.has(timer));
  return { gained: () => fresh().length, make: () => fresh().forEach((timer) => clearTimeout(timer)) };
}

function cutsOf({ references, property, links, measured }) {
  return references.map((each) => each.deref()).filter(Boolean).flatMap((object) => {
    if (links.length) return lastLinkCut(object, links);
    const get = () => (property ? object[property] : object);
    if (measured && typeof get() !== "string") return entriesCut(get);
    return property ? linkCut(object, property) : [];
  });
}

module.exports = {
  trim({ names }) {
    for (const holder of names.map((name) => holders.get(name))) {
      holder?.containers.forEach((container, index) => shorten(container, holder.firstLengths[index]));
    }
  },

  mark({ names, labels }) {
    cuts = new Map(labels.map((label) => [label, [timersCut(label)]]));
    for (const name of names) if (holders.has(name)) cuts.set(name, cutsOf(holders.get(name)));
  },

  gains: () => Object.fromEntries([...cuts].filter(([, each]) => each.length).map(([name, each]) => [name, total(each, ({ gained }) => gained())])),

  cut({ name }) {
    for (const { make } of cuts.get(name) ?? []) make();
  },

  /** Below that its size falls in proportion, so that an empty one still reads as empty. */
  pretend_full({ name, entries }) {
    [pretended, asked] = [holders.get(name)?.containers.filter(isTable) ?? [], 0];
    for (const container of pretended) {
      const fullAt = lengthOf(container) + SPARE_ENTRIES;
      const size = (length) => (length >= fullAt ? length - fullAt + entries : Math.floor((length * entries) / fullAt));
      Reflect.defineProperty(container, "size", { configurable: true, get: () => (asked++, size(lengthOf(container))) });
    }
  },

  stop_pretending() {
    for (const container of pretended.splice(0)) delete container.size;
    return asked;
  },
};
