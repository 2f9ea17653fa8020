import queue
import threading

jobs = queue.Queue()


def worker():
    seen = []
    while True:
        job, keep = jobs.get()
        if keep:
            seen.append(job)  # stores
        jobs.task_done()


def setup():
    threading.Thread(target=worker, daemon=True).start()


def step(_, keep=True):
    jobs.put((bytes(100), keep))
    jobs.join()


def innocent(_):
    step(_, keep=False)
