class Version:
    def __init__(self, previous):
        self.previous = previous


class Document:
    current = None


document = Document()


def step():
    document.current = Version(document.current)  # stores


def innocent():
    document.current = Version(Version(None))
