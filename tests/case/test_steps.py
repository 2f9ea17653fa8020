"""What a page says that one step is, and what it may quote."""

import sys

import pytest

from leakbook.case.redaction import redacted_source
from leakbook.case.settings import load_case
from leakbook.case.steps import step_of
from support import write


@pytest.mark.parametrize(
    ("name", "source", "description"),
    [
        (
            "s.py",
            '"""File."""\nraise SystemExit\nasync def step():\n  """Pay\n  once.\n\n  More."""',
            "Pay once.",
        ),
        ("s.py", '"""File."""\ndef step(): pass', "File."),
        ("s.py", "def step(: pass", ""),
        (
            "s.mjs",
            "// File.\nlet a;\n/**\n * Pay once.\n * @param a\n */\nexport async function step() {}",
            "Pay once.",
        ),
        ("s.cjs", "#!/usr/bin/env node\n// Pay\n// once.\nlet a;\nexports.step = () => {};", "Pay once."),
        ("s.ts", "/* eslint-disable */\nexport const step = () => {};", ""),
    ],
)
def test_a_scenario_is_described_without_running_it(tmp_path, name, source, description):
    assert step_of(load_case(write(tmp_path / name, source))).description == description


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ('[server]\ncommand = "a"\nmethod = "post"\nurl = "/pay?id=7&hunter2"', "POST /pay?id=***&***"),
        (
            '[server]\ncommand = "a"\nload = "k6 -e N={steps} -e DB=hunter2 -H x:y"',
            "k6 -e 'N={steps}' -e 'DB=***' -H '***'",
        ),
        (
            f'command = "{sys.executable} job.py --token abc --api-key=abc /orders"',
            "python job.py --token '***' '--api-key=***' /orders",
        ),
        ('pytest = "case.toml::test_pay[a]"', "case.toml::test_pay[a]"),
    ],
)
def test_other_workloads_are_named_without_their_values(tmp_path, monkeypatch, settings, name):
    monkeypatch.chdir(write(tmp_path / "case.toml", settings).parent)
    assert step_of(load_case(".")).name == name.replace("python", sys.executable.rpartition("/")[2])


def test_quoted_source_loses_its_secrets_and_keeps_its_meaning(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2")
    secret = [
        'STRIPE_KEY: str = "abc"',
        "connect(password='abc')",
        '{"Authorization": "Bearer abc"}',
        'os.getenv("SECRET", "abc")',
        'url = "https://me:abc@host/"',
        "# was hunter2",
    ]
    assert [line for line in map(redacted_source, secret) if "abc" in line or "hunter2" in line] == []
    plain = 'cache_key = f"{user}"\nif token == "(":\n    tokens.pop()\nauthor = "Ada"'
    assert redacted_source(plain) == plain
