// Finds the program's calls into native addons. V8 cannot say what an addon allocates, only who calls it.
"use strict";
const { callers } = require("./callers.cjs");
const { post, releaseRemotes, remote } = require("./inspector.cjs");

const NOTE = "__leakbookNoteCall";
const MOST_FUNCTIONS = 2000;
const MOST_CALLS = 200;
let calls = [];

function functionsOf(owner) {
  return Object.values(Object.getOwnPropertyDescriptors(owner ?? {})).map(({ value }) => value).filter((each) => typeof each === "function");
}

/** The file of each function and method that an addon exports. */
function addonFunctions() {
  const files = new Map();
  for (const [file, { exports }] of Object.entries(require.cache).filter(([file]) => file.endsWith(".node"))) {
    const exported = [...(typeof exports === "function" ? [exports] : []), ...functionsOf(exports)];
    for (const each of exported.flatMap((one) => [one, ...functionsOf(one), ...functionsOf(one.prototype)])) files.set(each, file);
  }
  return [...files].slice(0, MOST_FUNCTIONS);
}

module.exports = {
  /** A breakpoint whose condition is false never stops, and reaches a function under whatever name it was imported. */
  trace_addons() {
    const functions = addonFunctions();
    if (!functions.length) return false;
    calls = [];
    globalThis[NOTE] = (index) => {
      const [{ name }, file] = functions[index];
      if (calls.length < MOST_CALLS) calls.push({ file, name: name.split("\0")[0], stack: callers() });
    };
    post("Debugger.enable");
    functions.forEach(([each], index) => post("Debugger.setBreakpointOnFunctionCall", { objectId: remote(each).objectId, condition: `${NOTE}(${index})` }));
    releaseRemotes();
    return true;
  },

  stop_tracing_addons() {
    post("Debugger.disable");
    delete globalThis[NOTE];
    return calls;
  },
};
