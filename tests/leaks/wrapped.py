class App:
    handler = print


app = App()


def wrap(inner):
    return lambda: inner()


def step():
    app.handler = wrap(app.handler)  # stores


def innocent():
    app.handler = wrap(print)
