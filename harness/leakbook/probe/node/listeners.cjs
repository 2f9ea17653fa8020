// Counts the listeners on every EventEmitter and EventTarget, of which an AbortSignal is one.
"use strict";
const EventEmitter = require("node:events");
const { types } = require("node:util");
const { instancesOf, releaseRemotes } = require("./inspector.cjs");

/** Listeners cannot pile up in a heap that gains less than this. */
const LEAST_GAIN = 1024;
/** After a rise, this many samples in a row are searched. Not every batch of steps adds a listener. */
const EAGER_SEARCHES = 2;
/** A short run needs every sample for a trend. In a longer one, one in a few will do. */
const [MOST_IN_A_ROW, SPARSE] = [30, 4];

const own = (object, key) => Object.getOwnPropertyDescriptor(object, key)?.value;
const sum = (numbers) => numbers.reduce((one, other) => one + other, 0);
let families;
let [highest, gains, samples] = [0, 0, 0];

function listenersOn(emitter) {
  const kEvents = Object.getOwnPropertySymbols(emitter).find(({ description }) => description === "kEvents");
  const lists = kEvents && own(emitter, kEvents);
  if (types.isMap(lists)) return sum([...lists.values()].map((list) => list.size ?? 0));
  const events = own(emitter, "_events") ?? {};
  return sum(Reflect.ownKeys(events).map((name) => own(events, name)).map((each) => (Array.isArray(each) ? each.length : +!!each)));
}

/**
 * The emitters that exist after the first step are remembered, and cost nothing to count. Later ones are
 * searched for, since a list of them would grow with a leak and add to its size. A search collects garbage and
 * walks the heap, so it is made at the heap's 2nd, 8th, 32nd gain and so on, and more often while the count rises.
 */
class Family {
  onLater = 0;
  eager = 0;

  constructor(type) {
    this.type = type;
    this.early = this.search().map((emitter) => new WeakRef(emitter));
  }

  search() {
    const emitters = instancesOf(this.type);
    releaseRemotes();
    return emitters;
  }

  count(isDue) {
    const onEarly = sum(this.early.map((each) => listenersOn(each.deref() ?? {})));
    if (this.eager <= 0 && !isDue) return onEarly + this.onLater;
    if (this.eager > 0 && samples > MOST_IN_A_ROW && samples % SPARSE) return NaN;
    const onLater = sum(this.search().map(listenersOn)) - onEarly;
    Object.assign(this, { onLater, eager: onLater > this.onLater ? EAGER_SEARCHES : this.eager - 1 });
    return onEarly + onLater;
  }
}

function findEmitters() {
  families = [new Family(EventEmitter), new Family(EventTarget)];
}

/** A rehearsal gives no bytes. */
function countListeners(liveBytes) {
  highest ||= liveBytes;
  if (liveBytes) samples++;
  const hasGained = liveBytes > highest + LEAST_GAIN;
  if (hasGained) highest = liveBytes;
  const isDue = hasGained && Math.log2(++gains) % 2 === 1;
  return families ? sum(families.map((each) => each.count(isDue))) : NaN;
}

module.exports = { countListeners, findEmitters };
