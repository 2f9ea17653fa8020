// Records one process until its time is up, within a budget, as recorder.py does.
"use strict";
const fs = require("node:fs");
const { PerformanceObserver, constants, performance } = require("node:perf_hooks");
const { setTimeout } = require("node:timers");
const v8 = require("node:v8");
const { disconnect } = require("../inspector.cjs");
const { Census, findAsyncFunctions, pathOf, timersByName } = require("./census.cjs");
const { Holder, placeOf, rootOf } = require("./holders.cjs");
const readings = require("./readings.cjs");
const look = require("./references.cjs");
const { Sources, startProfiler, typeName, withoutProse } = require("./written.cjs");

const FORMAT = 1;
const SAMPLE_SECONDS = 0.5;
const SAMPLING_SHARE = 0.005;
const MOST_SAMPLES = 600;
const TURN_SECONDS = 0.003;
const TURN_SHARE = 0.3;
const FIRST_GAP = 4;
const LONGEST_GAP = 30;
const SURE_CENSUSES = 3;
const ALLOWED_SECONDS = 8;
const ALLOWED_SHARE = 0.01;
const LEAST_ROOM = 100_000_000;
const MOST_HOLDERS = 32;
const MOST_LARGEST = 10;
const MOST_TYPES = 40;
const LARGEST_FILE = 4_000_000;
const PROFILE_BYTES = 131_072; // between two sampled allocations
const PROFILED_FRAMES = 8;
const SNAPSHOT_GAP = 20;
const SNAPSHOT_MEMORY = 2; // times the heap
const SNAPSHOT_SECONDS_PER_BYTE = 6e-8;

const now = () => performance.now() / 1000;
const cpuSeconds = () => Object.values(process.cpuUsage()).reduce((user, system) => user + system) / 1e6;
const heaviest = (items, count) => [...items].sort((one, other) => other.bytes - one.bytes).slice(0, count);

/** `work` yields the seconds to wait, or nothing to ask only whether its turn is over. */
class Recorder {
  began = now();
  holders = new Map();
  sent = new Map();
  numbers = 0;
  written = 0;
  censuses = 0;
  collections = 0;
  spent = 0;
  turns = 0;

  constructor(file, modules, wantsSnapshots, isWanted) {
    Object.assign(this, { file, modules, wantsSnapshots, isWanted });
  }

  get seconds() {
    return now() - this.began;
  }

  write(kind, record) {
    const line = JSON.stringify({ [kind]: record }) + "\n";
    this.written += line.length;
    fs.appendFileSync(this.file, line, { mode: 0o600 });
  }

  run(whenDone) {
    const work = this.work();
    let asked = 0;
    const turn = () => {
      const began = now();
      this.turnBegan = cpuSeconds();
      let step;
      try {
        if (began - asked > SAMPLE_SECONDS / 4 && ((asked = began), !this.isWanted())) step = work.return("time");
        else do step = work.next();
        while (!step.done && step.value === undefined && now() - began < TURN_SECONDS);
      } catch (error) {
        this.failure = [error.name, ...(String(error.stack).match(/(?<=at )\S+ .*:\d+(?=:\d)/g) ?? [])]; // its message may quote a value
        step = { done: true, value: "failure" }; // the program must not hear of it
      }
      this.spent += cpuSeconds() - this.turnBegan;
      this.turns++;
      if (step.done) return this.end(step.value, whenDone);
      setTimeout(turn, 1000 * (step.value ?? TURN_SECONDS * (1 / TURN_SHARE - 1))).unref();
    };
    turn();
  }

  end(reason, whenDone) {
    try {
      this.observer?.disconnect();
      disconnect(); // which also stops the profiler
      if (this.failure) this.write("failure", this.failure);
      this.write("end", reason);
    } catch {
      // its folder is gone
    }
    whenDone();
  }

  *work() {
    const roots = [process.cwd()];
    this.write("process", { format: FORMAT, pid: process.pid, began: Date.now() / 1000, age: process.uptime(), language: "javascript", runtime: `node ${process.versions.node}`, roots });
    this.observer = new PerformanceObserver((list) => {
      this.collections += list.getEntries().filter(({ detail }) => detail.kind === constants.NODE_PERFORMANCE_GC_MAJOR).length;
    });
    this.observer.observe({ type: "gc" });
    startProfiler(PROFILE_BYTES);
    let [nextCensus, censusCost] = [0, 0];
    const snapshots = this.wantsSnapshots ? [0, SNAPSHOT_GAP] : [];
    while (this.written < LARGEST_FILE) {
      const { room } = this.sample();
      if (room < LEAST_ROOM) return "memory";
      if (this.seconds >= snapshots[0]) this.takeSnapshot(snapshots.shift(), room);
      yield* this.describeHolders();
      if (this.seconds >= nextCensus && (this.censuses < SURE_CENSUSES || this.spent + censusCost <= ALLOWED_SECONDS + ALLOWED_SHARE * this.seconds)) {
        const before = this.spent;
        yield* this.takeCensus();
        censusCost = this.spent - before;
        nextCensus = this.seconds + Math.min(FIRST_GAP * 2 ** (this.censuses - 1), LONGEST_GAP);
      }
      while (now() < this.nextSample) yield Math.min(this.nextSample - now(), SAMPLE_SECONDS);
    }
    return "size";
  }

  /** A census's own memory would spoil the meters, but not the holders' lengths. */
  sample(isInCensus = false) {
    const worked = cpuSeconds();
    const timers = timersByName();
    const row = { ...(isInCensus ? readings.activity() : readings.read(timers)), seconds: this.seconds, collections: this.collections, censuses: this.censuses };
    row.spent = this.spent + worked - this.turnBegan;
    row.work -= row.spent;
    row.waits -= this.turns;
    for (const holder of this.holders.values()) row[`holder:${holder.number}`] = holder.length(timers);
    this.write("sample", row);
    this.nextSample = now() + Math.max(SAMPLE_SECONDS, (cpuSeconds() - worked) / SAMPLING_SHARE, this.seconds / MOST_SAMPLES);
    return row;
  }

  /** Only if the user asks. It stops the program, and may double its memory. */
  takeSnapshot(number, room) {
    const heap = v8.getHeapStatistics().used_heap_size;
    const isTaken = room > LEAST_ROOM + SNAPSHOT_MEMORY * heap;
    this.write("snapshot", { heap, seconds: heap * SNAPSHOT_SECONDS_PER_BYTE, is_taken: isTaken });
    if (!isTaken) return;
    const file = this.file.replace(/\.jsonl$/, `.${number}.heapsnapshot`);
    fs.renameSync(v8.writeHeapSnapshot(`${file}.part`), file);
  }

  *describeHolders() {
    const due = [...this.holders.values()].filter((each) => each.hasGrown && each.described !== this.censuses);
    const sources = new Sources(this.modules);
    if (due.length) yield* sources.findFiles();
    for (const holder of due) {
      const { words, ...record } = (yield* holder.describe(sources)) ?? {};
      holder.described = this.censuses;
      if (!words) continue;
      for (const file of record.homes) this.writeSource(file, sources, [...words, ...(holder.isTimers ? ["setInterval", "setTimeout"] : [])]);
      this.write("holder", record);
    }
  }

  writeSource(file, sources, words) {
    const known = this.sent.get(file);
    if ((known && words.every((each) => known.includes(each))) || this.written > LARGEST_FILE / 2) return;
    this.sent.set(file, [...(known ?? []), ...words]);
    this.write("source", { path: file, text: withoutProse(sources.text(file), this.sent.get(file).filter(Boolean)) });
  }

  *takeCensus() {
    const census = new Census(this.modules, this.asyncFunctions ?? []);
    for (const _ of census.run()) {
      if (this.holders.size && now() >= this.nextSample) this.sample(true);
      yield;
    }
    for (const [key, holder] of this.holders) if (!holder.described && !(holder.last > holder.first)) this.holders.delete(key);
    for (const gain of this.lengths ? census.gains(this.lengths) : []) {
      if (this.holders.size < MOST_HOLDERS && !this.holders.has(gain.key)) this.holders.set(gain.key, new Holder(++this.numbers, gain));
    }
    yield;
    this.lengths = census.lengths();
    yield;
    const sources = new Sources(this.modules);
    yield* sources.findFiles();
    const isOwn = (callable) => callable && sources.own.some((file) => sources.text(file).includes(look.sourceOf(callable)));
    if (!this.asyncFunctions && ![...census.scripts.values()].some(isOwn)) {
      this.asyncFunctions = findAsyncFunctions();
      return yield* this.takeCensus();
    }
    const largest = [];
    const holdings = heaviest(census.holdings.values(), MOST_LARGEST);
    for (const { route, value, owner, bytes } of holdings.filter(({ bytes }) => bytes > Math.max(holdings[0].bytes / 100, PROFILE_BYTES))) {
      const { path } = yield* placeOf(rootOf(route), pathOf(route), owner, sources);
      largest.push({ path, type: typeName(value), entries: look.entriesOf(value), bytes: Math.round(bytes) });
    }
    const types = heaviest(census.types.values(), MOST_TYPES).map(({ example, count, bytes }) => [typeName(example), Math.round(count), Math.round(bytes)]);
    const [site] = sources.allocations;
    const allocated = site && { stack: site.stack.slice(0, PROFILED_FRAMES), bytes: site.bytes };
    this.write("census", { seconds: this.seconds, is_complete: census.isComplete, types, largest, allocated });
    this.censuses++;
  }
}

module.exports = { Recorder };
