import logging
from itertools import count

jobs = count()


def step():
    logging.getLogger(f"job-{next(jobs)}").debug("done")  # stores


def innocent():
    logging.getLogger("job").debug("%s done", next(jobs))
