"""A report that is written again: by the commands that it prints, and after the code has changed."""

import json
import re
import shlex
import threading
from functools import partial
from html import unescape
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from histories import git
from indexes import PACKAGE, publish
from leakbook.render.blocks import Answer
from leakbook.render.pages import Entry, overall
from leakbook.workbook.notebooks import SHIPPED
from reports import SHOP, WHOLE_FIX, contents, report, shop_case, text_of, write_patch
from support import leakbook, write

STEPS = ("--steps", 100)


def printed_commands(out):
    pages = "".join(page.read_text() for page in out.glob("*.html") if page.stem != "flamegraph")
    text = unescape(pages) + (out / "pull-request.md").read_text()
    return sorted(set(re.findall(r"(?:<code>|^)(leakbook \w+ [^<`\n]+)", text, re.M)))


@pytest.mark.long
def test_printed_commands_run_and_stale_pages_lose_their_say(tmp_path):
    case, out = tmp_path / "leaks/checkout", tmp_path / "reports/checkout"
    shop_case(case, WHOLE_FIX, extra="[stress]\nconcurrency = 1\n")

    def run(*arguments):
        done = leakbook(*arguments, cwd=tmp_path)
        assert done.returncode in (0, 1), done.stderr
        return done.stdout

    assert "Reused" not in run(
        "report", "leaks/checkout", *STEPS, "--phase", "versions,0,1,2,3,4,5,6,7,commits"
    )
    assert "`fixed` does not leak" in (out / "pull-request.md").read_text()
    commands = printed_commands(out)
    assert len(commands) == 14 and {command.split()[1] for command in commands} == {
        "check",
        "monitor",
        "report",
    }
    # Each page's own command differs only in its phase, so they are run as one.
    own = [
        re.fullmatch(r"leakbook report leaks/checkout (--phase \w+) --steps 100", each) for each in commands
    ]
    for command in (each for each, is_own in zip(commands, own, strict=True) if not is_own):
        run(*shlex.split(command)[1:])
    printed = run("report", "leaks/checkout", *" ".join(each[1] for each in own if each).split(), *STEPS)
    assert printed.startswith("LEAKING  No measurement of bad has been clean yet.")
    assert re.search(r"Reused 4 saved runs, up to .* old. To measure again, give --fresh", printed)
    assert "Reused a saved run" in text_of(out / "00_baseline.html")

    write_patch(case, SHOP, SHOP + "    pass\n")
    pages = report(case, out, *STEPS, "--phase", "fix,pull_request")
    states = {name: page["state"] for name, page in pages.items()}
    assert [states[name] for name in ("baseline", "fix", "stress", "versions")] == [
        "leak",
        "not fixed",
        "out of date",
        "out of date",
    ]
    text = (out / "pull-request.md").read_text()
    assert "The fix does not work" in text and "does not leak" not in text
    assert text_of(out / "versions.html").startswith("out of date")
    assert report(case, out, *STEPS, "--phase", "baseline", "--fresh")["baseline"]["age_seconds"] is None


@pytest.mark.parametrize(
    ("tones", "leader"),
    [
        ({"baseline": "bad", "fix": "good", "stress": "good", "monitoring": "unsure"}, "fix"),
        ({"baseline": "bad", "fix": "good", "stress": "good", "monitoring": "bad"}, "monitoring"),
        ({"baseline": "bad", "fix": "good", "stress": "bad", "monitoring": "good"}, "stress"),
        ({"baseline": "bad", "fix": "unsure", "stress": "bad"}, "fix"),
        ({"baseline": "bad", "fix": "waiting", "stress": "bad"}, "baseline"),
        ({"baseline": "good", "fix": "bad"}, "fix"),
        ({"baseline": "good", "fix": "good", "stress": "bad"}, "stress"),
    ],
)
def test_the_worst_state_heads_the_index(tones, leader):
    assert overall({name: Entry(Answer(name, tone, ""), "") for name, tone in tones.items()}).state == leader


def test_a_regression_heads_the_index_with_a_command_that_finds_it(tmp_path):
    case, out = shop_case(tmp_path, source=SHOP + WHOLE_FIX), tmp_path / "out"
    git(case, "init")
    for source in (SHOP + WHOLE_FIX, SHOP):
        write(case / "shop.py", source)
        git(case, "add", "shop.py", "scenario.py", "case.toml")
        git(case, "commit", "--message=Change")
        leakbook("monitor", case, *STEPS)
    summary = json.loads(
        leakbook("report", ".", "--out", out, "--phase", 7, *STEPS, "--json", cwd=case).stdout
    )
    command = re.fullmatch(r"Run leakbook (bisect \. .*)\.", summary["next"])[1]
    assert git(case, "rev-parse", "HEAD") in leakbook(*shlex.split(command), "--no-revert", cwd=case).stdout
    ends = shlex.split(command)[2:6]
    assert report(".", out, "--phase", "commits", *ends, *STEPS, cwd=case)["commits"]["state"] == "found"
    assert f"leakbook report . --phase commits {' '.join(ends)}" in text_of(out / "commits.html")


@pytest.mark.long
def test_a_fix_that_is_a_release_is_named_and_its_credentials_are_not(tmp_path):
    for version, step in {"1": "kept.append(bytes(500))", "2": "pass"}.items():
        publish(tmp_path, version, f"kept = []\ndef order(): {step}")
    case, out = (
        write(tmp_path / "case/scenario.py", "from shop import order as step").parent,
        tmp_path / "out",
    )
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path / PACKAGE)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        host = f"ci:hunter2@127.0.0.1:{server.server_port}"
        bad, fixed = (
            f"{PACKAGE} @ http://{host}/leakbook_test_shop-{n}-py3-none-any.whl?t=hunter2" for n in "12"
        )
        write(
            case / "case.toml",
            f'scenario = "scenario.py"\n[variants.bad]\nwith = "{bad}"\n[variants.fixed]\nwith = "{fixed}"',
        )
        answer = report(case, out, "--phase", "fix", *STEPS)["fix"]["answer"]
        printed = [
            leakbook(*arguments, case, "--with", bad, *STEPS, "--json")
            for arguments in (["check", "--variant", "fixed"], ["report", "--phase", "0,7", "--out", out])
        ]
        server.shutdown()
    assert re.search(r"The fix uses leakbook.test.shop 2 in place of leakbook.test.shop 1\.$", answer)
    assert [each.returncode for each in printed] == [1, 0] and "http://***@127.0.0.1" in printed[0].stdout
    assert not any("hunter2" in each.stdout + each.stderr for each in printed)
    assert [name for name, content in contents(out).items() if b"hunter2" in content] == []


def test_a_users_notebook_keeps_its_notes_options_images_and_neighbours(tmp_path):
    case, out = shop_case(tmp_path / "shop"), tmp_path / "out"
    notebook = nbformat.read(SHIPPED / "00_baseline.ipynb", 4)
    cells = notebook.cells
    cells[1].source = "case_path = None\noptions = dict(steps=120, max_memory='900MB')"
    next(cell for cell in cells if "Warnings raised" in cell.source).source += "\nNone on staging either."
    cells.insert(4, new_code_cell("extra = baseline.plot()\nextra.set_facecolor('red')\nextra"))
    cells.append(new_markdown_cell("![Grafana](<shots/my heap.png>)"))
    cells.append(new_code_cell("import helper\nprint(helper.WORD, 'http://ci:hunter2@127.0.0.1/?t=hunter2')"))
    write(case / "notebooks/00_baseline.ipynb", nbformat.writes(notebook))
    write(case / "notebooks/shots/my heap.png", "a picture")
    write(case / "notebooks/helper.py", "WORD = open('word.txt').read()")
    write(case / "notebooks/word.txt", "beside")

    report(case, out, "--phase", "baseline", "--max-memory", "800MB")
    text, files = text_of(out / "00_baseline.html"), contents(out)
    assert "after 120 steps" in text and "--steps 120 --max-memory 800000000" in text
    assert "None on staging either." in text and "beside http://***@" in text
    assert not any(b"hunter2" in content for content in files.values())
    assert files["images/00_baseline-my_heap.png"] == b"a picture"
    assert b'src="images/00_baseline-my_heap.png"' in files["00_baseline.html"]
    assert [b"#ff0000" in files[f"charts/{name}.svg"] for name in ("baseline", "00_baseline-baseline")] == [
        False,
        True,
    ]
