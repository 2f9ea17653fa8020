// Finds the program's calls into native addons. V8 cannot say what an addon allocates, only who calls it.
"use strict";
const { post } = require("./inspector.cjs");

const SAMPLING_MICROSECONDS = 100;

function functionsOf(owner) {
  return Object.values(Object.getOwnPropertyDescriptors(owner ?? {})).map(({ value }) => value).filter((each) => typeof each === "function");
}

/** The file of each function and method that an addon exports, by its name. */
function addonFunctions() {
  const files = new Map();
  for (const [file, { exports }] of Object.entries(require.cache).filter(([file]) => file.endsWith(".node"))) {
    const exported = [...(typeof exports === "function" ? [exports] : []), ...functionsOf(exports)];
    for (const each of exported.flatMap((one) => [one, ...functionsOf(one), ...functionsOf(one.prototype)])) files.set(each.name, file);
  }
  files.delete("");
  return files;
}

module.exports = {
  trace_addons() {
    if (!addonFunctions().size) return false;
    post("Profiler.enable");
    post("Profiler.setSamplingInterval", { interval: SAMPLING_MICROSECONDS });
    post("Profiler.start");
    return true;
  },

  /** Each call with its addon's file, its samples, and its stack from the inside out. */
  stop_tracing_addons() {
    const { nodes } = post("Profiler.stop").profile;
    post("Profiler.disable");
    const files = addonFunctions();
    const parents = new Map(nodes.flatMap((node) => (node.children ?? []).map((child) => [child, node])));
    const stackOf = (node) => (node ? [node.callFrame, ...stackOf(parents.get(node.id))] : []);
    const calls = nodes.filter(({ callFrame }) => !callFrame.url && files.has(callFrame.functionName));
    return calls.map((node) => ({ file: files.get(node.callFrame.functionName), samples: node.hitCount, stack: stackOf(node) }));
  },
};
