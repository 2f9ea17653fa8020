// Runs inside a Node.js program and answers leakbook's requests, one JSON line each way, as agent.py does.
// Started as the main script it runs a scenario. Preloaded with --require it only observes.
"use strict";
const fs = require("node:fs");
const Module = require("node:module");
const path = require("node:path");
const { setImmediate, setTimeout,  clearTimeout } = require("node:timers");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { types } = require("node:util");
const v8 = require("node:v8");

const STEPS_BETWEEN_TURNS = 64;
const FEWEST_STORES = 12;
const MOST_STORES = 200;
const LOOKUP_MILLISECONDS = 4000;
const MAILBOX = "__leakbookMailbox";
const settings = JSON.parse(process.env.LEAKBOOK_NODE ?? "{}");
const nextTurn = () => new Promise(setImmediate);

// A variant's packages are installed outside the user's folders, where Node would not look for them.

/** A file from which Node finds the right copy of this package, unless the importer already does. */
function standIn(specifier, importer) {
  const name = /^(@[^/]+\/)?[^./#][^/:]*(?=\/|$)/.exec(specifier)?.[0];
  if (!name || Module.isBuiltin(specifier)) return undefined;
  const has = (folder) => fs.existsSync(path.join(folder, name));
  const usual = importer && Module._nodeModulePaths(path.dirname(importer)).find(has);
  if (usual && path.dirname(usual).includes("/node_modules/")) return undefined; // a package's private copy
  const folder = settings.first.find(has) ?? (usual ? undefined : settings.last.find(has));
  return folder && folder !== usual ? path.join(folder, "..", "index.js") : undefined;
}

exports.resolve = function resolve(specifier, context, next) {
  const importer = context.parentURL?.startsWith("file:") ? fileURLToPath(context.parentURL) : undefined;
  const file = standIn(specifier, importer);
  return next(specifier, file ? { ...context, parentURL: pathToFileURL(file).href } : context);
};

function redirectImports() {
  const resolveFilename = Module._resolveFilename;
  Module._resolveFilename = function (specifier, parent, isMain, options) {
    const file = !options?.paths && standIn(specifier, parent?.filename);
    const paths = file && [path.dirname(file)];
    return resolveFilename.call(this, specifier, parent, isMain, paths ? { ...options, paths } : options);
  };
  if (Module.registerHooks) Module.registerHooks({ resolve: exports.resolve });
  else Module.register(pathToFileURL(__filename));
}

// V8's inspector, from inside the process. It opens no port, and answers at once.

let session;

function post(method, parameters) {
  if (!session) (session = new (require("node:inspector").Session)()).connect();
  let outcome;
  session.post(method, parameters, (error, result) => (outcome = { error, result }));
  if (outcome.error) throw outcome.error;
  return outcome.result;
}

function throughMailbox(value, exchange) {
  globalThis[MAILBOX] = value;
  try {
    return exchange();
  } finally {
    delete globalThis[MAILBOX];
  }
}

const remote = (value) => throughMailbox(value, () => post("Runtime.evaluate", { expression: MAILBOX, objectGroup: MAILBOX }).result);
const propertiesOf = ({ objectId }) => post("Runtime.getProperties", { objectId, ownProperties: true });
const releaseRemotes = () => post("Runtime.releaseObjectGroup", { objectGroup: MAILBOX });

function local({ objectId }) {
  const functionDeclaration = `function () { globalThis.${MAILBOX} = this; }`;
  return throughMailbox(undefined, () => (post("Runtime.callFunctionOn", { objectId, functionDeclaration }), globalThis[MAILBOX]));
}

function objectAt(id) {
  try {
    return local(post("HeapProfiler.getObjectByHeapObjectId", { objectId: String(id), objectGroup: MAILBOX }).result);
  } catch {
    return undefined; // collected since, or one of V8's own
  }
}

function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: 40 });
  const sites = new Error().stack;
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const frames = sites.map((site) => [site.getFunctionName() ?? "", site.getFileName(), site.getLineNumber()]);
  return frames.filter(([, file]) => file && file !== __filename);
}

// Meters

let collect, timerLists;
let emitters = null;
const warnings = new Map();
const own = (object, key) => Object.getOwnPropertyDescriptor(object, key)?.value;
const total = (items, count) => items.reduce((sum, item) => sum + count(item), 0);

function prepareMeters() {
  // Output that a full pipe has not taken yet would pile up, and look like a leak.
  for (const output of [process.stdout, process.stderr]) output._handle?.setBlocking?.(true);
  v8.setFlagsFromString("--expose-gc");
  collect = require("node:vm").runInNewContext("gc");
  // No public call lists the timers that were unref()ed.
  const scopes = propertiesOf(remote(clearTimeout)).internalProperties.find(({ name }) => name === "[[Scopes]]");
  const variables = propertiesOf(propertiesOf(scopes.value).result[0].value).result;
  timerLists = local(variables.find(({ name }) => name === "timerListMap").value);
  releaseRemotes();
}

function countTimers(list) {
  let count = 0;
  for (let timer = list._idleNext; timer && timer !== list; timer = timer._idleNext) count++;
  return count;
}

function countListeners(emitter) {
  const kEvents = Object.getOwnPropertySymbols(emitter).find(({ description }) => description === "kEvents");
  const lists = kEvents && own(emitter, kEvents);
  if (types.isMap(lists)) return total([...lists.values()], (list) => list.size ?? 0);
  const events = own(emitter, "_events") ?? {};
  return total(Reflect.ownKeys(events).map((name) => own(events, name)), (each) => (Array.isArray(each) ? each.length : +!!each));
}

function countWarning({ name, stack }) {
  const [, file = "", line = 0] = /^ +at (?:.*?\()?((?:file:)?\/.*):(\d+):\d+\)?$/m.exec(stack) ?? [];
  const key = JSON.stringify([String(name), file, +line]);
  warnings.set(key, (warnings.get(key) ?? 0) + 1);
}

const inUse = ({ used_heap_size, external_memory }) => used_heap_size + external_memory;

function readMeters() {
  const heap = v8.getHeapStatistics();
  const status = fs.readFileSync("/proc/self/status", "latin1");
  const [rss, anonymous, threads] = ["VmRSS", "RssAnon", "Threads"].map((name) => +status.split(`${name}:`)[1].match(/\d+/)[0]);
  return {
    live: inUse(heap),
    rss: rss * 1024,
    outside: anonymous * 1024 - heap.total_physical_size - heap.external_memory,
    fds: fs.readdirSync("/proc/self/fd").length,
    threads,
    tasks: 0,
    timers: total(Object.values(timerLists), countTimers),
    "gauge:external bytes": heap.external_memory,
    "gauge:handles": process._getActiveHandles().length + process._getActiveRequests().length,
    "gauge:listeners": emitters ? total(emitters, (each) => countListeners(each.deref() ?? {})) : NaN,
  };
}

// Following a container to the line that stores into it

const sizeOf = (type) => Object.getOwnPropertyDescriptor(type.prototype, "size").get;

function lengthOf(container) {
  if (types.isProxy(container)) return NaN;
  if (typeof container === "string" || Array.isArray(container)) return container.length;
  if (types.isMap(container)) return sizeOf(Map).call(container);
  if (types.isSet(container)) return sizeOf(Set).call(container);
  return container instanceof Object || typeof container === "object" ? Reflect.ownKeys(container ?? {}).length : NaN;
}

/** Storing a new key, or fetching `set` or `add`, consults the prototype. For a while that is a proxy. */
function spyOnContainer(container, note) {
  const prototype = Object.getPrototypeOf(container);
  const has = types.isMap(container) ? Map.prototype.has : types.isSet(container) && Set.prototype.has;
  const spy = new Proxy(Object.create(prototype), {
    get(target, key, receiver) {
      const value = Reflect.get(target, key, receiver);
      if (!has || (key !== "set" && key !== "add")) return value;
      return function (...items) {
        if (!has.call(container, items[0])) note(() => has.call(container, items[0]));
        return value.apply(this, items);
      };
    },
    set(target, key, value, receiver) {
      note(() => (Array.isArray(container) ? [].includes.call(container, value) : Object.hasOwn(container, key)));
      return Reflect.set(target, key, value, receiver);
    },
  });
  Reflect.setPrototypeOf(container, spy);
  return () => Reflect.setPrototypeOf(container, prototype);
}

function spyOnProperty(object, key, note) {
  const plain = Object.getOwnPropertyDescriptor(object, key);
  if (!plain?.writable || !plain.configurable) return () => {};
  const set = (value) => (note(() => true), (plain.value = value));
  Object.defineProperty(object, key, { get: () => plain.value, set });
  return () => Object.hasOwn(object, key) && Reflect.defineProperty(object, key, plain);
}

function spyOnOpening(note) {
  const binding = process.binding("fs");
  const descriptors = () => fs.readdirSync("/proc/self/fd").map((fd) => `/proc/self/fd/${fd}`).filter(fs.existsSync);
  const before = new Set(descriptors());
  const originals = { open: binding.open, openFileHandle: binding.openFileHandle };
  let left;
  function takeOpen(file) {
    left ??= descriptors().filter((link) => !before.has(link)).map((link) => fs.readlinkSync(link));
    const index = left.indexOf(fs.existsSync(file) ? fs.realpathSync(file) : path.resolve(file));
    return index >= 0 && left.splice(index, 1);
  }
  for (const [name, open] of Object.entries(originals)) {
    binding[name] = (file, ...rest) => (note(() => takeOpen(String(file))), open.call(binding, file, ...rest));
  }
  return () => Object.assign(binding, originals);
}

/** A `max` or a `limit` on any other object is as likely to be a statistic, or a page size. */
const isCollection = (object) => [["size", "length"], ["delete", "shift", "pop", "clear"]].every((names) => names.some((name) => name in object));

function wholeNumbersOf(object) {
  const { result, privateProperties = [] } = propertiesOf(remote(object));
  const fields = [...result, ...privateProperties].filter(({ value }) => Number.isInteger(value?.value));
  return Object.fromEntries(fields.map(({ name, value }) => [name, value.value]));
}

class Watch {
  stores = [];

  constructor({ name, addresses, property, measured, owner }, deadline) {
    const found = addresses.map((id) => (Date.now() < deadline ? objectAt(id) : undefined));
    const objects = found.filter((object) => object && !types.isProxy(object));
    const note = (lasts) => this.stores.length < MOST_STORES && this.stores.push({ stack: callers(), lasts });
    const keeper = owner && Date.now() < deadline && objectAt(owner);
    this.facts = keeper ? { fields: wholeNumbersOf(keeper), is_collection: isCollection(keeper) } : {};
    this.undo = objects.map((each) => (property ? spyOnProperty(each, property, note) : spyOnContainer(each, note)));
    if (name === "fds") this.undo.push(spyOnOpening(note));
    this.references = measured && objects.length === found.length ? objects.map((each) => new WeakRef(each)) : [];
    Object.assign(this, { name, property });
  }

  get length() {
    const objects = this.references.map((reference) => reference.deref()).filter(Boolean);
    return objects.length ? total(objects, (each) => lengthOf(this.property ? each[this.property] : each)) : NaN;
  }

  stop() {
    for (const undo of this.undo.splice(0)) undo();
    const stacks = this.stores.splice(0).filter(({ lasts }) => lasts()).map(({ stack }) => stack);
    return { stacks, entries: this.length, ...this.facts };
  }
}

// The scenario

/** The snapshot reader knows this class by name. */
class LeakbookRoots {
  state;
}

class Refusal extends Error {}

const roots = new LeakbookRoots();
const scenario = {};
let phase = "start-up";
let stepsDone = 0;
let watches = [];
const curve = [];
let curveTimer;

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

/** Each point follows a collection, or garbage would look like growth. Those take at most half the time. */
function extendCurve() {
  const began = performance.now();
  collect();
  curve.push([began / 1000, inUse(v8.getHeapStatistics()), process.memoryUsage.rss()]);
  curveTimer = setTimeout(extendCurve, Math.max(10, performance.now() - began)).unref();
}

const operations = {
  async load({ path: file, function: step }) {
    phase = "import";
    // An empty standard input would let a program skip its work and pass as clean. This one cannot be read.
    fs.closeSync(0);
    fs.openSync("/dev/null", "w");
    const exported = await import(pathToFileURL(file));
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

  async sample() {
    await nextTurn();
    collect();
    await nextTurn(); // finalizers run now, and may let go of more
    collect();
    const meters = readMeters();
    return { ...meters, ...Object.fromEntries([...(await readGauges()), ...watches.map((watch) => [`holder:${watch.name}`, watch.length])]) };
  },

  async rehearse() {
    if (!collect) prepareMeters();
    await nextTurn();
    return readMeters();
  },

  /** The emitters that outlast warm-up are those on which listeners can pile up. */
  settle() {
    const instances = ({ prototype }) => local(post("Runtime.queryObjects", { prototypeObjectId: remote(prototype).objectId, objectGroup: MAILBOX }).objects);
    emitters = [require("node:events"), EventTarget].flatMap(instances).map((emitter) => new WeakRef(emitter));
    releaseRemotes();
  },

  async snapshot({ path: file }) {
    await nextTurn();
    collect();
    await nextTurn();
    v8.writeHeapSnapshot(file);
  },

  /** Every 50 ms the tracker numbers new objects, and V8 loses the stack of a numbered object that moves. */
  start_tracking() {
    v8.setFlagsFromString("--no-compact");
    post("HeapProfiler.startTrackingHeapObjects", { trackAllocations: true });
  },

  stop_tracking() {
    post("HeapProfiler.disable");
    v8.setFlagsFromString("--compact");
  },

  watch({ wanted }) {
    const deadline = Date.now() + LOOKUP_MILLISECONDS; // each look-up walks the whole heap
    watches = wanted.map((each) => new Watch(each, deadline));
    releaseRemotes();
  },

  seen_enough: () => watches.every(({ undo, stores }) => !undo.length || stores.length >= FEWEST_STORES),
  unwatch: () => Object.fromEntries(watches.toReversed().map((watch) => [watch.name, watch.stop()])),

  start_profile() {
    post("HeapProfiler.startSampling", { samplingInterval: 4096 });
    extendCurve();
  },

  stop_profile({ path: file }) {
    clearTimeout(curveTimer);
    extendCurve();
    clearTimeout(curveTimer);
    fs.writeFileSync(file, JSON.stringify(post("HeapProfiler.stopSampling").profile));
    return curve.splice(0);
  },

  describe() {
    const scripts = Object.keys(require.cache);
    post("Runtime.disable");
    session.on("Debugger.scriptParsed", ({ params }) => scripts.push(params.url));
    post("Debugger.enable");
    post("Debugger.disable");
    session.removeAllListeners();
    return { version: process.versions.node, scripts, warnings: [...warnings].map(([key, count]) => [...JSON.parse(key), count]) };
  },
};

async function answer(request) {
  const [operation, parameters] = JSON.parse(request);
  try {
    return { value: await operations[operation](parameters) };
  } catch (error) {
    const lines = (error instanceof Refusal ? error.message : require("node:util").inspect(error)).split("\n");
    const during = phase === "step" ? `step ${(stepsDone + 1).toLocaleString("en")}` : phase;
    return { error: lines.filter((line) => !line.includes(__filename) && !/^ +at .*(node:internal|Promise.all)/.test(line)).join("\n"), during };
  }
}

function serve(isScenario) {
  const line = require("node:net").connect(process.env.LEAKBOOK_CHANNEL).setEncoding("utf8");
  let received = "";
  line.on("data", async (text) => {
    if (!(received += text).endsWith("\n")) return;
    const request = received;
    received = "";
    line.write(JSON.stringify(await answer(request)) + "\n");
  });
  line.on("error", () => {}); // leakbook hangs up on the processes that it does not measure
  process.on("warning", countWarning);
  if (isScenario) {
    delete process.env.LEAKBOOK_CHANNEL;
    line.on("close", () => process.exit());
  } else {
    line.unref();
  }
}

if (require("node:worker_threads").isMainThread && process.env.LEAKBOOK_CHANNEL) {
  for (const flag of settings.flags) v8.setFlagsFromString(flag);
  if (settings.first.length || settings.last.length) redirectImports();
  serve(require.main === module);
}
