"""What the tests share: the real command, files to point it at, and optional programs."""

import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from leakbook.environments.cache import built

REPOSITORY = Path(__file__).parent.parent
CASES = REPOSITORY / "data" / "cases"
COMMAND = [sys.executable, "-m", "leakbook"]


def leakbook(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=900, **options
    )


def check(*arguments, **options):
    """The JSON result. If a fixed run was too noisy to judge, its advice is taken once, as a user would."""
    result = check_once(*arguments, **options)
    if result.get("basis") == "noise" and (advised := re.search(r"--steps (\d+)", result["try_next"])):
        return check_once(*arguments, "--steps", advised[1], **options)
    return result


def check_once(*arguments, **options):
    done = leakbook("check", *arguments, "--json", **options)
    assert done.returncode != 2, done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == {"no-leak": 0, "leak": 1, "inconclusive": 3}[result["verdict"]]
    return result


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def need(program):
    """Its path. Without it the test is skipped, except in CI."""
    path = shutil.which(program)
    if not path:
        (pytest.fail if os.environ.get("LEAKBOOK_TEST_ALL") else pytest.skip)(f"needs {program}")
    return path


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def conda(*specs):
    """The bin folder of a cached environment from conda-forge."""
    create = [need("micromamba"), "create", "--yes", "--quiet", "--channel", "conda-forge", *specs]

    def build(folder):
        subprocess.run([*create, "--prefix", folder / "env"], check=True, capture_output=True)

    return built("test-tools", specs, build) / "env" / "bin"
