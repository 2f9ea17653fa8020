"""Makes a variant ready to run, and says what it is made of."""

from __future__ import annotations

from leakbook.measure.case import Case, Variant
from leakbook.measure.patches import patched
from leakbook.measure.toolchains import toolchain_for
from leakbook.measure.trees import enclosing_folders, import_roots, project_root
from leakbook.model.contracts import Environment


def prepare(case: Case, variant: Variant) -> Environment:
    toolchain = toolchain_for(case, variant)
    environment = Environment(
        executable=toolchain.executable(),
        cwd=case.folder,
        env=variant.env,
        last_roots=import_roots(project_root(case.folder)),
    )
    if variant.requirements:
        environment = toolchain.install(environment)
    if variant.patch:
        beside = [case.scenario[0].parent] if case.settings.scenario else []
        sources = [*enclosing_folders(case.folder), *beside]
        packages = toolchain.package_folders(environment)
        environment = patched(environment, case.path(variant.patch), sources, packages)
    return environment


def identity(case: Case, variant: Variant) -> list[object]:
    """Changes when the variant does, short of the files that a run imports. It builds nothing."""
    patch = case.path(variant.patch) if variant.patch else None
    content = patch.read_bytes() if patch and patch.is_file() else None
    return [variant.model_dump(), content, toolchain_for(case, variant).identity()]
