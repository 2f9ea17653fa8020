// Counts warnings by their category and the line that raised them.
"use strict";
const { callSites } = require("./callers.cjs");

const { nextTick } = process;
const counts = new Map();
/** They keep their scripts from being collected, so that a source map can still be found. */
const firstSites = [];
let raisedAt;

/** Node emits a warning a tick after it is raised, so its place is put in force for just that tick. */
function countWarnings() {
  const { emitWarning } = process;
  process.emitWarning = function (...values) {
    const site = callSites().find((each) => /^(file:)?\//.test(each.getFileName()));
    nextTick(() => (raisedAt = site));
    try {
      return emitWarning.apply(this, values);
    } finally {
      nextTick(() => (raisedAt = undefined));
    }
  };
  process.on("warning", ({ name }) => {
    const key = JSON.stringify([String(name), raisedAt?.getFileName() ?? "", raisedAt?.getLineNumber(), raisedAt?.getColumnNumber()]);
    if (!counts.has(key)) firstSites.push(raisedAt);
    counts.set(key, (counts.get(key) ?? 0) + 1);
  });
}

const warnings = () => [...counts].map(([key, count]) => [...JSON.parse(key), count]);

module.exports = { countWarnings, warnings };
