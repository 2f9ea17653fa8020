"""What a watch costs a busy process with a heap of 1 GB, beside `memray attach`, which needs gdb."""

import json
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

BIN = Path(sys.executable).parent
SERVICE = Path(__file__).with_name("scenarios") / "busy_service.py"
SERVICES = {
    "Python": [sys.executable, SERVICE, "1900000"],
    "Node.js": ["node", "--max-old-space-size=4096", SERVICE.with_suffix(".cjs"), "4000000"],
}
"""Each with the records that make 1 GB."""
ALONE_SECONDS, WATCH_SECONDS, PEER_SECONDS = 20, 300, 15
UNSETTLED = 3600
"""As --max-seconds, it keeps the watch from ending once it has its answer."""


def fared(service, during):
    """Requests a second, the longest pause and the peak RSS."""

    def ask():
        print(file=service.stdin, flush=True)
        return json.loads(service.stdout.readline())

    began, first, _, _ = ask()
    during()
    ended, last, pause, peak = ask()
    return (last - first) / (ended - began), pause, peak


def alone(service):
    return fared(service, lambda: time.sleep(ALONE_SECONDS))


def watched(service):
    def watch():
        command = [BIN / "leakbook", "watch", str(service.pid), "--max-seconds", str(UNSETTLED)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as run:
            time.sleep(WATCH_SECONDS)
            run.terminate()
            assert "audit" in (answer := run.stdout.read()), answer

    return fared(service, watch)


def under_memray(service, capture, options=()):
    def memray(*arguments):
        subprocess.run([BIN / "memray", *arguments, str(service.pid)], check=True, capture_output=True)

    _, pause, _ = fared(service, lambda: memray("attach", "-f", "-o", capture, *options))
    rate, _, peak = fared(service, lambda: time.sleep(PEER_SECONDS))
    memray("detach")
    return rate, pause, peak


def service_rows(runtime, sides):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(SERVICES[runtime], **pipes) as service:
        try:
            before = alone(service)
            print(f"| {runtime} alone | 1 | {before[1] * 1000:.0f} ms | {before[2] / 1e9:.2f} GB |")
            for title, side in sides.items():
                (rate, pause, peak), after = side(service), alone(service)
                share = 2 * rate / (before[0] + after[0])
                print(
                    f"| {title} | {share:.2f} | {pause * 1000:,.0f} ms | {peak / before[2]:.2f} |", flush=True
                )
                before = after
        finally:
            service.kill()


def watch_rows(scratch):
    ours, peer = {"`watch`, five minutes": watched}, partial(under_memray, capture=scratch / "memray.bin")
    peers = {
        "`memray attach`": peer,
        "`memray attach --trace-python-allocators`": partial(peer, options=["--trace-python-allocators"]),
    }
    print("\n| in a busy process | throughput | longest pause | peak RSS |\n|---|---|---|---|")
    service_rows("Python", ours | peers)
    service_rows("Node.js", ours)
