"""`--against REF`: that ref as the bad variant, and the working tree as the fixed one."""

import re
from dataclasses import replace

from leakbook.case.settings import CASE_FILE, Case, Variant
from leakbook.environments.checkouts import Checkout, repo_folder, workload_file
from leakbook.environments.git import Repository, repository_around
from leakbook.errors import CaseError, SetupError

FOLLOWS_HEAD = re.compile(r"(HEAD|@)([~^].*|@?\{.*)?")
SHORT_HASH = 12
"""Digits: enough to stay unambiguous in a large repository."""


def compared_with(case: Case, ref: str) -> Case:
    """Both variants keep the suspect's interpreter, packages, variables and build."""
    plain = plain_suspect(case, ref)
    commit = repository_of(case, plain).commit(ref)
    # Once the fix is committed, HEAD is the fix, and a printed command would compare it with itself.
    name = commit[:SHORT_HASH] if FOLLOWS_HEAD.fullmatch(ref) else ref
    bad = plain.model_copy(update={"ref": name})
    kept = {each: case.variant(each) for each in filter(None, [case.variant_in_role("good")])}
    settings = case.settings.model_copy(update={"variants": {**kept, "bad": bad, "fixed": plain}})
    compared = replace(case, settings=settings, against=name, declared=case.settings)
    require_a_change(Checkout(compared, bad), ref)
    return compared


def plain_suspect(case: Case, ref: str) -> Variant:
    """The suspect in the working tree, provided that the case names no other comparison."""

    def conflict(why: str) -> CaseError:
        return CaseError(
            f"--against {ref} makes the variants bad and fixed, but {why}. "
            f"Leave out --against, or take that out of {CASE_FILE}."
        )

    suspects = [name for name in case.variants if name.lower() not in ("good", "fixed")]
    if len(suspects) > 1 and not case.variant_in_role("bad"):
        raise conflict(f"{case.name} has its own: {', '.join(suspects)}")
    suspect = case.variant(case.default_variant) if suspects else Variant()
    if suspect.patch or suspect.ref not in (None, ref):
        raise conflict(f"variant {case.default_variant} has its own {'patch' if suspect.patch else 'ref'}")
    plain = Variant.model_validate(suspect.model_dump(by_alias=True, exclude={"ref"}, exclude_defaults=True))
    if (fixed := case.variant_in_role("fixed")) and case.variant(fixed).model_dump() != plain.model_dump():
        raise conflict(f"variant {fixed} names another fix")
    return plain


def repository_of(case: Case, variant: Variant) -> Repository:
    folder = repo_folder(case, variant)
    try:
        return repository_around(folder)
    except SetupError as error:
        _, _, from_git = str(error).partition("\n")
        raise CaseError(
            f"--against needs git, and {folder} is not in a repository. Keep the target inside your clone, "
            f"or name the clone with `repo` in {CASE_FILE}.\n{from_git}"
        ) from None


def require_a_change(base: Checkout, ref: str) -> None:
    """Or two runs of the same code would be reported as a fix that does not work."""
    if base.changed_since - set(base.overlay):
        return
    file = workload_file(base.case)
    if file and file in base.changed_since & base.committed:
        raise CaseError(
            f"Only {file.name} differs from {ref}, and its step is new, so both variants would run today's "
            f"{file.name}. Make the fix first or, if it is in that file, move the step to a file of its own."
        )
    raise CaseError(
        f"The working tree has the same code as {ref}, so there is no fix to measure. Make the fix, "
        "name a ref from before it, or leave out --against to report the leak alone."
    )
