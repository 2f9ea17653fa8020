"""The revisions between a good and a bad one, and the variant that runs each."""

import itertools
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from leakbook.case.redaction import redacted
from leakbook.case.requirements import package_of
from leakbook.case.settings import Variant
from leakbook.case.subject import Subject
from leakbook.environments.checkouts import repo_folder
from leakbook.environments.git import Repository, repository_around
from leakbook.environments.node_env import is_node
from leakbook.environments.toolchains import toolchain_for
from leakbook.errors import CaseError, SetupError
from leakbook.history import releases
from leakbook.history.commits import read_commits
from leakbook.model.history import Revision
from leakbook.model.run import Run


class NoSpan(CaseError):
    """Neither the options nor the case say where to search."""


@dataclass(frozen=True)
class Span:
    """The commits or releases after the good one, up to the bad one. `base` has what their variants share."""

    base: Variant
    good: Revision
    revisions: Sequence[Revision]
    """Parents first, and the bad one last."""
    repository: Repository | None = None
    forks: Sequence[Revision] = ()
    """Where the histories of good and bad part, if good is no ancestor of bad."""
    package: str | None = None
    pin: str = ""
    """The start of a requirement, which a version completes: `aiohttp==`."""

    @property
    def bad(self) -> Revision:
        return self.revisions[-1]

    def variant(self, revision: Revision) -> Variant:
        if self.repository:
            return self.base.model_copy(update={"ref": revision.id})
        return self.base.model_copy(
            update={"requirements": (*self.base.requirements, self.pin + revision.id)}
        )

    def unpinned(self, revision: Revision) -> Variant:
        """For a release that cannot live with the versions that the case pins beside it."""
        named = [(each, package_of(each)) for each in self.base.requirements]
        loose = [package.unpinned if package and package.version else each for each, package in named]
        return self.base.model_copy(update={"requirements": (*loose, self.pin + revision.id)})

    def stray_code(self, run: Run) -> SetupError | None:
        """The error if the run never imported the release. A checkout has its own check, as it runs."""
        imported = set(map(canonicalize_name, run.provenance.versions))
        if self.package and run.provenance.runtime and canonicalize_name(self.package) not in imported:
            return SetupError(
                f"The run did not import the installed {self.package}. Check that the scenario uses it, "
                "and move the scenario away from any checkout of it."
            )
        return None


def find_span(
    subject: Subject,
    good: str | None = None,
    bad: str | None = None,
    repo: str | Path | None = None,
    package: str | None = None,
    build: str | None = None,
    *,
    commits: bool = False,
) -> Span:
    """What is not given is read from the case's good and bad variants."""
    case = subject.case
    if repo and package:
        raise CaseError("Give --repo to search commits or --package to search releases, not both.")
    base = subject.variant(case.default_variant)
    base = base.model_copy(update={"build": tuple(shlex.split(build))}) if build else base
    earlier = subject.variant(name) if (name := case.variant_in_role("good")) else Variant()
    was, now = pins(earlier), pins(base)
    changed = [name for name in now if was.get(name, now[name]) != now[name]]
    has_commits = commits or repo or earlier.ref or base.ref or base.repo or (good and case.settings.repo)
    are_versions = all(re.fullmatch(r"\d+\.[\w.+-]+", each) for each in (good, bad) if each)
    if not package and not has_commits and are_versions and len(changed) == 1:
        package = changed[0]
    if package:
        known = {canonicalize_name(name): name for name in now}.get(canonicalize_name(package), package)
        good, bad = good or was.get(known), bad or now.get(known)
    else:
        good, bad = good or earlier.ref, bad or base.ref or "HEAD"
    if not good or not bad:
        raise NoSpan(
            "Say where to search: give --good and --bad, with --repo or --package. "
            "Or give the case's good and bad variants two refs, or two releases of one package."
        )
    if package:
        return release_span(
            subject,
            base.model_copy(update={"patch": None, "ref": None, "build": None, "repo": None}),
            package,
            good,
            bad,
        )
    folder = Path(repo).expanduser().resolve() if repo else repo_folder(case, base if base.repo else earlier)
    return commit_span(base.model_copy(update={"patch": None}), folder, good, bad)


def pins(variant: Variant) -> dict[str, str]:
    found = filter(None, map(package_of, variant.requirements))
    return {package.name: package.version for package in found if package.version}


def commit_span(base: Variant, folder: Path, good: str, bad: str) -> Span:
    repository = repository_around(folder)
    first, last = repository.commit(good), repository.commit(bad)
    revisions = read_commits(repository, last, f"^{first}", tags=True)
    if not revisions:
        raise CaseError(f"{bad} has no commit that {good} lacks. --good is the older one, without the leak.")
    unrelated = f"{good} and {bad} share no history. In a shallow clone, run `git fetch --unshallow`."
    bases = repository.git("merge-base", "--all", first, last, failure=unrelated).split()
    start, *forks = (
        read_commits(repository, "--no-walk", each)[0] for each in dict.fromkeys([first, *bases])
    )
    return Span(base.model_copy(update={"repo": str(folder)}), start, revisions, repository, forks)


def release_span(subject: Subject, base: Variant, package: str, good: str, bad: str) -> Span:
    case, named = subject.case, package_of(package)
    if not named or not package.endswith((named.name, "]")):
        raise CaseError(
            f"{redacted(package)!r} is not a package name. Give the versions as --good and --bad."
        )
    first, last = releases.parse_version(good), releases.parse_version(bad)
    if first >= last:
        raise CaseError(f"{good} is not older than {bad}. --good is the older release, without the leak.")
    name, extras, others = named.name, named.extras, []
    for requirement in base.requirements:
        pin = package_of(requirement)
        if pin and canonicalize_name(pin.name) == canonicalize_name(name):
            extras = extras or pin.extras
        else:
            others.append(requirement)
    on_node = is_node(case, base)
    listing = releases.npm_releases if on_node else releases.python_releases
    between = listing(name, first, last, toolchain_for(case, base).executable(), case.folder)
    versions = [good, *sorted(between, key=releases.parse_version), bad]
    revisions = [Revision(version, (parent,)) for parent, version in itertools.pairwise(versions)]
    base = base.model_copy(update={"requirements": tuple(others)})
    return Span(
        base, Revision(good), revisions, package=name, pin=f"{name}@" if on_node else f"{name}{extras}=="
    )
