// Node's pending timers, and the program's clock.
"use strict";
const { clearTimeout } = require("node:timers");
const { local, propertiesOf, releaseRemotes, remote } = require("./inspector.cjs");

let internals;
let offset = null;

/** No public call lists the timers that were unref()ed. */
function timerLists() {
  if (!internals) {
    const scopes = propertiesOf(remote(clearTimeout)).internalProperties.find(({ name }) => name === "[[Scopes]]");
    const variables = propertiesOf(propertiesOf(scopes.value).result[0].value).result;
    const wanted = variables.filter(({ name }) => name === "timerListMap" || name === "timerListQueue");
    internals = Object.fromEntries(wanted.map(({ name, value }) => [name, local(value)]));
    releaseRemotes();
  }
  return Object.values(internals.timerListMap);
}

function forEachTimer(visit, lists = timerLists()) {
  for (const list of lists) {
    for (let timer = list._idleNext; timer && timer !== list; timer = timer._idleNext) visit(timer);
  }
}

function countTimers() {
  let count = 0;
  forEachTimer(() => count++);
  return count;
}

function replaceClocks() {
  const [dateNow, performanceNow, nanoseconds] = [Date.now, performance.now.bind(performance), process.hrtime.bigint];
  Date.now = () => dateNow() + offset;
  globalThis.Date = new Proxy(Date, {
    construct: (RealDate, values, target) => Reflect.construct(RealDate, values.length ? values : [Date.now()], target),
  });
  performance.now = () => performanceNow() + offset;
  const bigint = () => nanoseconds() + BigInt(offset) * 1_000_000n;
  function hrtime([seconds, rest] = [0, 0]) {
    const elapsed = bigint() - BigInt(seconds) * 1_000_000_000n - BigInt(rest);
    return [Number(elapsed / 1_000_000_000n), Number(elapsed % 1_000_000_000n)];
  }
  process.hrtime = Object.assign(hrtime, { bigint });
}

/** Only for a process that is then thrown away. The loop's own clock stays, so each timer starts earlier. */
function moveClock(milliseconds, sparesLaterTimers) {
  if (offset === null) replaceClocks();
  offset += milliseconds;
  const lists = timerLists().filter(({ msecs }) => !sparesLaterTimers || msecs <= milliseconds);
  forEachTimer((timer) => (timer._idleStart -= milliseconds), lists);
  for (const list of lists) {
    internals.timerListQueue.removeAt(list.priorityQueuePosition); // a heap, in order of expiry
    list.expiry -= milliseconds;
    internals.timerListQueue.insert(list);
  }
}

module.exports = { countTimers, forEachTimer, moveClock };
