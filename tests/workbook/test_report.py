"""One whole report of a fixed leak, from an awkward path in a home folder, read as a stranger would."""

import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import nbformat
import pytest
from filelock import FileLock

from leakbook.environments.cache import built, cache_root
from reports import PAGES, SHOP, WHOLE_FIX, browser_page, contents, report, shop_case, text_of
from support import need, write

pytestmark = pytest.mark.xdist_group("report")
LABEL_PIXELS = 10 * 96 / 72
"""Ten points, in a chart at its natural size."""
SECRET = "hunter2secret"
NOTES = """
Seen on <script>alert(1)</script> workers. ![](http://127.0.0.1:9/pixel.png)

## baseline
Started after __init__ was **moved**.

## shop.listeners
Remove it in a|b <locals>, from `close()`.

- **before** the release
"""


@pytest.fixture(scope="module")
def shop(tmp_path_factory, worker_id):
    """Written once, however many workers run these tests."""
    base = tmp_path_factory.getbasetemp()
    root = (base if worker_id == "master" else base.parent) / "whole-report"
    home = root / "adalovelace"
    case, out = home / "my 'café' {0}", root / "out {x} é"
    with FileLock(root.with_suffix(".lock")):
        if not (out / "index.html").exists():
            shop_case(case, WHOLE_FIX, extra='[stress]\nmemory_limit = "500MB"\nsteps_per_second = 100\n')
            write(case / "notes.md", NOTES)
            foreign = {"argv": ["false"], "display_name": "another", "language": "python"}
            write(root / "jupyter/kernels/python3/kernel.json", json.dumps(foreign))
            env = {"HOME": str(home), "SHOP_TOKEN": SECRET, "JUPYTER_PATH": str(root / "jupyter")}
            env |= {"LEAKBOOK_CACHE": str(cache_root())}
            report(case, out, "--steps", 300, "--python", sys.executable, env=os.environ | env, cwd=root)
    return SimpleNamespace(case=case, out=out, root=root, text=lambda stem: text_of(out / f"{stem}.html"))


def test_folder_has_every_deliverable(shop):
    names = contents(shop.out)
    assert {f"{stem}.{kind}" for stem in PAGES for kind in ("html", "ipynb")} <= names.keys()
    for chart in ("baseline", "baseline-heap", "counts", "before-after", "stress", "pull-request"):
        assert names[f"charts/{chart}.png"].startswith(b"\x89PNG") and b"<svg" in names[f"charts/{chart}.svg"]
    assert all(len(names[f"{stem}.html"]) < 500_000 for stem in PAGES)
    for stem in PAGES:
        notebook = nbformat.read(shop.out / f"{stem}.ipynb", 4)
        nbformat.validate(notebook)
        assert all(cell.execution_count for cell in notebook.cells if cell.cell_type == "code")


@pytest.mark.parametrize(
    ("stem", "expected"),
    [
        (
            "00_baseline",
            r"leak Variant bad leaks 1\.\d+ kB per step.*Cart \d+ \d+ \+\d+.*after __init__ was moved",
        ),
        ("01_instrumentation", r"1 make_cart.<locals>.Cart|1 Cart"),
        ("01_instrumentation", r"open a\|b <i>__carts__</i> gauge \+1 "),
        ("02_root_cause", r"shop.py:22 leaves each Cart in shop.listeners .*listeners.append\(cart\)"),
        (
            "03_fix_design",
            r"2 changes are needed.*Decision: Remove it in a\|b <locals>, from close\(\)\. before",
        ),
        ("04_fix", r"The fix works.*shop.listeners \d+ B 0 B gone.*fails on bad and passes on fixed"),
        (
            "05_stress",
            r"The fix holds over 1,000 steps.*8 at once.*Reaches 500 MB in.*bad \S+ MB (an hour|\d+ minutes)",
        ),
        ("04_fix", r"The change.*fix.patch applied.*\+ listeners.remove\(cart\)"),
        ("06_pull_request", r"ready to paste"),
        ("07_monitoring", r"not been monitored yet.*leakbook monitor"),
        ("index", r"Carts <b>&</b> __init__.*The fix works.*Next: Run leakbook monitor.*<script>alert"),
    ],
)
def test_page_says_what_the_runs_show(shop, stem, expected):
    assert re.search(expected, shop.text(stem)), shop.text(stem)


def test_pages_end_with_their_command_and_have_no_empty_section(shop):
    for stem in PAGES:
        assert re.search(rf"Reproduce ?leakbook report .* --phase {stem[3:]} --steps 300", shop.text(stem))
    assert "Warnings raised" not in shop.text("00_baseline")
    assert "Accepted leaks" not in shop.text("02_root_cause")


def test_folder_holds_no_path_or_value(shop):
    for name, content in contents(shop.out).items():
        for private in (
            SECRET,
            "adalovelace",
            str(shop.root),
            sys.prefix,
            sys.base_prefix,
            str(cache_root()),
        ):
            assert private.encode() not in content, (name, private)
    assert b"shop.py" in (shop.out / "flamegraph.html").read_bytes()
    assert (shop.case / "notes.md").read_text() == NOTES.lstrip()


def test_pages_open_offline_at_desktop_and_phone_width(shop):
    with browser_page() as page:
        faults = []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on(
            "request",
            lambda each: each.url.startswith(("file:", "data:", "blob:")) or faults.append(each.url),
        )
        for stem in ("index", *PAGES):
            page.goto((shop.out / f"{stem}.html").as_uri())
            for width in (1200, 360):
                page.set_viewport_size({"width": width, "height": 700})
                assert page.evaluate("document.documentElement.scrollWidth") <= width, stem
            page.reload()
            shrunk = "[...document.images].map(image => image.width / image.naturalWidth)"
            assert all(LABEL_PIXELS * scale > 12 for scale in page.evaluate(shrunk)), stem
            assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")
            assert page.locator("main > h1 + * .answer, main > h1 + .answer").count() == 1, stem
            links = page.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))")
            assert [link for link in links if "://" not in link and not (shop.out / link).is_file()] == []
        page.set_viewport_size({"width": 1200, "height": 700})
        page.goto((shop.out / "flamegraph.html").as_uri())
        page.locator("svg g.frame", has_text="order at shop.py").first.wait_for()
    assert faults == []


def test_mermaid_itself_draws_the_pull_request_chart(shop):
    def install(folder):
        command = [need("npm"), "install", "--prefix", folder, "--ignore-scripts", "--no-audit", "mermaid@11"]
        subprocess.run(command, check=True, capture_output=True)

    text = (shop.out / "pull-request.md").read_text()
    chart = re.search(r"```mermaid\n(.*?)```", text, re.DOTALL)[1]
    library = built("test-tools", "mermaid@11", install) / "node_modules/mermaid/dist/mermaid.min.js"
    with browser_page() as page:
        page.add_script_tag(path=library)
        svg = page.evaluate("async text => (await mermaid.render('chart', text)).svg", chart)
        with pytest.raises(Exception, match="rror"):
            page.evaluate("text => mermaid.parse(text)", chart.replace("line [", "line [["))
    assert "Fixed: growth goes from" in svg
    assert re.findall(r'<path [^>]*stroke="(#D55E00|#0072B2)"', svg) == ["#D55E00", "#0072B2"]


def test_pull_request_text_is_whole_and_escaped(shop):
    from markdown_it import MarkdownIt

    page = MarkdownIt().enable("table").render((shop.out / "pull-request.md").read_text())
    headings = re.findall(r"<h2>(.*)</h2>", page)
    assert headings == [
        "Summary", "The change", "Before and after", "Root cause", "Checklist", "Changelog", "Reproduce",
    ]  # fmt: skip
    assert "<code>fix.patch</code> applied" in page and "+    del sessions[key]" in page
    assert "<h1>Carts &lt;b&gt;&amp;&lt;/b&gt; __init__</h1>" in page
    assert "<td><code>open a|b &lt;i&gt;__carts__&lt;/i&gt;</code> per step</td>" in page
    assert "Fixed a memory leak of" in page and "[ ]" not in page
    assert "&lt;locals&gt;, from <code>close()</code>" in page and "<li><strong>before</strong>" in page


def test_regression_test_works_in_another_suite(shop, tmp_path):
    project = shutil.copytree(shop.case, tmp_path / "renamed")
    (project / "tests").mkdir()
    shutil.copy(next(shop.out.glob("test_*.py")), project / "tests")

    def pytest_there():
        """With no command on PATH, the test finds the leakbook that is beside pytest."""
        command, env = [sys.executable, "-m", "pytest", "-q"], os.environ | {"PATH": os.defpath}
        return subprocess.run(command, cwd=project, env=env, capture_output=True, text=True)

    leaking = pytest_there()
    assert leaking.returncode == 1 and "shop.listeners" in leaking.stdout
    write(project / "shop.py", SHOP + WHOLE_FIX)
    assert pytest_there().returncode == 0
