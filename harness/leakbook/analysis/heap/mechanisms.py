"""The ways that memory leaks, each with its usual remedy."""

from __future__ import annotations

import re

REMEDIES = {
    "listener": "remove the listener when its owner is done, or hold it weakly",
    "cache": "give the cache a size limit, or key it on something that repeats",
    "registry": "remove each entry when its work ends, or bound the collection",
    "logger": "use one logger with a fixed name, and pass what varies in the message",
    "class": "define the class once, not on each call, or hold such classes weakly",
    "weak dictionary": "keep the value from referring to its key, or make that reference weak",
    "buffer": "drop the part that has been consumed, or start a new buffer",
    "chain": "cut the link to the previous item once it is no longer needed",
    "traceback": "raise a new exception each time, and drop a caught one or clear its traceback",
    "context variable": "make the variable once; reset it with its token, or set a value free of the old",
    "task": "cancel the task and await it when its owner ends",
    "timer": "keep the timer's handle, and cancel it when its owner ends",
    "thread": "signal the thread to stop and join it, or use one shared pool",
    "descriptor": "close it on every path, with a `with` block or `finally`",
    "handle": "close the socket, watcher, worker or child process when its work ends",
    "promise": "do not race or chain on a promise that never settles; use a listener that can be removed",
    "lost reference": "native code took a reference and never released it: upgrade or report that extension",
    "hidden cycle": "break the cycle when done, or make one link weak: the collector cannot see through it",
    "collector off": "turn the collector back on, collect now and then, or break the cycle when done",
    "native registry": "unregister each one when done, or register once",
    "native memory": "free the memory in the native code that allocates it, or upgrade that library",
}

NAMES = {
    "cache": re.compile(r"cache|memo(?!ry)", re.IGNORECASE),
    "listener": re.compile(
        r"listener|handler|callback|subscri|observer|hook|receiver|watcher|_?events\b", re.IGNORECASE
    ),
}


def by_name(holder: str) -> str | None:
    return next((mechanism for mechanism, pattern in NAMES.items() if pattern.search(holder)), None)
