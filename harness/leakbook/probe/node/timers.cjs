// Node's pending timers, and the program's clock.
"use strict";
const { clearTimeout } = require("node:timers");
const { local, propertiesOf, releaseRemotes, remote } = require("./inspector.cjs");

let listsByDuration;
let offset = null;

/** No public call lists the timers that were unref()ed. */
function timerLists() {
  if (!listsByDuration) {
    const scopes = propertiesOf(remote(clearTimeout)).internalProperties.find(({ name }) => name === "[[Scopes]]");
    const variables = propertiesOf(propertiesOf(scopes.value).result[0].value).result;
    listsByDuration = local(variables.find(({ name }) => name === "timerListMap").value);
    releaseRemotes();
  }
  return Object.values(listsByDuration);
}

function forEachTimer(visit) {
  for (const list of timerLists()) {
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
function moveClock(milliseconds) {
  if (offset === null) replaceClocks();
  offset += milliseconds;
  forEachTimer((timer) => (timer._idleStart -= milliseconds));
  for (const list of timerLists()) list.expiry -= milliseconds;
}

module.exports = { countTimers, moveClock };
