// Serves a scan: runs any one test of a file when asked, and reads the meters between runs, as suite.py does.
"use strict";
const { operations: holders } = require("../holders.cjs");
const { countChildren } = require("../linux.cjs");
const { collect, nextTurn, readMeters } = require("../meters.cjs");
const { request } = require("./request.cjs");

const [WARM_UP_RUNS, WARM_UP_MILLISECONDS] = [10, 1000];
const now = performance.now.bind(performance); // a test may fake the clock

async function collectBriefly() {
  await nextTurn();
  collect();
}

/** V8 sets memory aside for code that has run a few times, and a short list cannot be told from a chain. */
async function warmUp(steps, tests, began) {
  for (let run = 1; run < WARM_UP_RUNS && now() - began < WARM_UP_MILLISECONDS; run++) {
    if ((await steps.runOnce(tests)).failure) return; // the next pass finds that it cannot run twice
  }
}

/** Tests of one name have one id, since that is how `check` selects them. */
function suiteOperations(steps) {
  const listed = request.name ? steps.tests : steps.file.tests;
  const names = [...new Set(listed.map(({ name }) => name))];
  const lastLengths = {};
  return {
    list_tests() {
      if (request.name && steps.refusal) throw steps.refusal;
      return { tests: names.map((name) => request.scan + name), excluded: [], test_files: [request.file], broken: [] };
    },

    async run_test({ index }) {
      const began = now();
      const tests = listed.filter(({ name, isSkipped }) => name === names[index] && !isSkipped);
      const { isSkipped, failure = "" } = await steps.runOnce(tests);
      const seconds = (now() - began) / 1000;
      if (!steps.isWarm && !failure && !isSkipped) await warmUp(steps, tests, began);
      return { outcome: failure ? "failed" : isSkipped ? "skipped" : "passed", seconds, failure };
    },

    end_pass: () => steps.endWarmUp(),
    collect: collectBriefly,
    settle() {},

    async read_briefly() {
      await collectBriefly();
      const { live, outside, fds, threads, timers, unread } = readMeters();
      return { live, outside, fds, threads, timers, unread, processes: countChildren() };
    },

    /** A container that has been collected keeps its last length. */
    lengths() {
      return Object.assign(lastLengths, Object.fromEntries(Object.entries(holders.lengths()).filter(([, length]) => length >= 0)));
    },
  };
}

module.exports = { suiteOperations };
