"""Shopping carts that reprice themselves when the catalogue changes."""


class Catalogue:
    def __init__(self):
        self.prices = {"tea": 3}
        self.listeners = []

    def set_price(self, item, price):
        self.prices[item] = price
        for listener in self.listeners:
            listener()


class Cart:
    def __init__(self, catalogue):
        self.catalogue, self.items, self.total = catalogue, [], 0
        catalogue.listeners.append(self.reprice)

    def add(self, item):
        self.items.append(item)
        self.reprice()

    def reprice(self):
        self.total = sum(self.catalogue.prices[item] for item in self.items)

    def close(self):
        self.items.clear()


catalogue = Catalogue()
