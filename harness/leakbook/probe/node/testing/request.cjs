// What leakbook wants run. While its variable is set, a process is the runner's own and its probe stays silent.
"use strict";

const VARIABLE = "LEAKBOOK_TESTS";
/** Tracing slows a test down. A hang is left to leakbook's own limits. */
const TIMEOUT_FACTOR = 20;

const request = JSON.parse(process.env[VARIABLE]);

/** The tests run in this process, so whatever it starts from now on is part of the program. */
const claimProcess = () => delete process.env[VARIABLE];

module.exports = { TIMEOUT_FACTOR, claimProcess, request };
