// Loops tests inside jest, on the project's own configuration. jest takes this file as its `testRunner`.
"use strict";
const { execFileSync } = require("node:child_process");
const { createRequire } = require("node:module");
const path = require("node:path");
const { standIn } = require("../imports.cjs");
const { reachInto } = require("../inspector.cjs");
const { compileElsewhere, endCompiler } = require("./jest-compiler.cjs");
const { mockTrimmer } = require("./mocks.cjs");
const { TIMEOUT_FACTOR, claimProcess, request } = require("./request.cjs");
const { TestSteps } = require("./steps.cjs");
const { Entry } = require("./tree.cjs");

/** Nothing is written into the project: no cache, coverage, report or snapshot. */
const OPTIONS = ["--runInBand", "--ci", "--silent", "--coverage=false", "--watchman=false", "--forceExit"];
const MATCHERS = Symbol.for("$$jest-matchers-object");

/** Package by package, since pnpm shows each only its own dependencies. */
function inJest(...names) {
  const from = (file, name) => createRequire(file).resolve(name);
  return names.reduce(from, path.join(request.package, "package.json"));
}

async function listFiles() {
  const words = [path.join(request.package, "bin/jest.js"), ...request.options, ...OPTIONS, `--cacheDirectory=${request.cache}`, "--listTests"];
  const listed = execFileSync(process.execPath, words, { encoding: "utf8", maxBuffer: Infinity });
  return listed.split("\n").filter(path.isAbsolute);
}

async function start() {
  claimProcess();
  process.env.NODE_ENV ??= "test";
  compileElsewhere(inJest("@jest/core", "@jest/transform"));
  const ours = [...OPTIONS, `--cacheDirectory=${request.cache}`, `--testRunner=${__filename}`, `--reporters=${path.join(__dirname, "jest-reporter.cjs")}`];
  await require(request.package).run([...request.options, ...ours, "--runTestsByPath", request.file]);
}

/** jest finds packages by itself, and would miss a variant's. */
function redirectImports() {
  const { prototype } = require(inJest("@jest/core", "jest-resolve")).default;
  for (const name of ["resolveModuleFromDirIfExists", "resolveModuleFromDirIfExistsAsync"]) {
    const resolve = prototype[name];
    prototype[name] = function (folder, specifier, options) {
      const file = standIn(specifier, path.join(folder, "index.js"));
      return resolve.call(this, file ? path.dirname(file) : folder, specifier, options);
    };
  }
}

function outcome(test) {
  const [error] = test.errors.splice(0);
  return error ? { error: [error].flat().find(Boolean) } : { isSkipped: test.status !== "done" };
}

/** jest-circus walks each group's children. Each walk stops at an empty group, and then goes where it is told. */
function gatesFor(state, environment, runtime) {
  const trimMocks = mockTrimmer(() => [environment.moduleMocker?._spyState].filter(Boolean));
  const snapshots = environment.global[MATCHERS].state.snapshotState;
  snapshots.save = () => ({ deleted: false, saved: false }); // even with --ci, it would write the file again
  function forget(_, isWarm) {
    runtime.clearAllMocks();
    trimMocks(isWarm);
    snapshots.clear();
    environment._globalProxy?.leftovers?.splice(0); // each global that was replaced, as by fake timers
  }
  const isUnwanted = (task) => !task.children && state.hasFocusedTests && task.mode !== "only";
  const isSkipped = (task) => task.mode === "skip" || task.mode === "todo" || isUnwanted(task);
  const file = new Entry(state.rootDescribeBlock, { childrenOf: (task) => task.children, isSkipped });
  const steps = new TestSteps(file, { outcome, forget, endWarmUp: endCompiler });
  state.testTimeout *= TIMEOUT_FACTOR;
  for (const { task } of file.tests) task.concurrent = false;

  const gates = new Map();
  for (const group of file.all.filter(({ children }) => children)) {
    const gate = { type: "describeBlock", name: "", parent: group.task, children: [], hooks: [], tests: [] };
    const written = [...group.task.children];
    let [arrivals, next] = [0];
    gates.set(gate, async () => (arrivals++, (next = await steps.next(group))));
    function* walk() {
      for (;;) {
        const before = arrivals;
        yield gate;
        if (arrivals === before) return yield* written; // this walk runs nothing
        if (!next) return;
        yield next;
      }
    }
    const children = Object.assign([...written], { [Symbol.iterator]: walk });
    Object.defineProperty(group.task, "children", { get: () => children, set() {} }); // --randomize sets it
  }
  return gates;
}

/** The runner is given no way to report each result, since the reporters would keep them all. */
module.exports = function runFile(globalConfig, config, environment, runtime, file) {
  const theirs = environment.handleTestEvent?.bind(environment);
  let gates = new Map();
  reachInto(environment.global);
  environment.handleTestEvent = async (event, state) => {
    if (event.name === "run_start") gates = gatesFor(state, environment, runtime);
    if (!gates.has(event.describeBlock)) await theirs?.(event, state);
    else if (event.name === "run_describe_start") await gates.get(event.describeBlock)();
  };
  if (JSON.parse(process.env.LEAKBOOK_NODE).first.length) redirectImports();
  const circus = require(inJest("@jest/core", "jest-config", "jest-circus/runner"));
  return (circus.default ?? circus)(globalConfig, config, environment, runtime, file);
};
Object.assign(module.exports, { listFiles, start });
