// When to record: while a file in the recording's folder asks for it, as in session.py and standby.py.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { setInterval, setTimeout } = require("node:timers");
const { isMainThread } = require("node:worker_threads");
const { isZombie } = require("../linux.cjs");

const REQUEST = ".request";
const POLL_MILLISECONDS = 500;
const LARGEST_FOLDER = 50_000_000;
const DEFAULT_FOLDER = "leakbook-recording";
const DEFAULT_SECONDS = 300;

const sessionOf = (name) => Number(/^leakbook-(\d+)-[^-]+\.jsonl$/.exec(name)?.[1] ?? 0);
let begun;
let isRecording = false;

/** undefined once it is withdrawn, its time is up, or whoever made it has died. */
function openRequest(folder) {
  try {
    const request = JSON.parse(fs.readFileSync(path.join(folder, REQUEST), "utf8"));
    const isOrphan = request.owner && process.kill(request.owner, 0) && isZombie(request.owner);
    return Date.now() / 1000 < request.until && !isOrphan ? request : undefined;
  } catch {
    return undefined;
  }
}

/** Of the earlier recordings, the last one stays. */
function makeRequest(folder, seconds) {
  if (openRequest(folder)) return;
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  const files = fs.readdirSync(folder).filter(sessionOf);
  const last = Math.max(...files.map(sessionOf));
  for (const name of files) if (sessionOf(name) !== last) fs.unlinkSync(path.join(folder, name));
  const draft = path.join(folder, `${REQUEST}-${process.pid}`);
  fs.writeFileSync(draft, JSON.stringify({ session: Date.now() * 1000, until: Date.now() / 1000 + seconds, owner: null }));
  fs.renameSync(draft, path.join(folder, REQUEST));
}

function record(folder, modules) {
  const { session, snapshots } = openRequest(folder) ?? {};
  if (!session || session === begun || isRecording) return;
  const size = fs.readdirSync(folder).reduce((sum, name) => sum + (fs.statSync(path.join(folder, name), { throwIfNoEntry: false })?.size ?? 0), 0);
  if (size > LARGEST_FOLDER) return;
  [begun, isRecording] = [session, true];
  const file = path.join(folder, `leakbook-${session}-${process.pid}.${process.hrtime.bigint()}.jsonl`);
  const { Recorder } = require("./recorder.cjs");
  new Recorder(file, modules, snapshots, () => openRequest(folder)?.session === session).run(() => (isRecording = false));
}

/** The program must not hear of the recorder's troubles. */
const quietly = (action) => () => {
  try {
    action();
  } catch {}
};

function setting(name) {
  const seconds = process.env[name] ? Number(process.env[name]) : undefined;
  if (!Number.isNaN(seconds)) return seconds;
  process.stderr.write(`leakbook: ${name} must be a number of seconds, so it is ignored.\n`);
}

/** From outside, for one recording. */
function enter(folder, modules) {
  setTimeout(quietly(() => record(folder, modules)), POLL_MILLISECONDS).unref();
}

/** In this process and those that it starts. Only the first of them keeps the schedule. */
function standBy(file, modules) {
  if (!isMainThread) return;
  const folder = (process.env.LEAKBOOK_OUT = path.resolve(process.env.LEAKBOOK_OUT || DEFAULT_FOLDER));
  const preload = `--require ${JSON.stringify(file)}`;
  if (!process.env.NODE_OPTIONS?.includes(preload)) process.env.NODE_OPTIONS = `${preload} ${process.env.NODE_OPTIONS ?? ""}`.trim();
  const [seconds, after, every] = ["LEAKBOOK_SECONDS", "LEAKBOOK_AFTER", "LEAKBOOK_EVERY"].map(setting);
  const isFirst = (process.env.LEAKBOOK_FIRST_PID ??= String(process.pid)) === String(process.pid);
  const ask = quietly(() => makeRequest(folder, seconds || DEFAULT_SECONDS));
  let due = isFirst ? performance.now() / 1000 + (after ?? every ?? Infinity) : Infinity;
  process.on("SIGURG", ask);
  const poll = quietly(() => {
    if (performance.now() / 1000 >= due) (due += every || Infinity), ask();
    record(folder, modules);
  });
  setInterval(poll, POLL_MILLISECONDS).unref();
}

module.exports = { enter, standBy };
