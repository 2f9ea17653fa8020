// Answers leakbook's requests from inside a Node.js program, one JSON line each way, as agent.py does.
// Preloaded with --require, it enters every process and worker thread. In one of them it may run a scenario.
"use strict";
const { isMainThread, parentPort } = require("node:worker_threads");
const { setTimeout } = require("node:timers"); // before a test can replace it

const settings = JSON.parse(process.env.LEAKBOOK_NODE ?? "{}");

function operations() {
  const { loadedScripts } = require("./inspector.cjs");
  const holders = require("./holders.cjs");
  const meters = require("./meters.cjs");
  const scenario = require("./scenario.cjs");
  const { moveClock } = require("./timers.cjs");
  return {
    ...scenario.operations,
    ...holders.operations,
    ...require("./addons.cjs"),
    ...require("./cuts.cjs"),
    ...require("./profile.cjs"),
    ...require("./scripts.cjs"),
    greet: () => process.pid,
    runs_tests: () => false,
    settle: require("./listeners.cjs").findEmitters,

    async sample() {
      await meters.collectAll();
      const readings = meters.readMeters();
      return { ...readings, ...Object.fromEntries(await scenario.readGauges()), ...holders.operations.lengths() };
    },

    async rehearse() {
      await meters.nextTurn();
      return meters.readMeters({ isRehearsal: true });
    },

    async move_clock({ seconds, spares_later_timers }) {
      moveClock(Math.round(seconds * 1000), spares_later_timers);
      await new Promise((resolve) => setTimeout(resolve, 1)); // what is due fires first
    },

    describe() {
      const warnings = require("./warnings.cjs").warnings();
      return { version: process.versions.node, scripts: loadedScripts(), warnings };
    },
  };
}

async function answer(known, request) {
  const [operation, parameters] = JSON.parse(request);
  try {
    return { value: await known[operation](parameters) };
  } catch (error) {
    const { Refusal, activity } = require("./scenario.cjs");
    const lines = (error instanceof Refusal ? error.message : require("node:util").inspect(error)).split("\n");
    const theirs = lines.filter((line) => !line.includes(__dirname) && !/^ +at .*(node:internal|Promise.all)/.test(line));
    return { error: theirs.join("\n"), during: activity() };
  }
}

function serve(isScenario, more = {}) {
  const known = { ...operations(), ...more };
  const line = require("node:net").connect(process.env.LEAKBOOK_CHANNEL).setEncoding("utf8");
  let received = "";
  line.on("data", async (text) => {
    if (!(received += text).endsWith("\n")) return;
    const request = received;
    received = "";
    line.write(JSON.stringify(await answer(known, request)) + "\n");
  });
  line.on("error", () => {}); // leakbook hangs up on the processes that it does not measure
  require("./warnings.cjs").countWarnings();
  if (isScenario) line.on("close", () => process.exit());
  else line.unref();
  return line;
}

function setFlags(flags) {
  for (const flag of isMainThread ? flags : []) require("node:v8").setFlagsFromString(flag);
}

/** A test runner keeps V8's compilers until now: without them, it would take minutes to compile TypeScript. */
exports.serveTests = function serveTests(more) {
  setFlags(settings.flags);
  serve(false, { ...more, runs_tests: () => true }).ref();
};

// Node's own thread for loader hooks has no parent port.
if (process.env.LEAKBOOK_CHANNEL && settings.flags && (isMainThread || parentPort)) {
  const isRunner = Boolean(process.env.LEAKBOOK_TESTS);
  setFlags(settings.flags.filter((flag) => !isRunner || !/^--no-(opt|maglev|sparkplug)$/.test(flag)));
  if (settings.first.length || settings.last.length) require("./imports.cjs").redirectImports();
  if (isRunner) globalThis[Symbol.for("leakbook.require")] = require;
  else serve(isMainThread && process.argv[1] === __filename);
  if (process.env.LEAKBOOK_READS) require("./reads.cjs").noteReads(process.env.LEAKBOOK_READS);
}
