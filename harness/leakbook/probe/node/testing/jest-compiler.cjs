// Runs jest's transforms in a thread. TypeScript's compiler fills 100 MB, which every snapshot would have to read.
"use strict";
const { MessageChannel, Worker, receiveMessageOnPort, workerData } = require("node:worker_threads");
const { variablesAround } = require("../inspector.cjs");

const METHODS = ["transformSource", "transformSourceAsync", "canTransformSync"];
let thread;

function ask(transform, env, question) {
  if (!thread) {
    const { port1, port2 } = new MessageChannel();
    const answered = new Int32Array(new SharedArrayBuffer(4));
    const worker = new Worker(__filename, { env, workerData: { transform, port: port2, answered }, transferList: [port2] });
    worker.unref();
    thread = { worker, port: port1, answered };
  }
  Atomics.store(thread.answered, 0, 0);
  thread.port.postMessage(question);
  Atomics.wait(thread.answered, 0, 0);
  const { value, error } = receiveMessageOnPort(thread.port)?.message ?? { error: { message: "jest's transform ended its thread." } };
  if (error) throw Object.assign(new Error(), error);
  return value;
}

/** `transform` is the path of @jest/transform. In a release that is laid out otherwise, nothing changes. */
function compileElsewhere(transform) {
  const { ScriptTransformer } = variablesAround(require(transform).createScriptTransformer, (name) => name === "ScriptTransformer");
  const env = { ...process.env, LEAKBOOK_CHANNEL: "" }; // it is no part of the program
  const { prototype } = ScriptTransformer ?? {};
  if (!prototype?.loadTransformers) return;
  prototype.loadTransformers = async () => {};
  for (const method of METHODS.filter((name) => prototype[name])) {
    prototype[method] = function (...values) {
      return ask(transform, env, [JSON.stringify(this._config), method, JSON.stringify(values)]);
    };
  }
}

/** It starts again if a later step loads another file. */
async function endCompiler() {
  const ending = thread?.worker.terminate();
  thread?.port.close();
  thread = undefined;
  await ending;
}

function answerQuestions({ transform, port, answered }) {
  const transformers = new Map();
  const wake = () => (Atomics.store(answered, 0, 1), Atomics.notify(answered, 0));
  process.on("exit", wake);
  port.on("message", async ([config, method, values]) => {
    try {
      if (!transformers.has(config)) transformers.set(config, await require(transform).createScriptTransformer(JSON.parse(config)));
      port.postMessage({ value: await transformers.get(config)[method](...JSON.parse(values)) });
    } catch (error) {
      port.postMessage({ error: { name: error?.name, message: String(error?.message ?? error), stack: error?.stack } });
    }
    wake();
  });
}

if (require.main === module) answerQuestions(workerData);

module.exports = { compileElsewhere, endCompiler };
