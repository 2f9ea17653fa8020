from functools import cache, lru_cache


class Client:
    @cache  # stores  # noqa: B019
    def headers(self):
        return {"agent": "shop"}

    @lru_cache(maxsize=50_000)  # noqa: B019
    def bounded_headers(self):
        return {"agent": "shop"}


def step():
    Client().headers()


def innocent():
    Client().bounded_headers()
