// Reads memory, resources and the program's own activity, with no collection.
"use strict";
const fs = require("node:fs");
const v8 = require("node:v8");
const { memoryRooms, ownUsage } = require("../linux.cjs");

/** The bytes left under the nearest limit, which may be V8's own. */
function memoryRoom(heap) {
  const rooms = [...memoryRooms(), { room: heap.total_available_size, limit: heap.heap_size_limit, cgroup: 1 }];
  return rooms.sort((one, other) => one.room - other.room)[0];
}

function activity() {
  const { userCPUTime, systemCPUTime, voluntaryContextSwitches } = process.resourceUsage();
  return { work: (userCPUTime + systemCPUTime) / 1e6, waits: voluntaryContextSwitches };
}

function read(timers) {
  const heap = v8.getHeapStatistics();
  // Most of the young generation is garbage at any moment.
  const young = v8.getHeapSpaceStatistics().filter(({ space_name }) => space_name.startsWith("new_"));
  const old = young.reduce((rest, { space_used_size }) => rest - space_used_size, heap.used_heap_size);
  const { rss = process.memoryUsage.rss(), anonymous = rss, threads = 1 } = ownUsage() ?? {};
  const all = [...timers.values()].flat();
  return {
    live: old + heap.external_memory,
    outside: Math.max(anonymous - heap.total_physical_size - heap.external_memory, 0),
    rss,
    objects: old + heap.external_memory,
    ...activity(),
    fds: fs.readdirSync("/dev/fd").length,
    threads,
    timers: all.length,
    "longest timer": all.reduce((longest, timer) => Math.max(longest, timer._repeat ? 0 : timer._idleTimeout / 1000), 0),
    ...memoryRoom(heap),
  };
}

module.exports = { activity, read };
