"""Programs under their own traffic. Each has its verdict and, for a leak, a holder and a marked line."""

from typing import NamedTuple

PYTHON = """import asyncio, collections, functools, itertools, os, queue, random, threading, time, weakref
class Visit:
    def __init__(self): self.page, self.token = bytes(2000), os.environ["TOKEN"] * 2
{source}
async def serve():
    for n in itertools.count():
        until = time.thread_time() + 0.0003
        while time.thread_time() < until: pass
        handle(n)
        await asyncio.sleep(0.01)
asyncio.run(serve())
"""
JAVASCRIPT = """class Visit {{ page = Buffer.alloc(2000); token = process.env.TOKEN + Math.random(); }}
{source}
let n = 0;
async function serve() {{
  for (;;) {{
    for (const until = performance.now() + 0.3; performance.now() < until; );
    handle(n++);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }}
}}
serve();
"""
JANITOR = """import time, __main__ as app
def sweep():
    for at in list(app.cache):
        if time.time() - at > 600: del app.cache[at]
"""


class Kind(NamedTuple):
    verdict: str
    source: str
    holder: str = ""
    basis: str = ""


PYTHON_KINDS = {
    "list": Kind("leak", "seen = []\ndef handle(n): seen.append(Visit())  # here", "__main__.seen"),
    "bounded": Kind(
        "no-leak", "seen = collections.deque(maxlen=90_000)\ndef handle(n): seen.append(Visit())"
    ),
    "released": Kind(
        "no-leak", "seen = {}\ndef handle(n):\n    seen[n] = Visit()\n    seen.pop(n - 20, None)"
    ),
    "by_secret_key": Kind(
        "leak",
        """rooms = {os.environ['TOKEN']: []}
def handle(n): rooms[os.environ['TOKEN']].append(Visit())  # here""",
        "__main__.rooms[*]",
    ),
    "one_path_of_two": Kind(
        "leak",
        """opened = {}
def handle(n):
    opened[-n] = Visit()
    del opened[-n]
    opened[n] = Visit()  # here""",
        "__main__.opened",
    ),
    "in_a_thread": Kind(
        "leak",
        """jobs = queue.Queue()
def consume():
    done = []
    while True: done.append(jobs.get())  # here
threading.Thread(target=consume, daemon=True).start()
def handle(n): jobs.put(Visit())""",
        "thread consume → local done",
    ),
    "in_bursts": Kind(
        "leak",
        """seen = []
def handle(n):
    seen.append(Visit())  # here
    if n % 200 == 199: time.sleep(2)""",
        "__main__.seen",
    ),
    "inside_entries": Kind(
        "leak",
        "users = {n: [] for n in range(100)}\ndef handle(n): users[n % 100].append(Visit())  # here",
        "__main__.users[*]",
    ),
    "cached_method": Kind(
        "leak",
        """class Page(Visit):
    @functools.cache  # here
    def size(self): return 1
def handle(n): Page().size()""",
        "__main__.Page.size",
    ),
    "tasks": Kind(
        "leak",
        """async def poll(visit):
    while True: await asyncio.sleep(2)  # here
def handle(n):
    if n % 5 == 0: asyncio.create_task(poll(Visit()))""",
        "task poll",
    ),
    "descriptors": Kind(
        "leak", "def handle(n):\n    if n % 10 == 0: os.open('/', os.O_PATH)", basis="resource"
    ),
    "native": Kind(
        "leak",
        "import ctypes\nmalloc = ctypes.CDLL(None).malloc\ndef handle(n): malloc(20_000)",
        basis="memory",
    ),
    "evicting": Kind(
        "no-leak",
        """LIMIT, cache = 80_000, {}
def handle(n):
    cache[n] = Visit()
    if len(cache) > LIMIT: del cache[next(iter(cache))]""",
    ),
    "expiring": Kind(
        "inconclusive",
        """cache = {}
def sweep():
    for key in [key for key, (at, _) in cache.items() if time.time() - at > 600]: del cache[key]
def handle(n): cache[n] = time.time(), Visit()""",
        basis="eviction not seen",
    ),
    "swept_from_afar": Kind(
        "inconclusive",
        "import janitor\ncache = {}\ndef handle(n): cache[time.time()] = Visit()",
        basis="eviction not seen",
    ),
    "removed_later": Kind(
        "inconclusive",
        """cache = {}
def handle(n):
    cache[n] = Visit()
    asyncio.get_running_loop().call_later(600, cache.pop, n)""",
        basis="eviction not seen",
    ),
    "finite_keys": Kind(
        "inconclusive", "users = {}\ndef handle(n): users[random.randrange(1500)] = Visit()", basis="slowing"
    ),
    "backlog": Kind(
        "inconclusive", "jobs = queue.Queue()\ndef handle(n): jobs.put(Visit())", basis="backlog"
    ),
    "idle": Kind("inconclusive", "def handle(n): time.sleep(1)", basis="idle"),
}
NODE_KINDS = {
    "map.cjs": Kind(
        "leak",
        "const seen = new Map();\nconst handle = (n) => seen.set(n, new Visit()); // here",
        "map.cjs → seen",
    ),
    "private.mjs": Kind(
        "leak",
        """class Log {
  #visits = [];
  add(visit) { this.#visits.push(visit); } // here
}
const log = new Log();
const handle = () => log.add(new Visit());""",
        "private.mjs → log.#visits",
    ),
    "listener.cjs": Kind(
        "leak",
        """const bus = new (require("node:events"))().setMaxListeners(0);
function handle() {
  const visit = new Visit();
  bus.on("abort", () => visit); // here
}""",
        "listener.cjs → bus._events.abort",
    ),
    "released.cjs": Kind("no-leak", "const seen = [];\nconst handle = (n) => (seen[n % 20] = [n]);"),
    "expiring.cjs": Kind(
        "inconclusive",
        """const cache = new Map();
function handle(n) {
  cache.set(n, new Visit());
  setTimeout(() => cache.delete(n), 600_000);
}""",
        basis="eviction not seen",
    ),
}
