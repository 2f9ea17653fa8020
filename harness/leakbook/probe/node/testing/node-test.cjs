// Loops tests of node:test. Its runner runs a test only once, so each step runs a copy of it.
"use strict";
const { createHook } = require("node:async_hooks");
const { local, propertiesOf, releaseRemotes, remote } = require("../inspector.cjs");
const { importFile } = require("../typescript.cjs");
const { claimProcess, request } = require("./request.cjs");
const { TestSteps } = require("./steps.cjs");
const { Entry } = require("./tree.cjs");

const isSuite = (task) => task.constructor.name === "Suite";
const causeOf = (error) => (error?.code === "ERR_TEST_FAILURE" && error.cause ? causeOf(error.cause) : error);

/** node:test exports none of its classes. Its root is the first test that it makes, for any hook or test. */
function findRoot() {
  let root;
  const hook = createHook({ init: (_id, type, _trigger, resource) => type === "Test" && (root ??= resource) }).enable();
  require("node:test").after(() => {});
  hook.disable();
  return root;
}

/** Tests are only collected while the file is imported. A subtest runs as usual. */
function holdBack(root) {
  const { prototype } = root.constructor;
  const { start } = prototype;
  prototype.start = function () {
    return this.parent === root || isSuite(this.parent) ? Promise.resolve() : start.call(this);
  };
}

/**
 * A function to call after each step. The shared `mock` keeps every mock that it made, in a private list,
 * and each mock keeps its calls. Those of the file and of warm-up stay, since they may be used again.
 */
function mockForgetter() {
  const { mock } = require("node:test");
  let lasting = new WeakSet();
  return function forget(_, isWarm) {
    const mocks = privateField(mock, "#mocks") ?? [];
    for (const { ctx } of mocks) ctx.resetCalls?.();
    if (!isWarm) lasting = new WeakSet(mocks);
    for (const each of mocks.toReversed()) if (!lasting.has(each)) each.restore.call(each.ctx);
    mocks.splice(0, mocks.length, ...mocks.filter((each) => lasting.has(each)));
  };
}

function privateField(object, name) {
  const field = propertiesOf(remote(object)).privateProperties?.find((each) => each.name === name);
  const value = field && local(field.value);
  releaseRemotes();
  return value;
}

async function built(task) {
  await task.buildSuite;
  if (task.error) throw causeOf(task.error);
  for (const child of task.subtests) if (isSuite(child)) await built(child);
}

/** Node 20 keeps each test by its id until its resource is destroyed, which for a kept one never happens. */
function forgetTest(test) {
  test.emitDestroy();
  test.subtests.forEach(forgetTest);
}

async function callHooks(hooks, group) {
  const { ctx } = group.getRunArgs();
  for (const { fn } of hooks) {
    await (fn.length < 2 ? fn.call(ctx, ctx) : new Promise((resolve, reject) => fn.call(ctx, ctx, (error) => (error ? reject(error) : resolve()))));
  }
}

async function start() {
  claimProcess();
  const root = findRoot();
  holdBack(root);
  const forget = mockForgetter();
  process.argv[1] = request.file;
  await importFile(request.file);
  await built(root);
  const file = new Entry(root, { childrenOf: (task) => (task === root || isSuite(task) ? task.subtests : undefined), isSkipped: (task) => task.skipped || task.isTodo });
  const groups = file.all.filter(({ children }) => children).map(({ task }) => task);
  for (const group of groups.slice(1)) group.computeInheritedHooks?.();
  // The root's own have been started by now, in the releases that do not wait for a test.
  const setups = new Map(groups.map((group) => [group, group === root ? [] : group.hooks.before.splice(0)]));
  const outcomes = new Map();
  root.reporter.push = root.reporter.emit = () => true; // or it would report every subtest

  async function runTest(task) {
    const { fn, name, parent, timeout, expectedAssertions: plan, expectFailure } = task;
    const copy = new root.constructor({ fn, name, parent, timeout, plan });
    Object.assign(copy, { expectFailure, postRun: () => copy.mock?.reset() });
    await copy.run();
    parent.activeSubtests--;
    forgetTest(copy);
    const error = copy.passed ? copy.subtests.find((each) => !each.passed && !each.isTodo)?.error : copy.error;
    outcomes.set(task, error ? { error: causeOf(error) } : { isSkipped: copy.skipped });
  }

  const steps = new TestSteps(file, { outcome: (task) => outcomes.get(task), forget });

  async function runGroup(group) {
    await callHooks(setups.get(group.task), group.task);
    for (let task; (task = await steps.next(group)); ) {
      if (!isSuite(task)) await runTest(task);
      else await runGroup(group.children.find((child) => child.task === task)).catch((error) => outcomes.set(task, { error }));
    }
    await callHooks(group.task.hooks.after, group.task);
  }

  await root.runHook("before", root.getRunArgs());
  await runGroup(file);
  process.exit();
}

module.exports = { start };
