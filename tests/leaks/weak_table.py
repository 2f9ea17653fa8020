from weakref import WeakKeyDictionary

views = WeakKeyDictionary()


class Model:
    pass


class View:
    def __init__(self, model):
        self.model = model


def step():
    model = Model()
    views[model] = View(model)  # stores


def innocent():
    views[Model()] = View(None)
