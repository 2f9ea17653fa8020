"""A JSON loop on a heap of so many records, with a slow leak. Each line of input asks how it has fared."""

import json
import resource
import sys
import threading
import time


class Order:
    def __init__(self, number):
        self.number, self.lines, self.note = number, [number, number + 1], {"text": f"order {number}"}


orders = {number: Order(number) for number in range(int(sys.argv[1]))}
audit = []
DOCUMENT = json.dumps([{"id": number, "name": f"item {number}"} for number in range(50)])
requests, longest = 0, 0.0


def price(item):
    return item["id"] * 2


def handle():
    total = sum(price(each) for each in json.loads(DOCUMENT))
    if requests % 1000 == 0:
        audit.append(Order(total))


def report():
    global longest
    for _ in sys.stdin:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        print(json.dumps([time.monotonic(), requests, longest, peak]), flush=True)
        longest = 0.0


threading.Thread(target=report, daemon=True).start()
last = time.monotonic()
while True:
    handle()
    requests += 1
    longest, last = max(longest, (now := time.monotonic()) - last), now
