"""leakbook beside psleak on every case in data/cases that has a truth.json.

Arguments pick cases by name, or give other folders of such cases. With --no-peer, psleak is left out.
"""

import json
import os
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from checking import AT_ONCE, timed_check
from leakbook.case.settings import load_case
from leakbook.environments.variants import prepare

CASES = Path(__file__).parent.parent / "data" / "cases"
PEER = ("psleak==0.1.7",)
PEER_ENV = {"PYTHONMALLOC": "malloc", "PYTHONUNBUFFERED": "1"}
PEER_SECONDS = 120
NO_PEER = "--no-peer"
NOTABLE_SHARE = 0.05
"""A smaller finding is not judged."""


@dataclass
class Row:
    case: str
    variant: str
    is_python: bool
    truth: str
    verdict: str
    cause: bool | None
    line: bool | None
    proved: list[bool]
    """For each notable finding that has a holder."""
    false: int
    seconds: float
    peer: str


def names_cause(findings, expect):
    def names(finding):
        held = " ".join([finding["holder"] or "", *finding["path"]])
        frames = " ".join(frame["function"] + " " + frame["file"] for frame in finding["allocated_at"])
        return (
            expect.get("holder", "") in held
            and expect.get("allocated_in", "") in frames
            and ("type" not in expect or expect["type"] in finding["objects_per_step"])
        )

    return any(map(names, findings[:3]))


def names_line(findings, stored_at):
    file, _, line = stored_at.rpartition(":")
    sites = [finding["stored_at"] for finding in findings[:3] if finding["stored_at"]]
    return any(site["file"].endswith(file) and abs(site["line"] - int(line)) <= 2 for site in sites)


def is_false(finding, truth):
    """No label names it, and no cut proved it. Where there is no label, nothing can be said."""
    is_named = "expect" in truth and names_cause([finding], truth["expect"])
    is_named = is_named or ("stored_at" in truth and names_line([finding], truth["stored_at"]))
    is_labelled = "expect" in truth or "stored_at" in truth
    return is_labelled and not is_named and finding["evidence"] != "proved"


def peer_verdict(case, variant):
    """In the same environment, but for psleak itself."""
    environment = prepare(case, variant.model_copy(update={"requirements": (*variant.requirements, *PEER)}))
    command = [environment.executable, Path(__file__).with_name("peers") / "with_psleak.py", *case.scenario]
    try:
        done = subprocess.run(
            command,
            cwd=environment.cwd,
            env=os.environ | PEER_ENV,
            capture_output=True,
            text=True,
            timeout=PEER_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return "timed out"
    return done.stdout.strip().rpartition("\n")[2] if done.returncode == 0 else "failed"


def score(folder, name, with_peer):
    truth, case = json.loads((folder / "truth.json").read_text()), load_case(folder)
    prepare(case, case.variant(name))  # installing is not timed
    result, seconds = timed_check(folder, "--variant", name)
    leaks, findings = truth["verdicts"][name] == "leak", result.get("findings", [])
    is_python = bool(case.settings.scenario) and case.scenario[0].suffix == ".py"
    notable = [each for each in findings if each["share"] > NOTABLE_SHARE]
    row = Row(
        folder.name,
        name,
        is_python,
        truth["verdicts"][name],
        result.get("verdict", "failed"),
        names_cause(findings, truth["expect"]) if leaks and "expect" in truth else None,
        names_line(findings, truth["stored_at"]) if leaks and "stored_at" in truth else None,
        [each["evidence"] == "proved" for each in notable if each["is_held"]],
        sum(not leaks or is_false(each, truth) for each in notable),
        seconds,
        peer_verdict(case, case.variant(name)) if is_python and with_peer else "",
    )
    marks = [{True: "yes", False: "NO", None: ""}[each] for each in (row.cause, row.line)]
    verdicts = [each if each == row.truth else each.upper() for each in (row.verdict, row.peer)]
    counts = [f"{sum(row.proved)} of {len(row.proved)}" if row.proved else "", str(row.false or "")]
    cells = [row.case, name, row.truth, verdicts[0], *marks, *counts, f"{seconds:.1f}", verdicts[1]]
    print("| " + " | ".join(cells) + " |", flush=True)
    return row


def summary(rows, tool):
    def share(among, counted):
        return f"{sum(map(counted, among))} of {len(among)}"

    leaking, clean = ([row for row in rows if row.truth == truth] for truth in ("leak", "no-leak"))
    cells = [
        share(leaking, lambda row: getattr(row, tool) == "leak"),
        share(leaking, lambda row: getattr(row, tool) == "no-leak"),
        share(clean, lambda row: getattr(row, tool) == "leak"),
        share(rows, lambda row: getattr(row, tool) not in ("leak", "no-leak")),
    ]
    if tool == "peer":
        return [*cells, *[""] * 6]
    seconds = [row.seconds for row in rows]
    return [
        *cells,
        share([row for row in leaking if row.cause is not None], lambda row: row.cause),
        share([row for row in leaking if row.line is not None], lambda row: row.line),
        share([each for row in rows for each in row.proved], bool),
        str(sum(row.false for row in rows)),
        f"{statistics.median(seconds):.1f} s",
        f"{max(seconds):.0f} s",
    ]


def main(arguments):
    with_peer, wanted = NO_PEER not in arguments, [each for each in arguments if each != NO_PEER]
    files = [file for file in sorted(CASES.glob("*/truth.json")) if not wanted or file.parent.name in wanted]
    files += [
        file for folder in wanted if os.sep in folder for file in sorted(Path(folder).glob("*/truth.json"))
    ]
    runs = [(file.parent, name) for file in files for name in json.loads(file.read_text())["verdicts"]]
    print("| case | variant | truth | leakbook | cause | line | proved | false | seconds | psleak |")
    print("|---" * 10 + "|")
    with ThreadPoolExecutor(AT_ONCE) as pool:
        rows = list(pool.map(lambda run: score(*run, with_peer), runs))
    python, node = ([row for row in rows if row.is_python == flag] for flag in (True, False))
    print(
        "\n| | leaks found | leaks cleared | false alarms | undecided "
        "| cause named | line named | proved | false findings | median | slowest |"
    )
    print("|---" * 11 + "|")
    tools = [
        ("leakbook, Python", python, "verdict"),
        ("psleak", python if with_peer else [], "peer"),
        ("leakbook, Node.js", node, "verdict"),
    ]
    for title, among, tool in tools:
        if among:
            print("| " + " | ".join([title, *summary(among, tool)]) + " |")


if __name__ == "__main__":
    main(sys.argv[1:])
