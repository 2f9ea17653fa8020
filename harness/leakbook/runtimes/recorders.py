"""The recorder as one file with no dependencies, for each runtime."""

import hashlib
import json
from pathlib import Path

import leakbook.probe
from leakbook.version import __version__

PROBES = Path(leakbook.probe.__file__).parent
PYTHON_MODULES = (
    *("stacks", "linux", "allocators", "heap_meter"),
    *("heap.introspect", "heap.root_names", "holders.facts", "holders.mentions", "holders.survivors"),
    *("live.references", "live.routes", "live.census", "live.entries", "live.written", "live.holders"),
    *("live.readings", "live.bursts", "live.recorder", "live.session", "live.standby"),
)
"""Each imports only those before it."""
NODE_MODULES = ("inspector.cjs", "facts.cjs", "timers.cjs", "linux.cjs", "live/*.cjs")

PYTHON_FILE = '''"""The recorder of leakbook {version}.

It is for CPython 3.9 or newer on Linux, and needs only the standard library.
Import it first thing, or start the program through it: python leakbook_recorder.py COMMAND...
It sleeps until the process gets SIGURG, and then records into the folder LEAKBOOK_OUT.
"""

import sys

PACKAGE = {package!r}
SOURCES = {{
{sources}
}}


def load():
    if PACKAGE + ".live.standby" in sys.modules:
        return
    for name in ("", ".heap", ".holders", ".live", *("." + each for each in SOURCES)):
        module = type(sys)(PACKAGE + name)
        module.__file__, module.__path__ = "/<leakbook>/" + name[1:].replace(".", "/") + ".py", []
        parent, _, last = module.__name__.rpartition(".")
        module.__package__ = parent
        exec(compile(SOURCES.get(name[1:], ""), module.__file__, "exec", dont_inherit=True), vars(module))
        sys.modules[module.__name__] = module
        if parent:
            setattr(sys.modules[parent], last, module)


load()
del SOURCES
if "ENTER" in globals():
    sys.modules[PACKAGE].live.session.enter(globals()["ENTER"])
else:
    sys.modules[PACKAGE].live.standby.start(__name__, __file__)
'''
NODE_FILE = """// The recorder of leakbook {version}, for Node.js 20.6 or newer on Linux.
// Import it first thing, or start the program with: node --require ./leakbook_recorder.cjs
// It sleeps until the process gets SIGURG, and then records into the folder LEAKBOOK_OUT.
"use strict";
const {{ posix }} = require("node:path");

const sources = {{
{sources}
}};
const loaded = {{}};

function load(name) {{
  if (!loaded[name]) {{
    const beside = (other) => load(posix.join(posix.dirname(name), other));
    const requireFrom = (other) => (other.startsWith(".") ? beside(other) : require(other));
    sources[name]((loaded[name] = {{ exports: {{}} }}), requireFrom);
  }}
  return loaded[name].exports;
}}

delete require.cache[__filename]; // it is no part of the program
const mark = Symbol.for("leakbook.recorder");
const {{ enter, standBy }} = load("live/session.cjs");
if (process[Symbol.for("leakbook.entering")]) module.exports = (folder) => enter(folder, require.cache);
else if (!process[mark]) standBy((process[mark] = __filename), require.cache);
"""


def python_recorder() -> str:
    texts = {
        name: (PROBES / "python" / f"{name.replace('.', '/')}.py").read_text("utf-8")
        for name in PYTHON_MODULES
    }
    lines = (
        f"    {name!r}: (\n" + "".join(f"        {line!r}\n" for line in text.splitlines(True)) + "    ),"
        for name, text in texts.items()
    )
    # A process keeps the recorder that it has loaded, and a later release must not be taken for it.
    release = hashlib.sha256("".join(texts.values()).encode()).hexdigest()[:8]
    return PYTHON_FILE.format(
        version=__version__, package=f"_leakbook_recorder_{release}", sources="\n".join(lines)
    )


def node_recorder() -> str:
    folder = PROBES / "node"
    files = (file for pattern in NODE_MODULES for file in sorted(folder.glob(pattern)))
    texts = {json.dumps(str(file.relative_to(folder))): file.read_text("utf-8") for file in files}
    modules = (f"{name}: function (module, require) {{\n{text}}}," for name, text in texts.items())
    return NODE_FILE.format(version=__version__, sources="\n".join(modules))
