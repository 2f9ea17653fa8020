"""Whose a leak is: the project's, a dependency's, the tests' or the test framework's."""

import re
from dataclasses import dataclass

from leakbook.model.results import UNHELD_ROOT, Finding, Frame, Stack
from leakbook.model.scan import Owner

TEST_SUPPORT = re.compile(
    r"(^|/)_?(tests?|testing|test_?(client|utils|tools|case)|mock|unittest|doctest|pytest\w*|pluggy"
    r"|@?(jest|vitest)[\w-]*)(/|\.\w+$)"
)
"""The usual names of a module that is there for tests, in a package that is otherwise not."""
DEFINITION = re.compile(r"class\s|@")
"""A program defines a class or registers a function once. A test that does so defines it in every run."""
OWN_VARIABLE = re.compile(r"(\.| → )[\w$]+(\[[^\]]*\])*|\..*\.__traceback__")
DIRECT_FRAMES = 3
"""A store this close to its caller was asked for, as by `connect`. Any further, the callee chose it."""


def package_of(frame: Frame) -> str:
    return frame.file.partition("/")[0]


@dataclass(frozen=True)
class Owners:
    """Reads a stack outward, as far as the first frame that is there for the tests."""

    test_files: frozenset[str]
    """Each name by which a frame may cite one of the project's test files."""
    test_modules: frozenset[str]
    """The same, as a retaining path starts."""
    tool_files: frozenset[str]
    """Those of the packages that call themselves testing tools."""

    runtime_modules: frozenset[str] = frozenset()

    def is_runtimes(self, finding: Finding) -> bool:
        root = finding.path[0] if finding.path else ""
        return root.startswith(UNHELD_ROOT) or root.partition(".")[0] in self.runtime_modules

    def tester(self, frame: Frame) -> Owner | None:
        if frame.origin == "own" and frame.file in self.test_files:
            return Owner.TESTS
        is_tool = frame.file in self.tool_files or TEST_SUPPORT.search(frame.file)
        return Owner.FRAMEWORK if is_tool and frame.origin != "native" else None

    def first_test_frame(self, stack: Stack) -> Frame | None:
        return next(filter(self.tester, stack), None)

    def of(self, finding: Finding, stack: Stack) -> Owner:
        """`stack` is of the store, or else of the allocation."""
        caller = self.first_test_frame(stack)
        tester = caller and self.tester(caller)
        inside = stack[: stack.index(caller)] if caller else stack
        written = [each for each in inside if each.origin in ("own", "library")]
        if self.is_defined_by_test(stack) or self.is_variable_of_a_test(finding):
            return Owner.TESTS
        if any(each.origin == "own" for each in written):
            return Owner.PROJECT if written[0].origin == "own" else Owner.DEPENDENCY
        if finding.mechanism == "cache" and not inside:  # a wrapper in C stores on its caller's line
            return Owner.DEPENDENCY if finding.dependency else Owner.PROJECT
        is_guessed = finding.is_held and "stored_at" in finding.inferred and not self.is_runtimes(finding)
        if (
            tester is Owner.TESTS and is_guessed and not written
        ):  # the test made it, but other code may keep it
            return Owner.PROJECT
        # A test's line that calls an extension has no Python frame beneath it.
        calls_extension = not finding.holder and all(each.origin == "native" for each in inside)
        if tester and not written and not (calls_extension and finding.mechanism != "descriptor"):
            return tester
        if caller and tester is Owner.FRAMEWORK:
            is_its_own_doing = all(package_of(each) == package_of(caller) for each in written)
            if is_its_own_doing or len(written) <= DIRECT_FRAMES:
                return tester
        return Owner.DEPENDENCY if stack else Owner.PROJECT

    def is_defined_by_test(self, stack: Stack) -> bool:
        caller = self.first_test_frame(stack)
        return bool(caller and self.tester(caller) is Owner.TESTS and DEFINITION.match(caller.source))

    def is_variable_of_a_test(self, finding: Finding) -> bool:
        """The container or the exception is a test module's own, whoever is handed it."""
        holder = finding.holder or ""
        rests = (holder.removeprefix(name) for name in self.test_modules if holder.startswith(name))
        return any(OWN_VARIABLE.fullmatch(rest) for rest in rests)
