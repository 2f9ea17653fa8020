"""Strip a hop-by-hop header, if there is one, from a set of request headers."""

from multidict import CIMultiDict


def step():
    headers = CIMultiDict([("Host", "app.test"), ("Accept", "*/*")])
    headers.pop("Connection", None)
    assert len(headers) == 2
