// V8's inspector, from inside the process. It opens no port, and answers at once.
"use strict";

const MAILBOX = "__leakbookMailbox";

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

const received = [];
const receive = (value) => void received.push(value);

function local({ objectId }) {
  const functionDeclaration = `function () { globalThis.${MAILBOX}(this); }`;
  throughMailbox(receive, () => post("Runtime.callFunctionOn", { objectId, functionDeclaration }));
  return received.pop();
}

/** The inspector calls into the context that made an object, which has a global object of its own. */
const reachInto = (global) => Object.defineProperty(global, MAILBOX, { value: receive, configurable: true });

function objectAt(id) {
  try {
    return local(post("HeapProfiler.getObjectByHeapObjectId", { objectId: String(id), objectGroup: MAILBOX }).result);
  } catch {
    return undefined; // collected since, or one of V8's own
  }
}

/** Every object that inherits from this class. */
function instancesOf({ prototype }) {
  return local(post("Runtime.queryObjects", { prototypeObjectId: remote(prototype).objectId, objectGroup: MAILBOX }).objects);
}

/** The objects and functions that a function can see in its module, as far as `isWanted(name, className)`. */
function variablesAround(closure, isWanted) {
  const scopes = propertiesOf(remote(closure)).internalProperties.find(({ name }) => name === "[[Scopes]]");
  const inModule = propertiesOf(scopes.value).result.filter(({ value }) => value?.objectId && value.description !== "Global");
  const variables = inModule.reverse().flatMap(({ value }) => propertiesOf(value).result);
  const wanted = variables.filter(({ name, value }) => value?.objectId && isWanted(name, value.className));
  const found = Object.fromEntries(wanted.map(({ name, value }) => [name, local(value)]));
  releaseRemotes();
  return found;
}

/** The debugger is on only while `read` looks at them. */
function parsedScripts(read) {
  const scripts = [];
  post("Runtime.disable");
  session.on("Debugger.scriptParsed", ({ params }) => scripts.push(params));
  post("Debugger.enable");
  try {
    return read(scripts);
  } finally {
    post("Debugger.disable");
    session.removeAllListeners();
  }
}

const loadedScripts = () => [...Object.keys(require.cache), ...parsedScripts((scripts) => scripts.map(({ url }) => url))];

function disconnect() {
  session?.disconnect();
  session = undefined;
}

module.exports = { disconnect, instancesOf, loadedScripts, local, objectAt, parsedScripts, post, propertiesOf, reachInto, releaseRemotes, remote, variablesAround };
