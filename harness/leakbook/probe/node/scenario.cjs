// Loads a scenario and calls its functions.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { setTimeout } = require("node:timers");
const { types } = require("node:util");
const { nextTurn } = require("./meters.cjs");
const { importFile } = require("./typescript.cjs");

const STEPS_BETWEEN_TURNS = 64;

/** The snapshot reader knows this class by name. */
class LeakbookRoots {
  state;
}

class Refusal extends Error {}

const roots = new LeakbookRoots();
const scenario = {};
let phase = "start-up";
let stepsDone = 0;

async function repeat(steps) {
  for (let index = 1; index <= steps; index++) {
    const outcome = scenario.step(roots.state);
    if (typeof outcome?.then === "function") await outcome;
    stepsDone++;
    if (index % STEPS_BETWEEN_TURNS === 0) await nextTurn(); // steps that never wait would starve the loop
  }
}

async function readGauges() {
  if (!scenario.gauges) return [];
  phase = "gauges()";
  const gauges = await scenario.gauges(roots.state);
  const pairs = gauges instanceof Map ? [...gauges] : typeof gauges === "object" && gauges && Object.entries(gauges);
  if (!pairs || !pairs.every(([, value]) => ["number", "bigint", "boolean"].includes(typeof value))) {
    throw new Refusal("gauges() must return names and numbers, such as { listeners: listeners.length }.");
  }
  phase = "sampling";
  return pairs.map(([name, value]) => [`gauge:${name}`, Number(value)]);
}

const activity = () => (phase === "step" ? `step ${(stepsDone + 1).toLocaleString("en")}` : phase);

/** Steps that come from a test runner, and not from a file. */
const adopt = (functions) => Object.assign(scenario, functions);
const hasSteps = () => Boolean(scenario.step);

const operations = {
  async load({ path: file, function: step }) {
    phase = "import";
    // An empty standard input would let a program skip its work and pass as clean. This one cannot be read.
    fs.closeSync(0);
    fs.openSync("/dev/null", "w");
    const exported = await importFile(file);
    for (const [role, name] of Object.entries({ step, setup: "setup", teardown: "teardown", gauges: "gauges" })) {
      const holder = [exported.default, exported].findLast((each) => typeof each?.[name] === "function");
      if (!holder) continue;
      if (types.isGeneratorFunction(holder[name])) throw new Refusal(`${name}() is a generator, so calling it runs nothing. Make it a plain or async function.`);
      scenario[role] = holder[name].bind(holder);
    }
    if (!scenario.step) throw new Refusal(`${path.basename(file)} exports no function ${step}(). Export it, or name another as ${path.basename(file)}:function.`);
    if (scenario.step.length && !scenario.setup) throw new Refusal(`${step}() takes a parameter, but there is no setup() to supply it. Export one.`);
    phase = "setup()";
    roots.state = await scenario.setup?.();
  },

  async advance({ steps, concurrency }) {
    phase = "step";
    await Promise.all(Array.from({ length: concurrency }, (_, lane) => repeat(Math.ceil((steps - lane) / concurrency))));
    await nextTurn();
    phase = "sampling";
  },

  async finish() {
    phase = "teardown()";
    await scenario.teardown?.(roots.state);
  },

  async idle({ seconds }) {
    phase = "a pause between steps";
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    phase = "sampling";
  },
};

module.exports = { Refusal, activity, adopt, hasSteps, operations, readGauges };
