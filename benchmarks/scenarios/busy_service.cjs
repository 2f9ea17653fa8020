// busy_service.py, for Node.js: a JSON loop on a heap of so many records, with a slow leak.
class Order {
  constructor(number) {
    Object.assign(this, { number, lines: [number, number + 1], note: { text: `order ${number}` } });
  }
}

const orders = new Map();
for (let number = 0; number < Number(process.argv[2]); number++) orders.set(number, new Order(number));
const audit = [];
const DOCUMENT = JSON.stringify(Array.from({ length: 50 }, (_, id) => ({ id, name: `item ${id}` })));
let [requests, longest, last] = [0, 0, performance.now()];

function handle() {
  const total = JSON.parse(DOCUMENT).reduce((sum, item) => sum + item.id * 2, 0);
  if (requests % 1000 === 0) audit.push(new Order(total + orders.size));
}

function serve() {
  handle();
  requests++;
  const now = performance.now();
  [longest, last] = [Math.max(longest, now - last), now];
  setImmediate(serve);
}

process.stdin.on("data", () => {
  console.log(JSON.stringify([last / 1000, requests, longest / 1000, process.resourceUsage().maxRSS * 1024]));
  longest = 0;
});
serve();
