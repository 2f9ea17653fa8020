// Makes steps of the selected tests: one step runs each of them once, with its beforeEach and afterEach.
"use strict";
const { stripVTControlCharacters } = require("node:util");
const { serveTests } = require("../leakbook-probe.cjs");
const { Refusal, adopt } = require("../scenario.cjs");
const { request } = require("./request.cjs");
const { suiteOperations } = require("./suite.cjs");
const { skipped } = require("./tree.cjs");

const MOST_MESSAGE_LINES = 12;

function described(error) {
  const text = stripVTControlCharacters(String(error?.stack ?? error?.message ?? error));
  // The lines of a stack may be those of compiled code, so only the message is given.
  const message = text.split(/\n\s+at /)[0];
  return message.split("\n").slice(0, MOST_MESSAGE_LINES).join("\n");
}

/**
 * A runner stops at the start of each group, after its beforeAll and outside any timeout, and asks `next` what
 * to run there. So a group stays up until a test outside it is wanted. The runner also gives a task's `outcome`,
 * which is { error }, { isSkipped } or empty, and can `forget` what it has kept of some tests' runs.
 */
class TestSteps {
  runs = 0;
  /** Each test has run once, and so has made whatever is made only once. */
  isWarm = false;
  waiting = [];

  constructor(file, runner) {
    Object.assign(this, { file, runner, tests: [] });
    try {
      this.tests = file.select(request.name, request.file);
    } catch (refusal) {
      this.refusal = refusal;
    }
  }

  /** A test or a group that lies in this one. Nothing, if the runner is to leave it. */
  async next(group) {
    // What was sent has ended. For a group, that is before it came to ask: its beforeAll has failed.
    if (this.sent && this.sent !== group) this.outcomes.push({ test: this.waiting.shift(), ...this.runner.outcome(this.sent.task) });
    if (!this.waiting.length && !this.isOver) {
      await new Promise((resume) => ((this.resume = resume), this.ran ? this.ran() : this.serve()));
    }
    this.sent = this.isOver ? undefined : group.children.find((child) => child.tests.includes(this.waiting[0]));
    return this.sent?.task;
  }

  async runOnce(tests) {
    Object.assign(this, { waiting: [...tests], outcomes: [] });
    await new Promise((ran) => ((this.ran = ran), this.resume()));
    const outcomes = this.outcomes.splice(0);
    this.runner.forget(tests, this.isWarm);
    const failed = outcomes.find((each) => "error" in each);
    const good = request.scan ? 0 : this.runs++;
    const again = good ? ` after ${good.toLocaleString("en")} good run${good > 1 ? "s" : ""}. It must be repeatable` : "";
    const failure = failed && `The test ${JSON.stringify(failed.test.name)} failed${again}.\n${described(failed.error)}`;
    return { failure, isSkipped: outcomes.every(({ isSkipped }) => isSkipped) };
  }

  async endWarmUp() {
    if (!this.isWarm) await this.runner.endWarmUp?.();
    this.isWarm = true;
  }

  async step() {
    const { failure, isSkipped } = await this.runOnce(this.tests);
    if (failure || isSkipped) throw new Refusal(failure ?? skipped("The test"));
    await this.endWarmUp();
  }

  /** Once leakbook has had enough, the runner goes on to its afterAll hooks. */
  serve() {
    const check_selection = () => this.refusal && Promise.reject(this.refusal);
    adopt({ step: () => this.step(), teardown: () => ((this.isOver = true), this.resume()) });
    serveTests(request.scan ? suiteOperations(this) : { check_selection });
  }
}

module.exports = { TestSteps };
