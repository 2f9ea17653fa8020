"""What a watch costs a busy process with a heap of 1 GB, beside `memray attach`, which needs gdb."""

import json
import subprocess
import sys
import time
from pathlib import Path

BIN = Path(sys.executable).parent
SERVICE = Path(__file__).with_name("scenarios") / "busy_service.py"
RECORDS = 1_900_000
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


def watch_rows(scratch):
    def watch():
        command = [BIN / "leakbook", "watch", str(service.pid), "--max-seconds", str(UNSETTLED)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as run:
            time.sleep(WATCH_SECONDS)
            run.terminate()
            assert "audit.append" in run.stdout.read()

    def attach(*options):
        command = [BIN / "memray", "attach", "-f", "-o", scratch / "memray.bin", *options, str(service.pid)]
        subprocess.run(command, check=True, capture_output=True)

    def peer(*options):
        _, pause, _ = fared(service, lambda: attach(*options))
        rate, _, peak = fared(service, lambda: time.sleep(PEER_SECONDS))
        subprocess.run([BIN / "memray", "detach", str(service.pid)], check=True, capture_output=True)
        return rate, pause, peak

    def alone():
        return fared(service, lambda: time.sleep(ALONE_SECONDS))

    sides = {
        "`watch`, five minutes": lambda: fared(service, watch),
        "`memray attach`": peer,
        "`memray attach --trace-python-allocators`": lambda: peer("--trace-python-allocators"),
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    print("\n| in a busy process | throughput | longest pause | peak RSS |\n|---|---|---|---|")
    with subprocess.Popen([sys.executable, SERVICE, str(RECORDS)], **pipes) as service:
        try:
            before = alone()
            print(f"| alone | 1 | {before[1] * 1000:.0f} ms | {before[2] / 1e9:.2f} GB |")
            for title, side in sides.items():
                (rate, pause, peak), after = side(), alone()
                share = 2 * rate / (before[0] + after[0])
                print(
                    f"| {title} | {share:.2f} | {pause * 1000:,.0f} ms | {peak / before[2]:.2f} |", flush=True
                )
                before = after
        finally:
            service.kill()
