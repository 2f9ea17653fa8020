from contextlib import suppress

CLOSED = OSError("closed")


def send(error):
    raise error  # stores


def step():
    with suppress(OSError):
        send(CLOSED)


def innocent():
    with suppress(OSError):
        send(OSError("closed"))
