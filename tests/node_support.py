"""The releases of Node.js that the tests run on."""

import os

import pytest

from support import conda, long, need


@pytest.fixture(scope="session", params=["on PATH", "20", long("24")])
def node(request):
    return need("node") if request.param == "on PATH" else str(conda(f"nodejs={request.param}") / "node")


def path_with(*folders):
    return {**os.environ, "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]])}
