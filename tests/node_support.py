"""The releases of Node.js that the tests run on."""

import os
from pathlib import Path

import pytest

from leakbook.environments.node_env import with_packages
from support import REPOSITORY, conda, long, need


@pytest.fixture(scope="session", params=["on PATH", "20", long("24")])
def node(request):
    return need("node") if request.param == "on PATH" else str(conda(f"nodejs={request.param}") / "node")


def path_with(*folders):
    return {**os.environ, "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]])}


LATEST = ("vitest@5.1.2", "jest@30.5.2", "ts-jest@29.4.16", "@types/jest@30", "@types/node@26")
"""ts-jest and ts-node need a TypeScript that has a compiler to call, which 7 has not."""
COMPILERS = ("typescript@6.0.3", "tsx@4.23.18", "ts-node@10.9.2", "esbuild@0.28.2")
OLDER = {
    "vitest 2": ("vitest@2.1.9",),
    "vitest 4": ("vitest@4.1.5",),
    "jest 29": ("jest@29.7.0", "ts-jest@29.4.16", "typescript@5.9.3", "@types/jest@29", "@types/node@20"),
}


def packages(requirements=(*LATEST, *COMPILERS)):
    """A node_modules folder that all tests share. None may write into it."""
    need("npm")
    return with_packages(Path(need("node")), requirements, REPOSITORY, scripts=False)
