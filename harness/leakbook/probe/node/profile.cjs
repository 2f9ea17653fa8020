// Heap snapshots, allocation stacks and the curve of the heap over time.
"use strict";
const fs = require("node:fs");
const v8 = require("node:v8");
const { post } = require("./inspector.cjs");
const { collect, collectAll, inUse, nextTurn } = require("./meters.cjs");

const curve = [];

module.exports = {
  async snapshot({ path: file }) {
    await nextTurn();
    collect();
    await nextTurn();
    v8.writeHeapSnapshot(file);
  },

  /** Every 50 ms the tracker numbers new objects, and V8 loses the stack of a numbered object that moves. */
  start_tracking() {
    v8.setFlagsFromString("--no-compact");
    post("HeapProfiler.startTrackingHeapObjects", { trackAllocations: true });
  },

  stop_tracking() {
    post("HeapProfiler.disable");
    v8.setFlagsFromString("--compact");
  },

  start_profile() {
    post("HeapProfiler.startSampling", { samplingInterval: 4096 });
  },

  async mark_profile() {
    await collectAll();
    curve.push([performance.now() / 1000, inUse(v8.getHeapStatistics()), process.memoryUsage.rss()]);
  },

  stop_profile({ path: file }) {
    fs.writeFileSync(file, JSON.stringify(post("HeapProfiler.stopSampling").profile));
    return curve.splice(0);
  },
};
