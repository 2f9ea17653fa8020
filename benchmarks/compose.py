"""Scores leakbook on programs that nobody tuned it to: each is composed from `parts.py` by its seed.

A planted leak must never be cleared, whatever decoy or accepted leak is beside it. A program without one must
never be accused. Neither may change on a busy machine. Arguments: how many programs, and the first seed.
"""

import random
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from checking import AT_ONCE, busy_machine, timed_check
from parts import JAVASCRIPT, PYTHON, Part

PROGRAMS, FIRST_SEED = 200, 1000
BUSY_SHARE = 20
"""One program in so many is checked again on a busy machine."""
LEAKING_SHARE, PYTHON_SHARE = 0.6, 0.65


@dataclass(frozen=True)
class Program:
    is_python: bool
    leak: str | None
    schedule: str
    decoy: str
    place: str
    size: int = 400
    work: int = 50
    start: str = "fork"

    @classmethod
    def from_seed(cls, seed):
        chance = random.Random(seed)
        parts = PYTHON if (is_python := chance.random() < PYTHON_SHARE) else JAVASCRIPT
        leak, *others = (
            chance.choice(list(parts[kind])) for kind in ("leaks", "schedules", "decoys", "places")
        )
        return cls(
            is_python,
            leak if chance.random() < LEAKING_SHARE else None,
            *others,
            size=chance.choice([40, 400, 4000]),
            work=chance.choice([10, 50, 200]),
            start=chance.choice(["fork", "spawn"]),
        )

    @property
    def truth(self):
        return "leak" if self.leak else "no-leak"

    def __str__(self):
        leak = f"{self.leak} of {self.size} B, {self.schedule}" if self.leak else "clean"
        return f"{'Python' if self.is_python else 'Node.js'} {self.place}: {leak}; decoy {self.decoy}"

    def source(self):
        parts = PYTHON if self.is_python else JAVASCRIPT
        planted = parts["leaks"][self.leak] if self.leak else Part("", parts["nothing"])
        leak, decoy = (
            Part(*(text.format(size=self.size) for text in each))
            for each in (planted, parts["decoys"][self.decoy])
        )
        return parts["program"].format(
            work=self.work,
            declarations=f"{decoy.declares}\n{leak.declares}",
            decoy=decoy.does,
            polled=leak.does,
            scheduled=parts["schedules"][self.schedule if self.leak else "always"].format(leak=leak.does),
            place=parts["places"][self.place].replace("{start}", self.start),
        )

    def write(self, folder):
        name = "scenario.py" if self.is_python else "scenario.mjs"
        (folder / name).write_text(self.source())
        (folder / "case.toml").write_text(f'scenario = "{name}"\naccept = ["known"]\n')
        return folder


def outcome(seed):
    """right, inconclusive or wrong, and the seconds that it took."""
    program = Program.from_seed(seed)
    with tempfile.TemporaryDirectory() as folder:
        result, seconds = timed_check(program.write(Path(folder)))
    verdict = result.get("verdict")
    word = "right" if verdict == program.truth else "inconclusive" if verdict == "inconclusive" else "WRONG"
    why = "" if word == "right" else result.get("reason") or result.get("error")
    print(f"| {seed} | {program} | {word} | {seconds:.0f} | {why} |", flush=True)
    return word, seconds


def summary(title, outcomes):
    counts, seconds = Counter(word for word, _ in outcomes), [each for _, each in outcomes]
    cells = [
        title,
        len(outcomes),
        counts["WRONG"],
        counts["inconclusive"],
        f"{median(seconds):.0f} s",
        f"{max(seconds):.0f} s",
    ]
    return "| " + " | ".join(map(str, cells)) + " |"


def main(count=PROGRAMS, first=FIRST_SEED):
    seeds = range(first, first + count)
    print("| seed | program | verdict | seconds | reason |\n" + "|---" * 5 + "|")
    with ThreadPoolExecutor(AT_ONCE) as pool:
        quiet = list(pool.map(outcome, seeds))
        with busy_machine():
            busy = list(pool.map(outcome, seeds[::BUSY_SHARE]))
    print("\n| machine | programs | wrong | inconclusive | median | slowest |\n" + "|---" * 6 + "|")
    print(summary("quiet", quiet), summary("busy", busy), sep="\n")
    return any(word == "WRONG" for word, _ in quiet + busy)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
