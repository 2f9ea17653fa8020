def counter():
    history = []

    def record(value, keep):
        history.append(value)  # stores
        del history[keep:]

    return record


record = counter()


def step():
    record(object(), keep=10**9)


def innocent():
    record(object(), keep=100)
