class Plugin:
    known = []  # noqa: RUF012

    def __init_subclass__(cls, register=True):
        if register:
            Plugin.known.append(cls)  # stores


def step():
    class Reader(Plugin):
        pass


def innocent():
    class Reader(Plugin, register=False):
        pass
