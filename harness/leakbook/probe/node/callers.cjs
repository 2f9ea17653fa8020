// The stack as V8 has it. The text of an error's stack may or may not have been through a source map.
"use strict";

const MOST_FRAMES = 40;

function callSites() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: MOST_FRAMES });
  const sites = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return sites.filter((site) => site.getFileName() && !site.getFileName().startsWith(__dirname));
}

/** Of each frame: the function, its script, the line and column, and those at which the function starts. */
function callers() {
  return callSites().map((site) => [
    site.getFunctionName() ?? "",
    site.getFileName(),
    site.getLineNumber(),
    site.getColumnNumber(),
    site.getEnclosingLineNumber() ?? 0,
    site.getEnclosingColumnNumber() ?? 0,
  ]);
}

module.exports = { callSites, callers };
