"""What the tests of reports share: small cases, and ways to read a report's folder."""

import difflib
import json
import re
from contextlib import contextmanager
from html import unescape

from support import leakbook, need, write

PAGES = [
    "00_baseline", "01_instrumentation", "02_root_cause", "03_fix_design",
    "04_fix", "05_stress", "06_pull_request", "07_monitoring",
]  # fmt: skip

SHOP = """\
import itertools
import os

tickets = itertools.count()
listeners = []
sessions = {}


def make_cart():
    class Cart:
        def __init__(self):
            self.items = bytearray(700)

    return Cart


Cart = make_cart()


def order():
    cart, key = Cart(), f"{os.environ.get('SHOP_TOKEN')}-{next(tickets)}"
    listeners.append(cart)
    sessions[key] = bytes(300)
"""
SCENARIO = """\
import shop


def step():
    shop.order()


def gauges():
    return {"open a|b <i>__carts__</i>": len(shop.listeners)}
"""
PARTIAL_FIX = "    listeners.remove(cart)\n"
WHOLE_FIX = PARTIAL_FIX + "    del sessions[key]\n"


def shop_case(folder, fix=None, *, source=SHOP, extra=""):
    """Two leaks. `fix` is the lines that the fixed variant adds."""
    write(folder / "shop.py", source)
    write(folder / "scenario.py", SCENARIO)
    variants = '[variants.bad]\n[variants.fixed]\npatch = "fix.patch"\n' if fix else ""
    write(
        folder / "case.toml",
        f'title = "Carts <b>&</b> __init__"\nscenario = "scenario.py"\n{variants}{extra}',
    )
    if fix:
        write_patch(folder, source, source + fix)
    return folder


def write_patch(folder, before, after):
    lines = (each.splitlines(keepends=True) for each in (before, after))
    (folder / "fix.patch").write_text("".join(difflib.unified_diff(*lines, "a/shop.py", "b/shop.py")))


def report(target, out, *arguments, **options):
    """Each phase's row of the JSON result, by its name."""
    done = leakbook("report", target, "--out", out, "--json", *arguments, **options)
    assert done.returncode == 0, done.stderr
    return {each["phase"]: each for each in json.loads(done.stdout)["phases"]}


def text_of(page):
    body = page.read_text("utf-8").partition("<main>")[2].partition("</main>")[0]
    return " ".join(unescape(re.sub(r"<[^>]*>", "", re.sub(r"</t[dh]>|<br>|</p>", " ", body))).split())


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@contextmanager
def browser_page(**options):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium")).new_page(**options)
