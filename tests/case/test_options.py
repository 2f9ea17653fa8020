"""The options of `leakbook.load`, and the commands that repeat them."""

import pytest

import leakbook
from leakbook.case.subject import package_name
from leakbook.cli import options
from leakbook.sampling.runner import check_command
from support import write

URL = "shop @ http://ci:hunter2@127.0.0.1:9/shop.whl?token=swordfish"


@pytest.fixture
def case(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "leaks/scenario.py", "def step(): pass")
    write(
        tmp_path / "leaks/case.toml", 'scenario = "scenario.py"\n[variants.bad]\nwith = ["Six==1.0", "idna"]'
    )
    return "leaks"


def test_options_are_read_as_the_command_reads_them(case):
    loaded = leakbook.load(case, max_memory="500MB", requirements="six")
    assert loaded.variant("bad").requirements == ("idna", "six")
    assert loaded.command("check") == "leakbook check leaks --max-memory 500000000 --with six"


@pytest.mark.parametrize(
    ("mistake", "sentence"),
    [
        ({"step": 5}, "There is no option step here. Did you mean steps?"),
        ({"steps": "many"}, "steps must be a number above 0, not 'many'."),
        ({"max_memory": 500}, "500 is too small to run anything in. Give a unit, as in 500MB."),
        ({"requirements": 6}, "requirements must be text, or a list of texts."),
    ],
)
def test_a_mistake_is_one_sentence(case, mistake, sentence):
    with pytest.raises(leakbook.LeakbookError) as raised:
        leakbook.load(case, **mistake)
    assert str(raised.value) == sentence


def test_no_command_holds_credentials(case):
    loaded = leakbook.load(case, requirements=URL)
    shown = "--with 'shop @ http://***@127.0.0.1:9/shop.whl?***'"
    assert loaded.command("report") == f"leakbook report leaks {shown}"
    recorded = check_command(loaded.case, "bad", loaded.variant("bad"), loaded.plan)
    assert recorded == f"leakbook check leaks --variant bad {shown}"
    assert "hunter2" not in repr(loaded)


def test_a_folder_is_not_shown_as_a_package_of_the_index(case):
    assert leakbook.load(case, requirements="./leaks").command("check").endswith("--with ./leaks")


@pytest.mark.parametrize(
    ("requirement", "name"),
    [
        ("Ruamel.Yaml[x]>=1", "ruamel-yaml"),
        (URL, "shop"),
        ("xstate@^5.1", "xstate"),
        ("@a/b@1", "@a/b"),
        ("./x", "./x"),
    ],
)
def test_package_name(requirement, name):
    assert package_name(requirement) == name


def test_progress_in_a_log_is_whole_lines(monkeypatch, capsys):
    monkeypatch.setattr(options, "LOG_SECONDS", 0)
    with options.progress_line() as progress:
        progress("starting", 0)
        progress("measuring", 1500)
    lines = capsys.readouterr().err.split("\n")
    assert [line.partition(", ")[0] for line in lines] == ["starting", "measuring: 1,500 steps", ""]
