// Writes three snapshots of a heap of records, between which listeners leak. Arguments: the record count.
const v8 = require("v8");

class Record {
  constructor(n) {
    Object.assign(this, { name: `record ${n}`, price: n / 7, tags: [`tag ${n}`, `group ${n}`] });
    this.details = { rank: n, owner: { id: n }, flags: { open: true } };
  }
}
class Cart {
  items = new Array(30).fill(0);
}
const records = new Map();
const listeners = [];
globalThis.shop = { records, listeners };
for (let n = 0; n < Number(process.argv[2]); n++) records.set(n, new Record(n));

for (const round of [1, 2, 3]) {
  for (let n = 0; n < 1000; n++) {
    const cart = new Cart();
    listeners.push(() => cart);
  }
  v8.writeHeapSnapshot(`${round}.heapsnapshot`);
}
