class Stream:
    def __init__(self):
        self.received = bytearray()

    def feed(self, data):
        self.received += data  # stores


stream = Stream()


def step():
    stream.feed(bytes(300))


def innocent():
    step()
    del stream.received[:-3000]
