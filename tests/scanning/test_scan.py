"""`leakbook scan` on a small project, whose interpreter has pytest and nothing of leakbook's."""

import json
import os
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import leakbook as api
from leakbook.environments.python_env import with_packages
from reports import text_of
from support import leakbook, write

SHOP = """
    import collections, ctypes, functools, os
    import courier

    orders, recent, pending = [], collections.deque(maxlen=5000), []
    libc = ctypes.CDLL(None)
    libc.strdup.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]

    class Order:
        def __init__(self):
            self.lines = bytearray(300)

    def place():
        orders.append(Order())

    def browse():
        recent.append(Order())

    def batch():
        pending.append(Order())
        if len(pending) == 30:
            pending.clear()

    def ship():
        courier.send(Order())

    def render(free):
        block = libc.strdup(b"x" * 2000)
        free and libc.free(block)

    def notify(mailer):
        mailer.send("hello")
"""
COURIER = """
    sent = []

    def send(parcel):
        sent.append(parcel)
"""
TESTS = """
    from unittest import mock
    import pytest
    import shop

    mailer, seen = mock.Mock(), []

    @pytest.mark.parametrize("note", ["plain", "<b>&"])
    def test_place(note): shop.place()
    def test_browse(): shop.browse()
    def test_batch(): shop.batch()
    def test_ship(): shop.ship()
    def test_render(): shop.render(free=False)
    def test_render_and_free(): shop.render(free=True)
    def test_notify(): shop.notify(mailer)
    def test_remember(): seen.append(shop.Order())
    def test_output(tmp_path, caplog): print(shop.Order()); (tmp_path / "a").touch()
"""
OTHERS = """
    import shop

    def test_place_again(request):
        assert request.config.getoption("flavour") == "mint"
        shop.place()
"""
AWKWARD = """
    import os, time
    import pytest

    ran = []

    def test_fine(): pass
    def test_fails(): assert False
    def test_once():
        assert not ran
        ran.append(1)
    def test_crashes(): os._exit(3)
    def test_hangs(): time.sleep(999)
    @pytest.mark.skip
    def test_skipped(): pass
    @pytest.mark.may_leak
    def test_excused(): ran.append(bytearray(900))
    def test_after_them_all(): pass
"""


def line_of(source, text):
    return next(n for n, line in enumerate(source.lstrip("\n").splitlines(), 1) if text in line)


def scan(*arguments, **options):
    done = leakbook("scan", "--json", *arguments, **options)
    assert done.returncode != 2, done.stderr
    result = json.loads(done.stdout)
    assert done.returncode == {"no-leak": 0, "leak": 1, "inconclusive": 3}[result["verdict"]]
    return result


def files_in(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    top = tmp_path_factory.mktemp("scan")
    root, out = top / "shop", top / "out"
    write(top / "site-packages/courier.py", COURIER)
    write(root / "pyproject.toml", '[tool.pytest.ini_options]\npythonpath = ["src", "../site-packages"]')
    write(root / "conftest.py", 'def pytest_addoption(parser): parser.addoption("--flavour")')
    for name, text in {
        "src/shop.py": SHOP,
        "tests/test_shop.py": TESTS,
        "tests/test_more.py": OTHERS,
    }.items():
        write(root / name, text)
    python, before = with_packages(Path(sys.executable), ["pytest"], root), files_in(root)
    options = ("--python", python, "--steps", 300, "--out", out, "--save-baseline", top / "known.json")
    result = scan(*options, "--", "--flavour", "mint", cwd=root)
    assert files_in(root) == before
    return SimpleNamespace(root=root, out=out, python=python, result=result, baseline=top / "known.json")


shares_the_shop = pytest.mark.xdist_group("scan")


@shares_the_shop
def test_each_cause_is_one_finding_in_the_order_of_its_owner(shop):
    found = [(each["owner"], each["holder"], each["fails"]) for each in shop.result["findings"]]
    assert found[:4] == [
        ("project", None, True),
        ("project", "shop.orders", True),
        ("dependency", "courier.sent", True),
        ("tests", "test_shop.seen", False),
    ]
    ((owner, holder, fails),) = found[4:]
    assert (owner, fails) == ("test framework", False) and holder.startswith("test_shop.mailer")
    assert shop.result["verdict"] == "leak" and not shop.result["suspects"]
    assert "shop.recent" in [each["holder"] for each in shop.result["bounded"]]


@shares_the_shop
def test_a_finding_has_its_line_its_proof_and_its_triggers(shop):
    native, orders = shop.result["findings"][:2]
    assert (orders["stored_at"]["line"], orders["evidence"]) == (line_of(SHOP, "orders.append"), "proved")
    assert orders["triggers"] == [
        "tests/test_more.py::test_place_again",
        "tests/test_shop.py::test_place[<b>&]",
        "tests/test_shop.py::test_place[plain]",
    ]
    assert native["triggers"] == ["tests/test_shop.py::test_render"]
    assert native["location"] == ["src/shop.py", line_of(SHOP, "libc.strdup(")]
    assert len(shop.result["coverage"]["looped"]) == 3


@shares_the_shop
def test_its_command_reproduces_it_with_the_runners_options(shop):
    words = shlex.split(shop.result["findings"][1]["command"])
    assert words[:2] == ["leakbook", "check"] and words[-3:] == ["--", "--flavour", "mint"]
    words[2], words[words.index("--python") + 1] = "tests/test_more.py::test_place_again", shop.python
    done = leakbook(*words[1:], cwd=shop.root)
    assert done.returncode == 1 and "shop.orders" in done.stdout


@shares_the_shop
def test_the_page_and_the_sarif(shop):
    page = text_of(shop.out / "index.html")
    assert "3 leaks in 11 of 11 tests" in page and "test_place[<b>&]" in page
    assert not [name for name, text in files_in(shop.out).items() if bytes(shop.root) in text]
    (run,) = json.loads((shop.out / "scan.sarif").read_text())["runs"]
    assert [each["level"] for each in run["results"]] == ["error"] * 3 + ["note"] * 2
    assert run["results"][1]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/shop.py"},
        "region": {"startLine": line_of(SHOP, "orders.append")},
    }
    assert json.loads(json.dumps(api.open_scan(shop.out).scan.to_dict())) == shop.result


@shares_the_shop
def test_a_baseline_and_accept_leave_only_what_is_new(shop, tmp_path):
    for name, text in files_in(shop.root.parent).items():
        write(tmp_path / name.relative_to(shop.root.parent), "").write_bytes(text)
    root = tmp_path / "shop"
    write(
        root / "src/shop.py",
        "    # moved down\n" + SHOP + "\n    audit = []\n    def log(): audit.append(Order())",
    )
    write(root / "tests/test_shop.py", TESTS + "\n    def test_log(): shop.log()")
    with (root / "pyproject.toml").open("a") as file:
        file.write('\n[tool.leakbook]\naccept = ["courier.sent"]')
    options = ("--python", shop.python, "--steps", 300, "--baseline", shop.baseline)
    result = scan(root, *options, "--", "-k", "test_log or plain or test_ship", cwd=tmp_path)
    assert {each["holder"]: each["fails"] for each in result["findings"]} == {
        "shop.orders": False,
        "shop.audit": True,
    }
    assert [each["holder"] for each in result["accepted"]] == ["courier.sent"]
    assert result["reason"].startswith("1 new leak") and result["command"].startswith("cd shop && ")


def test_awkward_tests_are_set_aside_and_the_scan_goes_on(tmp_path):
    write(tmp_path / "test_awkward.py", AWKWARD + "".join(f"\n    def test_{n}(): pass" for n in range(4)))
    write(tmp_path / "test_broken.py", "import no_such_module")
    result = scan("--jobs", 1, "--hang-seconds", 3, "--", "-x", cwd=tmp_path)
    coverage = result["coverage"]
    assert {why: [t.partition("::")[2] for t in tests] for why, tests in coverage["set_aside"].items()} == {
        "skipped": ["test_skipped"],
        "marked may_leak": ["test_excused"],
        "failed": ["test_fails"],
        "cannot run twice": ["test_once"],
        "hung": ["test_hangs"],
        "crashed": ["test_crashes"],
    }
    assert (result["verdict"], coverage["screened"], coverage["broken"]) == ("no-leak", 6, ["test_broken.py"])


RESOURCES = """
    import os, threading
    import pytest
    import pool

    @pytest.fixture(scope="module")
    def session(): return pool.Session()

    def test_open(): pool.connect()
    def test_open_and_close(): os.close(pool.connect())
    def test_history(session): session.query()
    def test_unseen(): pool.unseen()
    def test_chain(): pool.link()
    def test_in_a_thread():
        thread = threading.Thread(target=pool.scratch); thread.start(); thread.join()
"""
POOL = """
    import ctypes, os

    head, libc = None, ctypes.CDLL(None)

    def connect(): return os.open(os.devnull, os.O_RDONLY)
    def scratch(): libc.strdup(b"x" * 3000)
    def unseen(): libc.malloc(3000)

    class Link:
        def __init__(self, previous): self.previous = previous

    def link():
        global head
        head = Link(head)

    class Session:
        def __init__(self): self.history = []
        def query(self): self.history.append(bytearray(400))
"""


@pytest.mark.long
def test_growth_with_no_lasting_container(tmp_path):
    write(tmp_path / "test_pool.py", RESOURCES)
    write(tmp_path / "pool.py", POOL)
    found = {each["mechanism"]: each for each in scan("--steps", 300, cwd=tmp_path)["findings"]}
    assert {name: [t.partition("::")[2] for t in each["triggers"]] for name, each in found.items()} == {
        "descriptor": ["test_open"],
        "registry": ["test_history"],
        "unexplained": ["test_unseen"],
        "chain": ["test_chain"],
        "native memory": ["test_in_a_thread"],
    }
    assert {each["owner"] for each in found.values()} == {"project"}


NEIGHBOURS = """
    import unittest
    import app

    class TestUnit(unittest.TestCase):
        @classmethod
        def setUpClass(cls): cls.service = app.Service()
        def test_work(self): self.service.work()

    class TestXunit:
        @classmethod
        def setup_class(cls): cls.service = app.Service()
        def test_rest(self): self.service.rest()

    def test_own_logger(): app.logging.getLogger(app.uuid.uuid4().hex)
    def test_job(): app.run_job()
    def test_total(): app.Invoice().total()
"""
APP = """
    import functools, logging, uuid

    class Note: pass

    class Service:
        def __init__(self): self.done, self.rested = [], []
        def work(self): self.done.append(Note())
        def rest(self): self.rested.append(Note())

    def run_job(): logging.getLogger(uuid.uuid4().hex)

    class Invoice:
        @functools.cache
        def total(self): return 3
"""


@pytest.mark.long
def test_no_leak_hides_behind_its_neighbour(tmp_path):
    write(tmp_path / "app/pyproject.toml", '[tool.pytest.ini_options]\npythonpath = ["../libs"]')
    write(tmp_path / "app/test_app.py", NEIGHBOURS)
    write(tmp_path / "libs/app.py", APP)
    findings = scan("app", "--steps", 300, "--jobs", 1, cwd=tmp_path)["findings"]
    lines = ("self.done.append", "self.rested.append", "def run_job", "@functools.cache")
    assert sorted(each["location"] for each in findings if each["fails"]) == [
        ["libs/app.py", line_of(APP, text)] for text in lines
    ]
    assert [each["triggers"] for each in findings if not each["fails"]] == [["test_app.py::test_own_logger"]]


@pytest.mark.long
def test_tests_that_collide_are_screened_alone(tmp_path):
    source = """
        import os, time

        def test_takes_the_lock():
            os.mkdir(os.environ["LOCK"])
            time.sleep(0.3)
            os.rmdir(os.environ["LOCK"])
    """
    for name in "abcd":
        write(tmp_path / f"suite/test_{name}.py", source)
    result = scan("--jobs", 2, cwd=tmp_path / "suite", env={**os.environ, "LOCK": str(tmp_path / "lock")})
    assert (result["verdict"], result["coverage"]["screened"]) == ("no-leak", 4)


@pytest.mark.long
def test_growth_that_only_a_wide_fixture_feeds_is_a_suspect(tmp_path):
    write(tmp_path / "app.py", "apps = []\ndef create(): apps.append(bytearray(500))")
    fixture = "import app, pytest\n@pytest.fixture(scope='module', autouse=True)\ndef made(): app.create()"
    write(tmp_path / "conftest.py", fixture)
    for name in "abcd":
        write(tmp_path / f"test_{name}.py", "def test_it(): pass")
    result = scan("--jobs", 1, cwd=tmp_path)
    assert (result["verdict"], [each["holder"] for each in result["suspects"]]) == (
        "inconclusive",
        ["app.apps"],
    )


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({"test_a.py": "def test_a(): 1 / 0"}, ["scan", "--jobs", 1], "ZeroDivisionError"),
        ({"README": ""}, ["scan", "--jobs", 1], "no tests ran"),
        ({}, ["scan", "nowhere"], "There is no nowhere"),
        ({}, ["scan", "--baseline", "known.json"], "--save-baseline"),
        ({"pyproject.toml": "[tool.leakbook]\nacept = []"}, ["scan"], "takes only accept"),
        ({"tests/test_a.py": "def test_a(): pass"}, ["check", "tests"], "`leakbook scan tests`"),
        ({"test_a.py": "def test_a(): pass"}, ["check", "test_a.py"], "`leakbook scan test_a.py`"),
    ],
)
def test_what_cannot_be_scanned_says_why(tmp_path, files, arguments, message):
    for name, text in files.items():
        write(tmp_path / name, text)
    done = leakbook(*arguments, cwd=tmp_path)
    assert done.returncode == 2 and message in done.stderr


def test_a_scenario_may_have_the_name_of_a_test(tmp_path):
    scenario = write(tmp_path / "test_load.py", "def step(): pass")
    assert api.load(scenario).case.scenario == (scenario, "step")
