"""`leakbook bisect`, `leakbook suspects` and their page, on real repositories and a real index."""

import json
import os

import pytest

from histories import CLEAN, LEAKING, SCENARIO, git, long_history, make_history, state_of
from indexes import PACKAGE, publish
from support import leakbook, long, need, write

MODULE = "shop.py"
RELEASING = LEAKING.replace("        return len", "        open_carts.remove(cart)\n        return len")


def bisect(folder, *arguments, steps=200, scenario=SCENARIO, name="scenario.py", **options):
    if not (folder / name).exists():
        write(folder / name, scenario)
    length = ["--steps", steps] if steps else []
    done = leakbook("bisect", folder / name, *arguments, *length, "--json", **options)
    result = json.loads(done.stdout)
    assert done.returncode == (2 if "error" in result else 0), done.stderr
    return result


def history_of(repo, *texts, module=MODULE):
    return make_history(
        repo, [(f"Change {n}", {module: text, "n.txt": str(n)}) for n, text in enumerate(texts)]
    )


def searched(result):
    return [trial["revision"] for trial in result["trials"] if trial["purpose"] == "search"]


def outcomes(result):
    return {each["scope"]: each["outcome"] for each in result["reverts"]}


def test_a_long_history_with_every_distraction_is_solved_and_left_untouched(tmp_path):
    commits, guilty = long_history(200)
    hashes = make_history(repo := tmp_path / "repo", commits)
    for name, index in (("v1", 30), ("v2", 150), ("v10", 190)):
        git(repo, "tag", name, hashes[index])
    write(repo / "shop/prices.py", "# work in progress\n")
    before = state_of(repo)
    result = bisect(tmp_path, "--repo", repo, "--good", "v1", "--bad", "main")
    assert result["first_bad"] == result["suspects"][0]["commit"] == hashes[guilty]
    assert result["tags"] == ["v2", "v10"]
    assert result["former_names"] == ["shop.open_carts"]
    assert [each["holder"] for each in result["other_leaks"]] == ["shop.log"]
    assert not any("cache" in each["subject"] for each in result["suspects"])
    assert outcomes(result)["commit"] == "conflicts"
    assert state_of(repo) == before


def test_a_commit_that_swaps_one_leak_for_a_like_one_is_the_answer(tmp_path):
    swapped = (
        CLEAN
        + """
    receipts = []

    class Receipt:
        def __init__(self):
            self.text = bytearray(400)

    def serve():
        receipts.append(Receipt())
    """
    )
    hashes = history_of(repo := tmp_path / "repo", CLEAN, LEAKING, swapped)
    result = bisect(tmp_path, "--repo", repo, "--good", hashes[0], "--bad", "HEAD", "--steps", 300)
    assert (result["first_bad"], result["former_names"]) == (hashes[2], [])
    assert [each["holder"] for each in result["other_leaks"]] == ["shop.open_carts"]
    assert "In its place, shop.open_carts grows" in result["reverts"][0]["detail"]


def test_a_removed_release_costs_two_trials_and_a_second_search_measures_nothing(tmp_path):
    counting = SCENARIO + f"\n    open({str(tmp_path / 'starts')!r}, 'a').write('.')\n"
    extra = "    VERSION = 2\n"
    hashes = history_of(repo := tmp_path / "repo", CLEAN, *[RELEASING] * 6, *[LEAKING + extra] * 6)
    arguments = ["--repo", repo, "--good", hashes[0], "--bad", "HEAD"]
    result = bisect(tmp_path, *arguments, scenario=counting)
    assert searched(result) == [hashes[7], hashes[6]]
    assert "removed a release of the holder" in result["suspects"][0]["reasons"][0]
    assert outcomes(result) == {"commit": "gone", "hunks": "gone"}
    assert ["VERSION" in each["patch"].replace(" VERSION", "") for each in result["reverts"]] == [True, False]
    starts = (tmp_path / "starts").read_text()
    assert bisect(tmp_path, *arguments) == result
    assert (tmp_path / "starts").read_text() == starts


def test_the_guilty_hunk_is_the_new_store_and_not_a_call_that_was_only_indented(tmp_path):
    module = "carts = []\ndef keep(cart):\n    pass\n{}\n\n\n\ndef serve():\n{}    keep(bytearray(500))\n"
    hashes = history_of(
        tmp_path, module.format("", ""), module.format("    carts.append(cart)\n", "    if True:\n    ")
    )
    hunks = bisect(tmp_path, "--good", hashes[0])["reverts"][1]
    assert hunks["outcome"] == "gone" and "-    if True" not in hunks["patch"]


def test_a_revert_shrinks_the_leak_that_a_later_commit_adds_to(tmp_path):
    def module(first, second):
        return f"""
            carts = []

            def serve():
                {"carts.append(bytearray(500))" if first else "pass"}
                log()

            def log():
                {"carts.append(bytearray(500))  # again" if second else "pass"}
        """

    hashes = history_of(tmp_path, module(False, False), module(True, False), module(True, True))
    result = bisect(tmp_path, "--good", hashes[0])
    assert (result["first_bad"], outcomes(result)["commit"]) == (hashes[1], "shrinks")


def test_skips_that_hide_the_answer_leave_candidates(tmp_path):
    hashes = history_of(tmp_path, CLEAN, CLEAN, "def (:", "import missing", LEAKING, LEAKING)
    result = bisect(tmp_path, "--good", hashes[0])
    assert (result["first_bad"], result["candidates"]) == (None, hashes[2:5])


def test_a_merge_of_two_innocent_branches_can_be_guilty(tmp_path):
    serve = (
        "import flags\ncarts = []\ndef serve():\n    if flags.KEEP:\n        carts.append(bytearray(500))\n"
    )
    commits = [
        ("Open", {MODULE: CLEAN, "flags.py": "KEEP = False\n"}),
        ("Keep carts on request", {MODULE: serve}, 0),
        ("Ask for it", {"flags.py": "KEEP = True\n"}, 0),
        ("Merge", {MODULE: serve}, 2, 1),
        ("Later", {"notes.txt": "later\n"}, 3),
    ]
    hashes = make_history(tmp_path, commits)
    result = bisect(tmp_path, "--good", hashes[0])
    assert (result["first_bad"], outcomes(result)["commit"]) == (hashes[3], "gone")


@pytest.mark.long
def test_a_cache_that_is_still_filling_in_a_short_trial_is_not_blamed(tmp_path):
    unbounded = LEAKING.replace("bytearray(400)", "bytearray(40_000)")
    trim = "        if not len(open_carts) % 700:\n            open_carts.clear()\n        return len"
    bounded = unbounded.replace("        return len", trim)
    hashes = history_of(tmp_path, CLEAN, bounded, unbounded)
    assert bisect(tmp_path, "--good", hashes[0], "--no-revert", steps=None)["first_bad"] == hashes[2]


@pytest.mark.parametrize(
    ("texts", "ends", "message"),
    [
        ([CLEAN, CLEAN], ["main~1", "main"], "shows no leak to follow"),
        (
            [LEAKING, LEAKING.replace("open_carts", "baskets")],
            ["main~1", "main"],
            "already has the same leak",
        ),
        (["def (:", LEAKING], ["main~1", "main"], "The good end"),
        ([CLEAN, LEAKING], ["main", "main~1"], "--good is the older one"),
        ([CLEAN, LEAKING], ["1234e56", "main"], "has no commit '1234e56'"),
    ],
)
def test_ends_that_do_not_differ_by_a_leak_are_refused(tmp_path, texts, ends, message):
    history_of(tmp_path, *texts)
    assert message in bisect(tmp_path, "--good", ends[0], "--bad", ends[1])["error"]


def test_suspects_rank_by_paths_and_terms_without_a_reproduction(tmp_path):
    commits = [
        ("Open", {"a.py": ""}),
        ("Tidy", {"stream/replay.py": "replay_buffer(x) = []\n"}),
        ("Rename", {"stream/other.py": "pass\n"}),
        ("Fix a memory leak", {"README.md": "replay_buffer(x)\n"}),
    ]
    hashes = make_history(tmp_path, commits)
    ranking = ["--good", hashes[0], "--path", "stream", "--term", "replay_buffer(x", "--json"]
    suspects = json.loads(leakbook("suspects", *ranking, cwd=tmp_path).stdout)["suspects"]
    assert [(each["commit"], each["tier"]) for each in suspects] == list(
        zip(hashes[1:], ["primary", "related", "set aside"], strict=True)
    )


def test_releases_come_from_the_users_index_without_yanked_ones_or_pre_releases(tmp_path):
    index = tmp_path / "index"
    for version in ("1.0", "1.2", "1.9rc1", "1.9", "1.10", "1.11", "2.0"):
        publish(index, version, CLEAN if version in ("1.0", "1.2") else LEAKING, yanked=version == "1.9")
    env = os.environ | {"UV_DEFAULT_INDEX": index.as_uri()}
    arguments = ["--package", PACKAGE, "--good", "1.0", "--bad", "2.0"]
    result = bisect(tmp_path, *arguments, env=env)
    assert (result["first_bad"], result["revisions"]) == ("1.10", 4)
    write(tmp_path / "shadowed" / MODULE, LEAKING)
    assert "did not import the installed" in bisect(tmp_path / "shadowed", *arguments, env=env)["error"]


@pytest.mark.parametrize(("place", "specifier"), [("repo/leaks", "../index.js"), long("elsewhere", "shop")])
def test_commits_of_a_node_project(tmp_path, place, specifier):
    need("node")
    module = "const carts = new Set();\nclass Cart { items = new Array(100).fill(0); }\n"
    clean, leaking = (
        f"{module}export function serve() {{\n  {line};\n}}\n"
        for line in ("new Cart()", "carts.add(new Cart())")
    )
    package = '{"name": "shop", "type": "module", "exports": "./index.js"}'
    commits = [
        ("Open", {"index.js": clean, "package.json": package}),
        ("Keep", {"index.js": leaking}),
        ("More", {"a.txt": ""}),
    ]
    hashes = make_history(tmp_path / "repo", commits)
    scenario = f'import {{ serve }} from "{specifier}";\nexport function step() {{ serve(); }}\n'
    arguments = ["--repo", tmp_path / "repo", "--good", hashes[0]]
    result = bisect(tmp_path / place, *arguments, steps=1000, scenario=scenario, name="scenario.mjs")
    assert (result["first_bad"], outcomes(result)["commit"]) == (hashes[1], "gone")


@pytest.mark.long
def test_the_pages_show_counts_and_the_commit_even_from_a_ref_that_looks_like_a_number(tmp_path):
    subject = "Keep <b>carts</b> __open__"
    hashes = make_history(
        tmp_path, [("Open", {MODULE: CLEAN}), (subject, {MODULE: LEAKING}), ("More", {"a.txt": ""})]
    )
    git(tmp_path, "tag", "1234e56", hashes[0])
    write(tmp_path / "leaks/scenario.py", SCENARIO)
    write(
        tmp_path / "leaks/case.toml",
        'scenario = "scenario.py"\n[variants.good]\nref = "1234e56"\n[variants.bad]\n',
    )
    phases = ["--phase", "versions", "--phase", "commits", "--phase", "pull_request"]
    done = leakbook("report", tmp_path / "leaks", *phases, "--steps", 100, "--out", out := tmp_path / "out")
    assert done.returncode == 0, done.stderr
    assert "×100" in (out / "versions.html").read_text()
    page = (out / "commits.html").read_text()
    assert hashes[1][:8] in page and "&lt;b&gt;carts" in page and str(tmp_path) not in page
    assert hashes[1][:8] in (out / "pull-request.md").read_text()
    assert (out / "charts/commits.png").exists()
