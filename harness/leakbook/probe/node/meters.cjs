// Reads memory and resources, after collecting garbage.
"use strict";
const fs = require("node:fs");
const { setImmediate, setTimeout } = require("node:timers");
const v8 = require("node:v8");
const { isMainThread } = require("node:worker_threads");
const { ownUsage } = require("./linux.cjs");
const { countListeners } = require("./listeners.cjs");
const { countTimers } = require("./timers.cjs");

// A finalizer may close a socket, whose closing lets go of more. Each round is one such link.
const MOST_COLLECTIONS = 6;
const CLOSING_MILLISECONDS = 5;
const USUAL_EXTRA_HANDLES = 4;

const nextTurn = () => new Promise(setImmediate);
const total = (items, count) => items.reduce((sum, item) => sum + count(item), 0);
const inUse = ({ used_heap_size, external_memory }) => used_heap_size + external_memory;
const countHandles = () => process._getActiveHandles().length + process._getActiveRequests().length;
/** Functions that drop a test runner's bookkeeping. */
const beforeCollection = [];
let gc;
let fewestHandles = Infinity;

function collect() {
  if (!gc) {
    // Output that a full pipe has not taken yet would pile up, and look like a leak.
    for (const output of isMainThread ? [process.stdout, process.stderr] : []) output._handle?.setBlocking?.(true);
    v8.setFlagsFromString("--expose-gc");
    gc = require("node:vm").runInNewContext("gc");
  }
  for (const sweep of beforeCollection) sweep();
  gc();
}

/** Finalizers run after a collection, so it is repeated for as long as they may be closing handles. */
async function collectAll() {
  await nextTurn();
  collect();
  let calmRounds = 0;
  for (let round = 1; round < MOST_COLLECTIONS; round++) {
    const handles = countHandles();
    const hasExtra = handles > fewestHandles + USUAL_EXTRA_HANDLES;
    await (hasExtra ? new Promise((resolve) => setTimeout(resolve, CLOSING_MILLISECONDS)) : nextTurn());
    await nextTurn();
    collect();
    calmRounds = countHandles() < handles ? 0 : calmRounds + 1;
    if (calmRounds >= (hasExtra ? 2 : 1)) break;
  }
  fewestHandles = Math.min(fewestHandles, countHandles());
}

/** A worker thread gives its own heap alone, and takes that out of what the main thread sees outside. */
function readMeters({ isRehearsal = false } = {}) {
  const heap = v8.getHeapStatistics();
  const timers = countTimers();
  const thread = { live: inUse(heap), outside: -heap.total_physical_size - heap.external_memory, timers };
  if (!isMainThread) return thread;
  const usage = ownUsage(); // without it, leakbook adds the pages and threads from outside
  return {
    ...thread,
    ...(usage ? { rss: usage.rss, outside: usage.anonymous + thread.outside, threads: usage.threads } : { unread: 1 }),
    fds: fs.readdirSync("/dev/fd").length,
    tasks: 0,
    background: timers,
    "gauge:external bytes": heap.external_memory,
    "gauge:handles": countHandles(),
    "gauge:listeners": countListeners(isRehearsal ? 0 : thread.live),
  };
}

module.exports = { beforeCollection, collect, collectAll, inUse, nextTurn, readMeters, total };
