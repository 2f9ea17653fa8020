"""Paths, encodings, names and case files as people really have them."""

import pytest

from leakbook.case.settings import load_case
from leakbook.errors import CaseError
from leakbook.model.units import parse_size
from support import check, write

LEAK = "kept = []\n\ndef step():\n    kept.append(bytearray(500))  # café\n"
AWKWARD = 'it\'s a "café" {0} $HOME [x]'
CASE = 'title = "Café"\ncommand = "true"\n\n[variants.bad]\nwith = ["six"]\n'


def storing_line(*arguments, **options):
    site = check(*arguments, "--steps", 200, **options)["findings"][0]["stored_at"]
    return site["file"], site["line"], site["source"]


def test_an_awkward_path_with_a_bom_and_crlf(tmp_path):
    scenario = write(tmp_path / AWKWARD / "my scénario {1}.py", "")
    scenario.write_bytes(LEAK.replace("\n", "\r\n").encode("utf-8-sig"))
    assert storing_line(scenario) == (scenario.name, 4, "kept.append(bytearray(500))  # café")


@pytest.mark.parametrize(
    "workload",
    ['pytest = "test_it.py::test_it"', '[server]\ncommand = "python -m http.server -b 127.0.0.1 {port}"'],
)
def test_other_workloads_in_an_awkward_path(tmp_path, workload):
    write(tmp_path / AWKWARD / "test_it.py", "def test_it(): pass")
    assert check(write(tmp_path / AWKWARD / "case.toml", workload), "--steps", 200)["verdict"] == "no-leak"


@pytest.mark.parametrize("name", ["json", "random"])
def test_a_scenario_named_like_a_standard_module_can_import_that_module(tmp_path, name):
    scenario = write(tmp_path / f"{name}.py", f"{LEAK}import json, random\njson.dumps(random.random())")
    assert storing_line(scenario)[:2] == (scenario.name, 4)


def test_neighbours_are_imported_even_with_the_names_of_our_own_packages(tmp_path):
    names = ["leakbook", "numpy", "psutil", "rich", "jinja2", "agent", "steps"]
    for name in names:
        write(tmp_path / f"{name}.py", "THEIRS = True")
    write(tmp_path / "shop.py", LEAK)
    imports = [f"from {name} import THEIRS" for name in names]
    scenario = write(tmp_path / "scenario.py", "\n".join([*imports, "from shop import step"]))
    assert storing_line(scenario)[:2] == ("shop.py", 4)


def test_a_scenario_inside_a_package_imports_relatively(tmp_path):
    write(tmp_path / "shop" / "__init__.py", "")
    write(tmp_path / "shop" / "cart.py", LEAK)
    write(tmp_path / "shop" / "trial.py", "from .cart import step as buy")
    assert storing_line("shop/trial.py:buy", cwd=tmp_path)[:2] == ("shop/cart.py", 4)


@pytest.mark.parametrize(
    ("text", "count"), [("500mb", 5e8), ("500 MB", 5e8), ("0.5 GiB", 2**29), ("2G", 2e9), ("64", 64)]
)
def test_sizes(text, count):
    assert parse_size(text) == count


@pytest.mark.parametrize("spelling", ["1234567", "1234e56", "0e12345", '"0012345"'])
def test_a_commit_that_looks_like_a_number_keeps_its_spelling(tmp_path, spelling):
    text = f'command = "true"\nbudget = 0.5\n[variants.bad]\nref = {spelling}\npython = 3.10'
    variant = load_case(write(tmp_path / "case.toml", text)).variant("bad")
    assert (variant.ref, variant.python) == (spelling.strip('"'), "3.10")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_case_file_from_windows_reads_the_same(tmp_path, encoding):
    file = write(tmp_path / "case.toml", CASE)
    expected = load_case(file)
    file.write_bytes(CASE.replace("\n", "\r\n").encode(encoding))
    assert load_case(file) == expected


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ('senario = "a.py"', "Did you mean scenario?"),
        ('command = "true"\n[variant.bad]', "Did you mean variants?"),
        ('command = "true"\n[variants.bad]\nwiht = ["six"]', "Did you mean with?"),
        ('[server]\ncommand = "true"\nheader = {}', "Did you mean headers?"),
        ('[server]\ncomand = "true"', "Did you mean command?"),
        ('[variants.bad]\nscenario = "a.py"', "above the first [table]"),
        ('command = "true"\npytest = "a.py"', "name one workload"),
        ("command = 'echo \"a'", "No closing quotation"),
    ],
)
def test_a_mistake_in_a_case_file_names_its_remedy(tmp_path, text, advice):
    with pytest.raises(CaseError) as raised:
        load_case(write(tmp_path / "case.toml", text))
    assert advice in str(raised.value)
