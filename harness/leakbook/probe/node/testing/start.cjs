// Starts the project's test runner on one file, or to list its files. A probe connects from where the tests run.
"use strict";
const { writeFileSync } = require("node:fs");
const { request } = require("./request.cjs");

process.chdir(request.root);
delete process.env.NODE_TEST_CONTEXT; // leakbook may itself have been started by a test
const runners = { vitest: "./vitest.cjs", jest: "./jest.cjs", "node:test": "./node-test.cjs" };
const runner = require(runners[request.runner]);

async function list() {
  writeFileSync(request.listing, JSON.stringify(await runner.listFiles()));
  process.exit();
}

(request.listing ? list() : runner.start()).catch((error) => {
  console.error(error);
  process.exit(1);
});
