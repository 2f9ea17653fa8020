"""The user's uv, npm and git settings: which of them reach our calls, and what a failure prints."""

import json
import os
import sys
from pathlib import Path

import pytest

from histories import git
from indexes import PACKAGE, publish, registry
from leakbook import load
from leakbook.environments import python_env
from leakbook.environments.git import Repository
from leakbook.environments.variants import prepare
from leakbook.errors import SetupError
from leakbook.history.span import find_span
from support import conda, need, write

LOCAL_INDEX = '[[index]]\nname = "ours"\nurl = "index"\ndefault = true\n'
OWN_INSTALLS = f"""
required-version = "==0.1.0"
override-dependencies = ["{PACKAGE}==2.0"]
constraint-dependencies = ["{PACKAGE}<3"]
"""
OUTPUT_FILE = '[pip]\noutput-file = "requirements.txt"\ntarget = "vendor"\n'


@pytest.fixture(autouse=True)
def own_cache_and_settings(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.lower().startswith(("uv_", "npm_config_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("LEAKBOOK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm-cache"))


def prepared(scenario, *requirements):
    case = load(write(scenario, ""), requirements=requirements)
    return prepare(case.case, case.variant("current"))


def installed(environment):
    return [each.name for each in environment.executable.parent.parent.glob("lib/*/site-packages/*-info")]


def releases(scenario, package, good, bad):
    return [each.id for each in find_span(load(scenario), good, bad, package=package).revisions]


@pytest.mark.parametrize("file", ["project/uv.toml", "project/pyproject.toml", "config/uv/uv.toml"])
def test_of_uvs_settings_only_the_index_is_honoured(tmp_path, monkeypatch, file):
    config, scenario = tmp_path / file, tmp_path / "project/leaks/job.py"
    text = OWN_INSTALLS + OUTPUT_FILE + LOCAL_INDEX
    if config.name == "pyproject.toml":
        text = "[tool.uv]" + text.replace("[pip]", "[tool.uv.pip]").replace("[index]", "[tool.uv.index]")
    write(config, text)
    monkeypatch.setenv("UV_OVERRIDE", str(write(tmp_path / "overrides.txt", f"{PACKAGE}==1.0")))
    for version in ("1.0", "2.0", "3.0", "4.0"):
        publish(config.parent / "index", version)
    assert installed(prepared(scenario, f"{PACKAGE}==4.0")) == ["leakbook_test_shop-4.0.dist-info"]
    assert releases(scenario, PACKAGE, "1.0", "4.0") == ["2.0", "3.0", "4.0"]
    assert not [*tmp_path.rglob("requirements.txt"), *tmp_path.rglob("vendor")]


def test_the_projects_index_comes_before_the_users_and_has_its_own_environments(tmp_path):
    for place, text in (("config/uv", "user"), ("project", "project")):
        write(tmp_path / place / "uv.toml", LOCAL_INDEX)
        publish(tmp_path / place / "index", "1.0", text)
    for place, text in (("elsewhere", "user"), ("project", "project")):
        home = prepared(tmp_path / place / "job.py", f"{PACKAGE}==1.0").executable.parent.parent
        assert next(home.rglob("shop.py")).read_text() == text


def test_an_environment_with_another_version_than_was_asked_for_is_refused(tmp_path):
    write(tmp_path / "uv.toml", LOCAL_INDEX)
    publish(tmp_path / "index", "2.0")
    home = prepared(tmp_path / "job.py", f"{PACKAGE}>=2").executable.parent.parent
    with pytest.raises(SetupError, match=r"==4\.0 was asked for, but uv installed 2\.0"):
        python_env.require_versions(home, [f"{PACKAGE}==4.0"])


def test_a_python_is_found_by_its_version(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    write(tmp_path / "uv.toml", OWN_INSTALLS)
    found = python_env.find_python("{}.{}.{}".format(*sys.version_info), tmp_path)
    assert found.resolve() == Path(sys.executable).resolve()
    with pytest.raises(SetupError, match=r"There is no Python '3\.99'"):
        python_env.find_python("3.99", tmp_path)


def test_npm_uses_the_projects_registry_and_token_and_no_other_setting(tmp_path, monkeypatch):
    need("npm")
    name, versions = "@acme/shop", ["1.0.0", "1.1.0", "2.0.0"]
    with registry(name, versions) as (default, asked), registry(name, versions, "t0ps3cret") as (private, _):
        user_config = write(tmp_path / "npmrc", f"registry=http://{default}/\nupdate-notifier=false")
        monkeypatch.setenv("npm_config_userconfig", str(user_config))
        settings = f"@acme:registry = http://{private}/\n//{private}/:_authToken=t0ps3cret\ndry-run=true"
        write(tmp_path / "project/.npmrc", settings)
        write(tmp_path / "project/package.json", "{}")
        scenario = tmp_path / "project/leaks/job.mjs"
        packages = prepared(scenario, f"{name}@1.1.0").first_roots[0]
        assert releases(scenario, name, "1.0.0", "2.0.0") == ["1.1.0", "2.0.0"]
    assert json.loads((packages / name / "package.json").read_text())["version"] == "1.1.0"
    assert asked == []
    assert not any(b"t0ps3cret" in each.read_bytes() for each in packages.parent.iterdir() if each.is_file())


@pytest.mark.parametrize(
    ("scenario", "requirement"),
    [
        ("job.py", "shop @ {}/shop-1.0-py3-none-any.whl?token=t0ps3cret"),
        ("job.mjs", "{}/shop.tgz?t=t0ps3cret"),
    ],
)
def test_a_failed_install_prints_no_credentials(tmp_path, scenario, requirement):
    if scenario == "job.mjs":
        need("npm")
    with registry() as (host, asked), pytest.raises(SetupError, match="Could not install") as raised:
        prepared(tmp_path / scenario, requirement.format(f"http://ci:hunter22@{host}"))
    message = str(raised.value)
    assert asked and f"http://***@{host}/shop" in message
    assert "hunter22" not in message and "t0ps3cret" not in message


def test_a_failed_build_prints_no_credentials(tmp_path):
    build = "build = ['sh', '-c', 'echo refused $DEPLOY_TOKEN; false']\nenv = { DEPLOY_TOKEN = 't0ps3cret' }"
    case = load(write(tmp_path / "project/case.toml", f'command = "true"\n[variants.bad]\n{build}')).case
    with pytest.raises(SetupError, match=r"refused \*\*\*$"):
        prepare(case, case.variant("bad"))


def test_an_old_commit_gets_its_lfs_files_from_the_remote_or_keeps_the_pointers(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{conda('git-lfs')}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    origin, clone = tmp_path / "origin", tmp_path / "clone"
    write(origin / ".gitattributes", "*.bin filter=lfs -text\n")
    git(origin, "init")
    git(origin, "lfs", "install")
    for content in ("old", "new"):
        write(origin / "model.bin", content)
        git(origin, "add", "--all")
        git(origin, "commit", "--message", content)
    git(tmp_path, "clone", origin.as_uri(), clone)
    before, repository = sorted(clone.rglob("*")), Repository(clone)

    def model_at(ref, name):
        return (repository.borrowed(tmp_path / name, repository.commit(ref)).root / "model.bin").read_text()

    assert model_at("HEAD~1", "online") == "old"
    origin.rename(tmp_path / "gone")
    assert model_at("HEAD", "offline") == "new"
    assert model_at("HEAD~1", "offline-old").startswith("version https://git-lfs")
    assert sorted(clone.rglob("*")) == before
