// Loops tests inside vitest's worker, on the project's own configuration.
"use strict";
const { getEventListeners } = require("node:events");
const fs = require("node:fs");
const path = require("node:path");
const { clearTimeout } = require("node:timers");
const { pathToFileURL } = require("node:url");
const { stripVTControlCharacters, types } = require("node:util");
const vm = require("node:vm");
const { standIn } = require("../imports.cjs");
const { variablesAround } = require("../inspector.cjs");
const { beforeCollection } = require("../meters.cjs");
const { forEachTimer } = require("../timers.cjs");
const { mockTrimmer } = require("./mocks.cjs");
const { TIMEOUT_FACTOR, claimProcess, request } = require("./request.cjs");
const { TestSteps } = require("./steps.cjs");
const { Entry } = require("./tree.cjs");

const NODE_POOLS = ["forks", "threads", "vmForks", "vmThreads"];
const INTERNALS = ["runner", "runTest", "runSuite", "sendTasksUpdate", "sendTasksUpdateThrottled", "updateTask"];
/** Milliseconds, of the timer after which results are reported. */
const LONGEST_DELAY = 100;
const fromVitest = (file) => import(pathToFileURL(path.join(request.package, "dist", file)));

/** Vite finds packages by itself, and would miss a variant's. */
const variantPackages = {
  name: "leakbook",
  enforce: "pre",
  resolveId(specifier, importer, options) {
    const file = importer && path.isAbsolute(importer) && standIn(specifier, importer);
    // Vite ignores an importer that does not exist.
    return file ? this.resolve(specifier, path.join(path.dirname(file), "node_modules"), { ...options, skipSelf: true }) : null;
  },
};

/** Vite compiles a configuration into a folder that it leaves behind. Without that, it uses a file that it deletes. */
function refuseTempFolder() {
  const { mkdir } = fs.promises;
  const refusal = Object.assign(new Error("leakbook leaves the project as it is."), { code: "EACCES" });
  const isNew = (folder) => path.basename(String(folder)) === ".vite-temp" && !fs.existsSync(folder);
  fs.promises.mkdir = (folder, options) => (isNew(folder) ? Promise.reject(refusal) : mkdir(folder, options));
}

/** The end of the output is quoted in an error. NO_COLOR would also reach the tests. */
function dropColours(output) {
  const { write } = output;
  output.write = (text, ...rest) => write.call(output, stripVTControlCharacters(String(text)), ...rest);
}

/** Nothing is written into the project: no cache, coverage, report or snapshot. */
async function openProject() {
  Object.assign(process.env, { TEST: "true", VITEST: "true", NODE_ENV: process.env.NODE_ENV ?? "test" });
  refuseTempFolder();
  [process.stdout, process.stderr].forEach(dropColours);
  const { createVitest, parseCLI } = await fromVitest("node.js");
  const { options: theirs, filter } = parseCLI(["vitest", "run", ...request.options]);
  const ours = { run: true, watch: false, ui: false, api: false, silent: true, reporter: ["default"] };
  const off = { cache: false, fsModuleCache: false, coverage: { enabled: false }, typecheck: { enabled: false } };
  const vitest = await createVitest("test", { ...theirs, ...ours, ...off }, { cacheDir: request.cache, plugins: [variantPackages] });
  for (const config of new Set([vitest.config, ...vitest.projects.map((project) => project.config)])) {
    config.snapshotOptions.updateSnapshot = "none";
    for (const options of [config, config.experimental ?? {}]) options.fsModuleCache &&= false;
  }
  return { vitest, filter };
}

async function specifications(vitest, filters) {
  const found = await (vitest.globTestSpecifications ?? vitest.globTestFiles).call(vitest, filters);
  const runsInNode = ({ project: { config } }) => !config.browser?.enabled && NODE_POOLS.includes(config.pool);
  return found.map((each) => ({ project: each.project?.workspaceProject ?? each.project ?? each[0], file: each.moduleId ?? each[1] })).filter(runsInNode);
}

async function listFiles() {
  const { vitest, filter } = await openProject();
  return (await specifications(vitest, filter)).map(({ file }) => file);
}

async function start() {
  const { vitest } = await openProject();
  const found = (await specifications(vitest, [request.file])).find(({ file }) => file === request.file);
  if (!found) {
    console.error(`vitest does not run ${path.relative(request.root, request.file)} in Node.js. Check \`include\`, \`pool\` and \`browser\` in its configuration.`);
    process.exit(1);
  }
  // A process of its own for the tests, whose memory is theirs alone.
  for (const config of new Set([vitest.config, found.project.config])) {
    Object.assign(config, { pool: "forks", poolMatchGlobs: [], bail: 0 });
    config.testTimeout *= TIMEOUT_FACTOR;
    config.hookTimeout *= TIMEOUT_FACTOR;
  }
  const { project } = found;
  project.config.setupFiles = [path.join(__dirname, "vitest-setup.mjs"), ...project.config.setupFiles];
  const vite = (project.vite ?? project.server).config;
  const hasRequirements = JSON.parse(process.env.LEAKBOOK_NODE).first.some((folder) => fs.existsSync(path.join(folder, ".package-lock.json")));
  if (hasRequirements && !vite.plugins.some(({ name }) => name === variantPackages.name)) {
    console.error("`with` cannot reach one of vitest's `projects`. Give that project a configuration file of its own, or install the package.");
    process.exit(1);
  }
  vite.server.fs.allow.push(__dirname); // as a DOM environment reads files
  // A name on vitest's command line also selects every path that contains it, in every project.
  for (const each of vitest.projects) {
    each.globTestFiles = async () => ({ testFiles: each === project ? [request.file] : [], typecheckTestFiles: [] });
  }
  await vitest.start([request.file]);
  await vitest.close();
  process.exit();
}

function outcome({ result }) {
  return result?.state === "fail" ? { error: result.errors?.[0] } : { isSkipped: result?.state !== "pass" };
}

/** vitest 2 leaves each test's timeout pending. This gives a function that clears those, and none of the program's. */
function timeoutClearer() {
  const timers = globalThis[Object.getOwnPropertySymbols(globalThis).find(({ description }) => description === "vitest:SAFE_TIMERS")];
  const started = [];
  if (!timers) return () => {};
  const { setTimeout } = timers;
  timers.setTimeout = (...values) => started[started.push(setTimeout(...values)) - 1];
  return () => started.splice(0).forEach((timer) => timer.hasRef?.() === false && clearTimeout(timer));
}

/** vitest reports results after a delay. Whether that timer is pending would be noise in every reading. */
function clearTimersOf(functions) {
  const [texts, found] = [functions.map(String), []];
  const isTheirs = ({ _idleTimeout: delay, _onTimeout: callback }) =>
    delay <= LONGEST_DELAY && typeof callback === "function" && texts.some((text) => text.includes(`setTimeout(${callback},`));
  forEachTimer((timer) => isTheirs(timer) && found.push(timer));
  found.forEach((timer) => clearTimeout(timer));
}

/** A test's signal is meant for one run. The test may listen to it, and vitest 4 itself does. */
function dropListeners(signal) {
  if (!signal || !Object.getOwnPropertySymbols(signal).some(({ description }) => description === "kEvents")) return; // a DOM's
  for (const listener of getEventListeners(signal, "abort")) signal.removeEventListener("abort", listener);
}

/** Vite runs a module in a block, whose variables have no names in a heap snapshot. A function's have. */
function nameModuleVariables() {
  const { runInThisContext } = vm;
  vm.runInThisContext = function (code, options) {
    const [wrapper, parameters] = /^'use strict';async (\([^)]*\))=>\{\{/.exec(code) ?? [];
    if (!wrapper || !code.endsWith("\n}}") || options?.columnOffset !== -wrapper.length) return runInThisContext(code, options);
    const start = `'use strict';${parameters}=>(async()=>{`;
    return runInThisContext(`${start}${code.slice(wrapper.length, -2)}})()`, { ...options, columnOffset: -start.length });
  };
}

/** vitest exports no way to run a test again, so its own functions are taken from around one that it does export. */
async function enterWorker() {
  claimProcess();
  nameModuleVariables();
  const { config } = globalThis.__vitest_worker__;
  // vitest 5 leaves source maps out of the code unless it expects a debugger. This opens no port.
  Object.assign(config.inspector ?? {}, { openInMainProcess: true });
  // Even with updates off, it would write a snapshot file again to put it in its own format.
  Object.assign(config.snapshotOptions.snapshotEnvironment, { saveSnapshotFile: async () => {}, removeSnapshotFile: async () => {} });
  const { beforeEach, vi } = await fromVitest("index.js");
  const { runner, runTest, runSuite, sendTasksUpdate, ...reporting } = variablesAround(beforeEach, (name) => INTERNALS.includes(name));
  if (!runner || !runTest || !runSuite) throw new Error("leakbook cannot loop tests in this release of vitest. Call the code from a scenario.");
  const { clearAllMocks, fn } = vi;
  const mockLists = [fn, fn()].flatMap((each) => Object.values(variablesAround(each, (_, className) => className === "Set"))).filter(types.isSet);
  const trimMocks = mockTrimmer(() => mockLists);
  const clearTimeouts = timeoutClearer();
  beforeCollection.push(() => clearTimersOf(Object.values(reporting)));

  function forget(tests, isWarm) {
    clearAllMocks();
    trimMocks(isWarm);
    clearTimeouts();
    sendTasksUpdate?.(runner);
    for (const { task } of tests) {
      for (const list of [task.annotations, task.artifacts]) list?.splice(0);
      dropListeners(task.context.signal);
      if (task.context._local) task.context.expect.setState({ assertionCalls: 0 });
    }
    const snapshots = runner.snapshotClient?.snapshotState; // later releases do this themselves
    snapshots?._counters?.clear();
    for (const list of [snapshots?._inlineSnapshots, snapshots?._inlineSnapshotStacks, snapshots?._rawSnapshots]) list?.splice(0);
  }

  const { onBeforeRunFiles, onBeforeRunSuite } = runner;
  const groups = new Map();
  let steps;
  runner.onBeforeRunFiles = async (files) => {
    await onBeforeRunFiles?.call(runner, files);
    const file = files.find(({ filepath }) => filepath === request.file);
    if (!file || file.result?.state === "fail") return; // vitest says why
    const isSkipped = ({ mode }) => mode === "skip" || mode === "todo";
    steps = new TestSteps(new Entry(file, { childrenOf: (task) => task.tasks, isSkipped }), { outcome, forget });
    // Each group is left with one child, at which the runner stops.
    for (const group of steps.file.all.filter(({ children }) => children)) {
      const gate = { type: "suite", id: `${group.task.id}_gate`, name: "", mode: "skip", tasks: [], meta: {}, file, suite: group.task };
      groups.set(gate, group);
      group.task.tasks = [gate];
    }
    file.mode = "run";
  };
  runner.onBeforeRunSuite = async (suite) => {
    if (!groups.has(suite)) return onBeforeRunSuite?.call(runner, suite);
    const { onTaskUpdate } = runner;
    runner.onTaskUpdate = async () => {};
    for (let task; (task = await steps.next(groups.get(suite))); ) {
      await (task.tasks ? runSuite : runTest)(Object.assign(task, { result: undefined, mode: "run" }), runner);
    }
    runner.onTaskUpdate = onTaskUpdate;
  };
}

module.exports = { enterWorker, listFiles, start };
