// All that only Linux offers, as in linux.py. Elsewhere, or with LEAKBOOK_PORTABLE set, each gives nothing.
"use strict";
const fs = require("node:fs");

const isAvailable = process.platform === "linux" && !process.env.LEAKBOOK_PORTABLE;
// For each version: where it is mounted, its limit, its use, and the part of that which can be reclaimed.
const CGROUPS = {
  "": ["/sys/fs/cgroup", "memory.max", "memory.current", "inactive_file"],
  memory: ["/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
};

function textOf(file) {
  try {
    return isAvailable ? fs.readFileSync(file, "latin1") : "";
  } catch {
    return ""; // a sandbox has only some of these files
  }
}

const figure = (text, name) => Number(new RegExp(`^${name}\\s+(\\d+)`, "m").exec(text)?.[1] ?? 0);

/** gVisor does not tell private pages from those of files. */
function ownUsage() {
  const status = textOf("/proc/self/status");
  const [rss, anonymous, threads] = ["VmRSS:", "RssAnon:", "Threads:"].map((name) => figure(status, name));
  return rss ? { rss: rss * 1024, anonymous: (anonymous || rss) * 1024, threads } : undefined;
}

/** The bytes left on the machine, and under each cgroup's limit. */
function memoryRooms() {
  const machine = textOf("/proc/meminfo");
  const rooms = machine ? [{ room: figure(machine, "MemAvailable:") * 1024, limit: figure(machine, "MemTotal:") * 1024, cgroup: 0 }] : [];
  for (const [, controller, group] of textOf("/proc/self/cgroup").split("\n").map((line) => line.split(":"))) {
    const [mount, most, used, reclaimable] = CGROUPS[controller] ?? [];
    const parts = mount ? group.replace(/\/$/, "").split("/") : [];
    for (const folder of parts.map((_, end) => mount + parts.slice(0, end + 1).join("/"))) {
      const limit = Number(textOf(`${folder}/${most}`));
      if (limit) rooms.push({ room: limit - textOf(`${folder}/${used}`) + figure(textOf(`${folder}/memory.stat`), reclaimable), limit, cgroup: 1 });
    }
  }
  return rooms;
}

const isZombie = (pid) => /\) Z [^)]*$/.test(textOf(`/proc/${pid}/stat`));
const countChildren = () => textOf(`/proc/self/task/${process.pid}/children`).split(" ").filter(Boolean).length;

module.exports = { countChildren, isZombie, memoryRooms, ownUsage };
