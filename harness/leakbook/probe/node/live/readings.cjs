// Reads memory, resources and the program's own activity, with no collection.
"use strict";
const fs = require("node:fs");
const v8 = require("node:v8");

// For each version: where it is mounted, its limit, its use, and the part of that which can be reclaimed.
const CGROUPS = {
  "": ["/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"],
  memory: ["/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
};

const textOf = (file) => fs.readFileSync(file, "latin1");
const figure = (text, name) => Number(new RegExp(`^${name}\\s+(\\d+)`, "m").exec(text)?.[1] ?? 0);

/** The bytes left under the nearest limit, which may be V8's own. */
function memoryRoom(heap) {
  const machine = textOf("/proc/meminfo");
  const rooms = [
    { room: figure(machine, "MemAvailable:") * 1024, limit: figure(machine, "MemTotal:") * 1024, cgroup: 0 },
    { room: heap.total_available_size, limit: heap.heap_size_limit, cgroup: 1 },
  ];
  for (const [, controller, group] of textOf("/proc/self/cgroup").trim().split("\n").map((line) => line.split(":"))) {
    const [mount, most, used, reclaimable] = CGROUPS[controller] ?? [];
    const parts = mount ? group.replace(/\/$/, "").split("/") : [];
    for (const folder of parts.map((_, end) => mount + parts.slice(0, end + 1).join("/"))) {
      const limit = fs.existsSync(`${folder}/${most}`) && Number(textOf(`${folder}/${most}`));
      if (limit) rooms.push({ room: limit - textOf(`${folder}/${used}`) + figure(textOf(`${folder}/memory.stat`), reclaimable), limit, cgroup: 1 });
    }
  }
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
  const status = textOf("/proc/self/status");
  const all = [...timers.values()].flat();
  return {
    live: old + heap.external_memory,
    outside: Math.max(figure(status, "RssAnon:") * 1024 - heap.total_physical_size - heap.external_memory, 0),
    rss: figure(status, "VmRSS:") * 1024,
    objects: old + heap.external_memory,
    ...activity(),
    fds: fs.readdirSync("/proc/self/fd").length,
    threads: figure(status, "Threads:"),
    timers: all.length,
    "longest timer": all.reduce((longest, timer) => Math.max(longest, timer._repeat ? 0 : timer._idleTimeout / 1000), 0),
    ...memoryRoom(heap),
  };
}

module.exports = { activity, read };
