import random
import threading
import time

readings = []


def churn():
    while True:
        scratch = [bytes(1000) for _ in range(random.randrange(500))]
        time.sleep(0.002)
        del scratch


def setup():
    threading.Thread(target=churn, daemon=True).start()


def innocent(_):
    return random.random()


def step(_):
    readings.append(innocent(_))  # stores
