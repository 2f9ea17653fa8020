class Bus:
    def __init__(self):
        self._listeners = {"abort": []}

    def on(self, event, callback):
        self._listeners[event].append(callback)  # stores


bus = Bus()


class Cart:
    def __init__(self):
        self.buffer = bytearray(200)
        bus.on("abort", lambda: self.close())  # calls

    def close(self):
        bus._listeners["abort"].pop()


def step():
    Cart()


def innocent():
    Cart().close()
