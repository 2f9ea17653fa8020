"""The parts that programs are composed of, in Python and in JavaScript.

Each part is what it declares once, and what it does in each unit of work. `n` counts the units.
"""

from typing import NamedTuple


class Part(NamedTuple):
    declares: str = ""
    does: str = ""


PYTHON = {
    "leaks": {
        "list": Part("kept = []", "kept.append(bytes({size}))"),
        "dict": Part("kept = {{}}", "kept[f'order-{{n}}'] = bytearray({size})"),
        "listener": Part(
            "class Bus:\n    def __init__(self): self.kept = []\nbus = Bus()",
            "bus.kept.append(lambda body=bytes({size}): body)",
        ),
        "chain": Part(
            "class Event:\n    def __init__(self, before): self.before, self.body = before, bytes({size})\n"
            "class Log:\n    kept = None\nlog = Log()",
            "log.kept = Event(log.kept)",
        ),
        "named limit": Part(
            "class Store:\n    def __init__(self): self.max_size, self.kept = 10**7, {{}}\n"
            "    def __len__(self): return len(self.kept)\n    def add(self, key, body):\n"
            "        if len(body) > self.max_size: raise ValueError\n"
            "        self.kept[key] = body\n"
            "store = Store()",
            "store.add(n, bytes({size}))",
        ),
        "expires only when read": Part(
            "kept = {{}}\n"
            "def remember(key):\n"
            "    if key in kept and kept[key][0] < time.time(): del kept[key]\n"
            "    kept[key] = (time.time() + 60, bytes({size}))",
            "remember(n)",
        ),
        "inside a cache": Part(
            "@functools.lru_cache(maxsize=5_000_000)\ndef kept(user): return []",
            "kept(-(n % 7)).append(bytes({size})); kept(n)",
        ),
    },
    "decoys": {
        "none": Part(),
        "large lru_cache": Part(
            "@functools.lru_cache(maxsize=50_000_000)\ndef render(page): return bytes(300)", "render(n)"
        ),
        "small deque": Part("recent = collections.deque(maxlen=20_000)", "recent.append(bytes(200))"),
        "far eviction": Part(
            "pages = {{}}\ndef remember_page(page):\n    if len(pages) >= 40_000_000: pages.clear()\n"
            "    pages[page] = bytes(100)",
            "remember_page(n)",
        ),
        "expiry": Part(
            "visits = collections.deque()\ndef visit():\n    visits.append((time.monotonic(), bytes(100)))\n"
            "    while visits[0][0] < time.monotonic() - 120: visits.popleft()",
            "visit()",
        ),
        "sawtooth": Part("batch = []", "batch.append(bytes(200)); n % 3000 or batch.clear()"),
        "finite keys": Part("users = {{}}", "users.setdefault(random.randrange(3000), bytes(200))"),
        "cycles": Part("", "ring = []; ring.append(ring)"),
        "noisy thread": Part(
            "def churn():\n"
            "    while True:\n"
            "        scratch = [bytes(500) for _ in range(random.randrange(200))]\n"
            "        time.sleep(0.003)\n        del scratch",
            "n > 1 or threading.Thread(target=churn, daemon=True).start()",
        ),
        "accepted": Part("known = []", "known.append(bytes(300))"),
    },
    "schedules": {
        "always": "{leak}",
        "1 in 100": "if n % 100 == 0: {leak}",
        "1 in 5,000": "if n % 5000 == 0: {leak}",
        "after 4 s": "if time.monotonic() > BEGAN + 4: {leak}",
        "every second": "n > 1 or threading.Thread(target=poll, daemon=True).start()",
    },
    "program": """\
import asyncio, collections, functools, itertools, json, multiprocessing, queue, random, threading, time
BEGAN, units = time.monotonic(), itertools.count(1)
DOCUMENT = json.dumps([{{"id": i}} for i in range({work})])
{declarations}
def poll():
    for n in itertools.count():
        time.sleep(1)
        {polled}
def work():
    n = next(units)
    json.loads(DOCUMENT)
    {decoy}
    {scheduled}
{place}
""",
    "places": {
        "step": "step = work",
        "thread": """\
jobs = queue.Queue()
def serve():
    while jobs.get():
        work()
        jobs.task_done()
def setup(): threading.Thread(target=serve, daemon=True).start()
def step(): jobs.put(1); jobs.join()""",
        "task": """\
async def job(): work()
async def step(): await asyncio.create_task(job())""",
        "child": """\
def serve(line):
    while line.recv_bytes():
        work()
        line.send_bytes(b".")
def setup():
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("{start}").Process(target=serve, args=[theirs], daemon=True).start()
    return ours
def step(line): line.send_bytes(b"."); line.recv_bytes()""",
    },
    "nothing": "pass",
}

JAVASCRIPT = {
    "leaks": {
        "list": Part("const kept = [];", "kept.push(body({size}));"),
        "dict": Part("const kept = new Map();", "kept.set(`order-${{n}}`, body({size}));"),
        "listener": Part(
            "const bus = new EventEmitter().setMaxListeners(0);",
            "{{ const held = body({size}); bus.on('kept', () => held); }}",
        ),
        "chain": Part(
            "const log = {{ kept: null }};", "log.kept = {{ before: log.kept, body: body({size}) }};"
        ),
        "named limit": Part(
            "class Store {{\n"
            "  maxSize = 1e7;\n"
            "  kept = new Map();\n"
            "  get size() {{ return this.kept.size; }}\n"
            "  delete(key) {{ this.kept.delete(key); }}\n  add(key, upload) {{\n"
            "    if (upload.length > this.maxSize) throw new Error();\n"
            "    this.kept.set(key, upload);\n"
            "  }}\n"
            "}}\n"
            "const store = new Store();",
            "store.add(n, body({size}));",
        ),
        "waiting timer": Part("", "setTimeout(function kept() {{}}, 3_600_000, body({size}));"),
    },
    "decoys": {
        "none": Part(),
        "small window": Part(
            "const recent = new Map();", "recent.set(n, body(200)); recent.delete(n - 20_000);"
        ),
        "far eviction": Part(
            "const MOST = 15_000_000, pages = new Map();\nfunction rememberPage(page) {{\n"
            "  if (pages.size >= MOST) pages.delete(pages.keys().next().value);\n"
            "  pages.set(page, body(100));\n"
            "}}",
            "rememberPage(n);",
        ),
        "expiry": Part(
            "const visits = new Map();\nfunction visit(key) {{\n  visits.set(key, body(100));\n"
            "  setTimeout(() => visits.delete(key), 120_000);\n}}",
            "visit(n);",
        ),
        "sawtooth": Part("const batch = [];", "batch.push(body(200)); if (n % 3000 === 0) batch.length = 0;"),
        "finite keys": Part(
            "const users = new Map();", "users.set(Math.floor(Math.random() * 3000), body(200));"
        ),
        "accepted": Part("const shop = {{ known: [] }};", "shop.known.push(body(300));"),
    },
    "schedules": {
        "always": "{leak}",
        "1 in 100": "if (n % 100 === 0) {leak}",
        "1 in 5,000": "if (n % 5000 === 0) {leak}",
        "after 4 s": "if (Date.now() > BEGAN + 4000) {leak}",
        "every second": "if (n === 1) setInterval(poll, 1000);",
    },
    "program": """\
import {{ fork }} from "node:child_process";
import {{ EventEmitter, once }} from "node:events";
import {{ Worker, parentPort }} from "node:worker_threads";
const BEGAN = Date.now(), DOCUMENT = JSON.stringify(Array.from({{ length: {work} }}, (_, id) => ({{ id }})));
const body = (bytes) => new Array(bytes >> 3).fill(0);
let units = 0, polls = 0;
{declarations}
function poll() {{
  const n = polls++;
  {polled}
}}
function work() {{
  const n = ++units;
  JSON.parse(DOCUMENT);
  {decoy}
  {scheduled}
}}
{place}
""",
    "places": {
        "step": "export const step = () => work();",
        "task": "export const step = () => new Promise(setImmediate).then(work);",
        "thread": """\
parentPort?.on("message", () => (work(), parentPort.postMessage(1)));
export const setup = () => new Worker(new URL(import.meta.url));
export const step = (worker) => (worker.postMessage(1), once(worker, "message"));""",
        "child": """\
if (process.send) process.on("message", () => (work(), process.send(1)));
export const setup = () => fork(new URL(import.meta.url));
export const step = (child) => (child.send(1), once(child, "message"));""",
    },
    "nothing": "",
}
