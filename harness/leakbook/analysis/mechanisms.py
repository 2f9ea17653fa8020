"""The ways that memory leaks, each with its usual remedy."""

from dataclasses import replace

from leakbook.model.results import Finding

REMEDIES = {
    "listener": "remove the listener when its owner is done, or hold it weakly",
    "cache": "give the cache a size limit, or key it on something that repeats",
    "registry": "remove each entry when its work ends, or bound the collection",
    "logger": "use one logger with a fixed name, and pass what varies in the message",
    "class": "define the class once, not on each call, or hold such classes weakly",
    "weak dictionary": "keep the value from referring to its key, or make that reference weak",
    "buffer": "drop the part that has been consumed, or start a new buffer",
    "WebAssembly memory": "free each object that the module makes, as with its `free()` or `delete()`",
    "chain": "cut the link to the previous item once it is no longer needed",
    "traceback": "raise a new exception each time, or clear this one with `with_traceback(None)`",
    "context variable": "make the variable once; reset it with its token, or set a value free of the old",
    "task": "cancel the task and await it when its owner ends",
    "timer": "keep the timer's handle, and cancel it when its owner ends",
    "thread": "signal the thread to stop and join it, or use one shared pool",
    "descriptor": "close it on every path, with a `with` block or `finally`",
    "handle": "close each socket, watcher, worker or child when its work ends; read or cancel each body",
    "promise": "do not race or chain on a promise that never settles; use a listener that can be removed",
    "lost reference": "native code took a reference and never released it: upgrade or report that extension",
    "hidden cycle": "break the cycle when done, or make one link weak: the collector cannot see through it",
    "collector off": "turn the collector back on, collect now and then, or break the cycle when done",
    "native registry": "unregister each one when done, or register once",
    "unexplained": "no holder was found: run this code as a case, where `check` reads the whole heap",
    "native memory": "free the memory in the native code that allocates it, or upgrade that library",
}
CACHED_METHOD_REMEDY = (
    "a cache on a method keeps each `self`: use `cached_property`, or cache a plain function"
)
KEPT_EXCEPTION_REMEDY = (
    "an exception keeps its frames and their variables: keep only its text, and only a few"
)


def with_mechanism(finding: Finding, mechanism: str) -> Finding:
    return replace(finding, mechanism=mechanism, remedy=REMEDIES[mechanism])
