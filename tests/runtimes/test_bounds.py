"""What counts as a bound, read from Python and from JavaScript. `STORES` marks the storing line."""

import pytest

from leakbook.model.bounds import Trigger
from leakbook.model.contracts import Watch
from leakbook.model.results import Frame
from leakbook.runtimes.holders import holder_report
from leakbook.runtimes.sources import Sources
from support import write

PYTHON = {
    "clears at a constant": (
        "MOST = 10 * 500\ndef add(k):\n if len(kept) >= MOST: kept.clear()\n kept[k] = 1 # STORES",
        5000,
    ),
    "trimmed by a helper": (
        "def trim(rows): del rows[:-5000]\ndef add(k):\n kept.append(k) # STORES\n trim(kept)",
        5000,
    ),
    "a helper that trims another": (
        "def trim(rows): del rows[:-5000]\ndef add(k):\n kept.append(k) # STORES\n trim(other)",
        None,
    ),
    "a heap under another name": (
        "def add(heap, k):\n heappush(heap, k) # STORES\n while len(heap) > 5000: heappop(heap)",
        5000,
    ),
    "sides swapped": ("def add(k):\n kept.append(k) # STORES\n while 5000 < len(kept): kept.pop(0)", 5000),
    "refuses when full": ("def add(k):\n if len(kept) >= 5000:\n  return\n kept[k] = 1 # STORES", 5000),
    "stores while there is room": ("def add(k):\n if len(kept) < 5000:\n  kept[k] = 1 # STORES", 5000),
    "keeps a slice": ("def add(k):\n kept.append(k) # STORES\n del kept[:-5000]", 5000),
    "through methods": (
        "class Box:\n def add(self, k):\n  self.kept[k] = 1 # STORES\n  most = self.limit\n"
        "  if len(self) > most: self.evict()\n def evict(self): del self[next(iter(self.kept))]\n"
        " def __delitem__(self, k): del self.kept[k]",
        5000,
    ),
    "a counter of bytes": (
        "class Box:\n def add(self, k):\n  self.kept[k] = 1 # STORES\n  self.total += 10\n"
        "  while self.total > self.limit: self.kept.popitem()",
        500,
    ),
    "swapped out when a property says so": (
        "class Box:\n @property\n def full(self): return len(self.kept) >= self.limit\n"
        " def add(self, k):\n  self.kept.append(k) # STORES\n  if self.full: rows, self.kept = self.kept, []",
        5000,
    ),
    "overwrites when full": (
        "def add(k):\n if len(kept) < 5000:\n  kept.append(k) # STORES\n else:\n  kept[k % 7] = k",
        5000,
    ),
    "appends either way": (
        "def add(k):\n if len(kept) < 5000:\n  kept.append(k) # STORES\n else:\n  kept.append(-k)",
        None,
    ),
    "evicts only what it picks": (
        "def add(k):\n if len(kept) > 5000:\n  for old in [j for j in kept if j.done]: del kept[old]\n"
        " kept[k] = 1 # STORES",
        Trigger.SIZE,
    ),
    "a formatted key": ("def add(k):\n kept['k%d' % k] = 1 # STORES", None),
    "a limit on each item": (
        "class Box:\n"
        " def add(self, k):\n"
        "  if len(k) > self.limit: raise ValueError\n"
        "  self.kept[k] = 1 # STORES",
        None,
    ),
    "evicts a neighbour": (
        "class Box:\n"
        " def add(self, k):\n"
        "  self.kept[k] = 1 # STORES\n"
        "  if len(self) > self.limit: self.other.clear()",
        None,
    ),
    "eviction that nothing calls": (
        "def prune():\n if len(kept) > 5000: kept.clear()\ndef add(k):\n kept[k] = 1 # STORES",
        None,
    ),
    "a limit of None": (
        "class Box:\n def add(self, k):\n  self.kept[k] = 1 # STORES\n"
        "  if self.off is not None and len(self.kept) > self.off: self.kept.clear()",
        None,
    ),
    "switched off": (
        "class Box:\n"
        " def add(self, k):\n"
        "  self.kept[k] = 1 # STORES\n"
        "  if self.off and len(self.kept) > 5000: self.kept.clear()",
        None,
    ),
    "a namesake in another class": (
        "class Other:\n def add(self, k):\n  if len(self.kept) > 5000: self.kept.clear()\n"
        "class Box:\n def add(self, k):\n  self.kept[k] = 1 # STORES\n  self.other.add(k)",
        None,
    ),
    "only warns": ("def add(k):\n kept[k] = 1 # STORES\n if len(kept) > 5000: print('large')", None),
    "a limit from elsewhere": (
        "def add(k):\n kept[k] = 1 # STORES\n if len(kept) > settings.MOST: kept.clear()",
        Trigger.SIZE,
    ),
    "by the clock": (
        "def add(k):\n kept.append(k) # STORES\n while kept[0] < time.time(): kept.pop(0)",
        Trigger.CLOCK,
    ),
}
JAVASCRIPT = {
    "deletes the oldest": (
        "const MOST = 5_000;\n"
        "function add(k) {\n"
        " kept.set(k, 1); // STORES\n"
        " if (kept.size > MOST) kept.delete(kept.keys().next().value);\n"
        "}",
        5000,
    ),
    "private fields": (
        "class Box {\n"
        " add(k) {\n"
        " const at = this.kept.size === this.#limit ? this.#evict() : 0;\n"
        " this.kept.set(k, at); // STORES\n"
        " }\n"
        " #evict() { this.kept.delete(0); }\n}",
        5000,
    ),
    "truncates": (
        "const add = (k) => {\n kept.push(k); // STORES\n if (kept.length >= 5e3) kept.length = 0;\n};",
        5000,
    ),
    "a limit on each item": (
        "class Box {\n"
        " add(k) {\n"
        " if (k.length > this.limit) throw new Error();\n"
        " this.kept.set(k, 1); // STORES\n"
        " }\n"
        " delete(k) { this.kept.delete(k); }\n}",
        None,
    ),
    "a ring": ("function add(k) {\n kept[head] = k; // STORES\n head = (head + 1) % 5000;\n}", Trigger.SIZE),
    "in a comment": (
        "function add(k) {\n kept.push(k); // STORES\n // if (kept.length > 5000) kept.shift();\n}",
        None,
    ),
    "the next statement evicts another": (
        "function add(k) {\n kept.push(k); // STORES\n if (kept.length > 5000) warn();\n other.shift();\n}",
        None,
    ),
    "a parameter": (
        "function add(k, most) {\n kept.push(k); // STORES\n if (kept.length > most) kept.shift();\n}",
        Trigger.SIZE,
    ),
}
CASES = [
    pytest.param(language, *case, id=f"{language}, {name}")
    for language, cases in (("python", PYTHON), ("javascript", JAVASCRIPT))
    for name, case in cases.items()
]


def shown_by(tmp_path, language, source, threads=(), **options):
    file, sources = write(tmp_path / "box", source), Sources([str(tmp_path)])
    line = next(number for number, text in enumerate(source.splitlines(), 1) if "STORES" in text)
    fields = {"_limit": 5000, "total": 1000, "off": 0}
    seen = {"entries": 100, "first_entries": 90, "containers": 1, "fields": fields, "classes": ["Box"]}
    stack = sources.stack([("add", str(file), line)])
    report = holder_report(
        Watch("", (1,), attribute="kept"), seen, stack, threads, sources, language, **options
    )
    return report.bound.entries if report.bound else next((hint.trigger for hint in report.hints), None)


@pytest.mark.parametrize(("language", "source", "expected"), CASES)
def test_what_the_source_shows(tmp_path, language, source, expected):
    assert shown_by(tmp_path, language, source) == expected


@pytest.mark.parametrize(
    ("language", "elsewhere", "may_evict"),
    [
        ("python", "Janitor(kept, ttl=60).start()", True),
        ("python", "Thread(target=sweep, args=(kept,)).start()", True),
        ("python", "helpers.trim(kept)", True),
        ("python", "janitor.start(app.box.kept)", True),
        ("python", "total = summarize(kept); print(kept)", False),
        ("python", "def show(rows): return rows[0]\nshow(kept)", False),
        (
            "python",
            "class Janitor:\n def __init__(self, rows): self.rows = rows\n"
            " def run(self):\n  for row in list(self.rows): self.rows.remove(row)\nJanitor(rows=kept)",
            True,
        ),
        ("javascript", "function sweep(map) { for (const k of map) map.delete(k); }\nsweep(kept);", True),
        ("javascript", "function sweep(map) { for (const k of map) map.delete(k); }\nsweep(other);", False),
        ("javascript", "Object.assign(state, { kept: recent(state.kept) });", True),
        ("javascript", "console.log(kept, new Set(kept));", False),
    ],
)
def test_a_watch_follows_a_container_into_the_code_that_is_given_it(tmp_path, language, elsewhere, may_evict):
    found = shown_by(tmp_path, language, f"{ADD[language]}\n{elsewhere}", is_clock_fixed=True)
    assert found == (Trigger.CLOCK if may_evict else None)


ADD = {
    "python": "def add(k): kept[k] = 1 # STORES",
    "javascript": "const add = (k) => kept.set(k, 1); // STORES",
}
SWEEP = "def sweep():\n for k in list({0}):\n  if k < time(): del {0}[k]"
NODE_SWEEP = "setInterval(() => {{ for (const k of {0}.keys()) if (k < Date.now()) {0}.delete(k); }}, 9e5);"


@pytest.mark.parametrize(
    ("language", "janitor", "may_evict"),
    [
        ("python", SWEEP.format("box.kept"), True),
        ("python", "from box import kept\n" + SWEEP.format("kept"), True),
        ("python", "kept = {}\n" + SWEEP.format("kept"), False),
        ("python", "def sweep(): app.box.kept = {k: 1 for k in app.box.kept if k > time()}", True),
        ("python", "def sweep(box):\n rows = box.kept\n for k in list(rows): rows.pop(k)", True),
        ("python", "def fill(order): order.kept = {}", False),
        ("python", "class Other:\n def sweep(self):\n  for k in list(self.kept): del self.kept[k]", False),
        ("python", "def finish(k): box.kept.pop(k)", False),
        ("javascript", "class Other { start() { setInterval(() => this.kept.clear(), 9e5); } }", False),
        ("javascript", NODE_SWEEP.format("box.kept"), True),
        ("javascript", 'import { kept } from "./box.js";\n' + NODE_SWEEP.format("kept"), True),
        ("javascript", 'const { kept } = require("./box");\n' + NODE_SWEEP.format("kept"), True),
        ("javascript", "const kept = new Map();\n" + NODE_SWEEP.format("kept"), False),
    ],
)
def test_a_watch_sees_a_sweep_in_another_file(tmp_path, language, janitor, may_evict):
    others = [str(write(tmp_path / "janitor", janitor))]
    found = shown_by(tmp_path, language, ADD[language], is_clock_fixed=True, other_files=others)
    assert found == (Trigger.CLOCK if may_evict else None)


@pytest.mark.parametrize(
    ("files", "janitor", "expected"),
    [
        (["jobs.py", "threading.py"], SWEEP.format("box.kept"), Trigger.THREAD),
        (["app.py"], SWEEP.format("box.kept"), None),
        (["threading.py"], "def flush(): box.kept.clear()", Trigger.THREAD),
        (["jobs.py", "threading.py"], "def flush(): box.kept.clear()", None),
    ],
)
def test_a_waiting_thread_may_yet_call_a_sweep(tmp_path, files, janitor, expected):
    others = [str(write(tmp_path / "janitor", janitor))]
    threads = [tuple(Frame(each, 1, "run", origin="runtime") for each in files)]
    assert shown_by(tmp_path, "python", ADD["python"], threads, other_files=others) == expected
