failures = []


class Order:
    pass


def attempt(record):
    order = Order()
    try:
        order.pay()
    except AttributeError as error:
        record(error)


def step():
    attempt(lambda error: failures.append(error))  # stores


def innocent():
    attempt(str)
