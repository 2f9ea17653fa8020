// A runner lists every mock that was ever made, to restore it later. That list is no leak of the program's.
"use strict";

/**
 * A function to call after each step. What warm-up listed stays, since it may be used again.
 * Anything later stays for one more step, since `restoreMocks` acts only as the next test starts.
 */
function mockTrimmer(lists) {
  let lasting = new Set();
  let older = [];
  return function trim(isWarm) {
    for (const list of lists()) for (const entry of older) list.delete(entry);
    const entries = lists().flatMap((list) => [...list]);
    if (!isWarm) lasting = new Set(entries);
    older = entries.filter((entry) => !lasting.has(entry));
    for (const entry of older.toReversed()) entry.mockRestore?.(); // or each step's spy would wrap the last one's
  };
}

module.exports = { mockTrimmer };
