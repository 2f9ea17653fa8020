class Link:
    def __init__(self):
        self.itself = self


first = last = Link()


def step():
    global last
    last.following = last = Link()  # stores


def innocent():
    global first
    first = None
    step()
