"""leakbook as a stranger installs it, and uses it outside the checkout."""

import json
import shutil
import socket
import subprocess
import sys
import time
from urllib.request import ProxyHandler, build_opener

import pytest
from uv import find_uv_bin

from histories import git
from support import CASES, REPOSITORY, long


def uv(*arguments):
    subprocess.run([find_uv_bin(), "--quiet", *arguments], check=True)


def from_a_wheel(folder):
    uv("build", REPOSITORY, "--out-dir", folder)  # it builds the wheel from the sdist
    return next(folder.glob("*.whl"))


def from_a_git_url(folder):
    """With the changes that are not yet committed."""
    for name in git(REPOSITORY, "ls-files", "--cached", "--others", "--exclude-standard").splitlines():
        if (REPOSITORY / name).exists():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, folder / name)
    for command in (["init"], ["add", "."], ["commit", "--message=All"]):
        git(folder, *command)
    return f"git+{folder.as_uri()}"


@pytest.fixture(scope="module", params=[from_a_wheel, long(from_a_git_url)])
def command(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("installed")
    uv("venv", "--python", sys.executable, home / "env")
    pinned = ["--constraints", REPOSITORY / "constraints.txt"]
    uv("pip", "install", "--python", home / "env", *pinned, request.param(home / "source"))
    return home / "env/bin/leakbook"


def run(command, folder, *arguments, status=0):
    done = subprocess.run([command, *arguments, "--json"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def test_init_check_and_report(command, tmp_path):
    run(command, tmp_path, "init", "case")
    assert run(command, tmp_path, "check", "case", "--steps", "300")["verdict"] == "no-leak"
    phases = run(command, tmp_path, "report", "case", "--steps", "200")["phases"]
    assert [each["state"] for each in phases[:2]] == ["no leak", "level"]
    assert all((tmp_path / "reports/case" / each["page"]).is_file() for each in phases)


@pytest.mark.long
def test_a_real_leak_in_an_environment_of_its_own(command, tmp_path):
    shutil.copytree(CASES / "aiohttp-not-found", tmp_path / "case")
    (fix,) = run(command, tmp_path, "report", "case", "--phase", "fix_design", "--steps", "300")["phases"]
    assert "web_app._build_middlewares" in fix["answer"]
    assert "inside aiohttp 3.10.10" in fix["answer"]


@pytest.mark.long
def test_lab_serves_editable_notebooks_on_the_installed_kernel(command, tmp_path):
    (tmp_path / "job.py").write_text("def step(): pass\n")
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    options = ["--no-browser", f"--port={port}", "--ip=127.0.0.1", "--IdentityProvider.token=test"]

    def get(path):
        return json.load(
            build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/api/{path}?token=test")
        )

    with subprocess.Popen([command, "lab", "job.py", *options], cwd=tmp_path) as lab:
        try:
            while True:
                try:
                    kernel = get("kernelspecs")["kernelspecs"]["python3"]["spec"]["argv"][0]
                    break
                except OSError:
                    assert lab.poll() is None
                    time.sleep(0.2)
            assert kernel.startswith(str(command.parent))
            assert get("contents/notebooks/explore.ipynb")["writable"]
        finally:
            lab.terminate()
    assert (tmp_path / "job.leakbook/notebooks/00_baseline.ipynb").is_file()
