// Says what V8 compiled. Under a loader or a test runner, that is not the text of the file that it names.
"use strict";
const { readFileSync, statSync } = require("node:fs");
const { fileURLToPath } = require("node:url");
const { parsedScripts, post } = require("./inspector.cjs");
const { hasSteps } = require("./scenario.cjs");

/** Of one file. Two are enough to know that its lines are in doubt, and a leak may compile thousands. */
const MOST_VERSIONS = 4;

let newest = 0;

/** Undefined if it is the file's own text. Installed files are many, so their length is taken as proof. */
function compiledText(file, { scriptId, length }) {
  const compiled = () => post("Debugger.getScriptSource", { scriptId }).scriptSource;
  try {
    if (!statSync(file).isFile()) return compiled();
    if (file.includes("/node_modules/") && !/\.[cm]?tsx?$/.test(file) && statSync(file).size === length) return undefined;
    const [text, written] = [compiled(), readFileSync(file, "utf8")];
    return text === written || text === written.replace(/^\ufeff/, "") ? undefined : text;
  } catch {
    return compiled(); // it was deleted, or never was a file
  }
}

/** Those that are new since the last request. */
function scripts() {
  const described = new Map();
  const versions = new Map();
  const since = newest;
  parsedScripts((all) => {
    for (const script of all.filter(({ scriptId }) => +scriptId > since)) {
      newest = Math.max(newest, +script.scriptId);
      const file = script.url.startsWith("file:///") ? fileURLToPath(script.url) : script.url;
      const key = `${file} ${script.hash}`;
      if (!file.startsWith("/") || file.startsWith(__dirname) || script.scriptLanguage === "WebAssembly" || described.has(key)) continue;
      if (versions.set(file, (versions.get(file) ?? 0) + 1).get(file) > MOST_VERSIONS) continue;
      described.set(key, { url: script.url, map: script.sourceMapURL ?? "", text: compiledText(file, script), isDriven: hasSteps() });
    }
  });
  return [...described.values()];
}

module.exports = { scripts };
