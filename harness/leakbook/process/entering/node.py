"""Loads the recorder into a Node.js process through its inspector, and closes that again at once."""

import json
import os
import signal
import socket
import time
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

import psutil
import websocket

from leakbook.process.entering.checks import CannotEnter

DEFAULT_PORT = 9229
OPENING_SECONDS, ANSWER_SECONDS = 3.0, 10.0
ENTER = """(() => {{
  const entering = Symbol.for("leakbook.entering");
  if ({closes}) setImmediate(require("node:inspector").close);
  if (!(parseInt(process.versions.node) >= 20)) return "it runs a Node.js older than 20";
  process[entering] = true;
  try {{
    require({recorder})({folder});
  }} finally {{
    delete process[entering];
  }}
}})()"""


def listening(process: psutil.Process) -> set[tuple[str, int]]:
    lines = process.net_connections("tcp")
    return {
        (each.laddr.ip, each.laddr.port) for each in lines if each.status == psutil.CONN_LISTEN and each.laddr
    }


def inspector_ports(process: psutil.Process) -> set[int]:
    """Those that it may have opened itself. The program's own ports must get no request of ours."""
    words = [*process.cmdline(), *process.environ().get("NODE_OPTIONS", "").split()]
    given = [word.rpartition("=")[2].rpartition(":")[2] for word in words if word.startswith("--inspect")]
    return {int(each) if each.isdigit() else DEFAULT_PORT for each in given}


def open_inspector(process: psutil.Process) -> tuple[tuple[str, int], bool]:
    """Its address, and whether it was open already."""
    before, ports = listening(process), inspector_ports(process)
    if address := next((each for each in before if each[1] in ports), None):
        return address, True
    if not ports and any(
        each.laddr and each.laddr.port == DEFAULT_PORT and each.status == psutil.CONN_LISTEN
        for each in psutil.net_connections("tcp")
    ):
        raise CannotEnter(process.pid, f"cannot open its inspector, as port {DEFAULT_PORT} is in use")
    os.kill(process.pid, signal.SIGUSR1)
    deadline = time.monotonic() + OPENING_SECONDS
    while time.monotonic() < deadline:
        if opened := listening(process) - before:
            return opened.pop(), False
        time.sleep(0.01)
    raise CannotEnter(process.pid, "did not open its inspector on SIGUSR1: it may handle that signal itself")


def enter_node(process: psutil.Process, recorder: Path, folder: Path) -> None:
    (host, port), was_open = open_inspector(process)
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    expression = ENTER.format(
        closes=json.dumps(not was_open), recorder=json.dumps(str(recorder)), folder=json.dumps(str(folder))
    )
    request = {
        "id": 1,
        "method": "Runtime.evaluate",
        "params": {"expression": expression, "includeCommandLineAPI": True},
    }
    try:
        with closing(HTTPConnection(host, port, timeout=ANSWER_SECONDS)) as listing:
            listing.request("GET", "/json/list")
            url = json.load(listing.getresponse())[0]["webSocketDebuggerUrl"]
        line = socket.create_connection((host, port), ANSWER_SECONDS)  # its own, so that no proxy is asked
        session = websocket.create_connection(url, ANSWER_SECONDS, socket=line, suppress_origin=True)
        with closing(line):
            session.send(json.dumps(request))
            outcome = json.loads(session.recv())["result"]["result"]
    except (OSError, ValueError, LookupError, HTTPException, websocket.WebSocketException) as error:
        raise CannotEnter(process.pid, f"did not answer on its inspector, at port {port} ({error})") from None
    deadline = time.monotonic() + OPENING_SECONDS
    with suppress(psutil.Error):
        while (
            not was_open
            and any(each == port for _, each in listening(process))
            and time.monotonic() < deadline
        ):
            time.sleep(0.01)  # the next process will want the same port
    if failure := outcome.get("description") or outcome.get("value"):
        raise CannotEnter(process.pid, f"could not load the recorder: {failure.splitlines()[0]}")
