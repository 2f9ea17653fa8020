"""Makes a variant ready to run, says what it is made of, and checks that a run did use it."""

from dataclasses import replace
from pathlib import Path

from leakbook.case.settings import Case, Variant
from leakbook.environments import python_env
from leakbook.environments.checkouts import Checkout, is_source_in, workload_file
from leakbook.environments.patches import patched
from leakbook.environments.source_folders import enclosing_folders, import_roots, project_root
from leakbook.environments.test_runners import runner_of
from leakbook.environments.toolchains import toolchain_for
from leakbook.environments.typescript import with_loader
from leakbook.errors import SetupError
from leakbook.model.contracts import Description, Environment
from leakbook.runtimes.v8.locations import TYPESCRIPT_SUFFIXES

PROBE = Path(__file__).parent.parent / "probe"


def prepare(case: Case, variant: Variant) -> Environment:
    toolchain, checkout = toolchain_for(case, variant), Checkout(case, variant)
    environment = Environment(
        executable=toolchain.executable(),
        cwd=case.folder,
        env=variant.env,
        last_roots=import_roots(project_root(case.folder)),
    )
    if checkout.is_copied:
        environment = checked_out(checkout, environment)
    elif variant.requirements:
        environment = toolchain.install(environment)
    if is_working_tree(case, variant):
        environment = replace(
            environment, first_roots=checkout.first_roots(environment) + environment.first_roots
        )
    if variant.patch and not checkout.patch_base:
        beside = [case.scenario[0].parent] if case.settings.scenario else []
        repo = [checkout.root] if is_working_tree(case, variant) else []
        sources = [*map(environment.locate, [*enclosing_folders(case.folder), *beside]), *repo]
        packages = toolchain.package_folders(environment)
        environment = patched(environment, case.path(variant.patch), sources, packages)
    file = workload_file(case)
    return with_loader(environment, file) if file and needs_loader(case, file) else environment


def needs_loader(case: Case, file: Path) -> bool:
    """vitest and jest compile a test by themselves."""
    if case.has_node_tests and runner_of(file).name != "node:test":
        return False
    return file.suffix in TYPESCRIPT_SUFFIXES


def is_working_tree(case: Case, variant: Variant) -> bool:
    """The case's own `repo` gives way to a variant that installs a release."""
    named = variant.repo or (case.settings.repo and not variant.requirements)
    return bool(named) and not (variant.ref or variant.build)


def checked_out(checkout: Checkout, environment: Environment) -> Environment:
    """A requirement that is a folder of the repository, such as ".", is installed from the checkout."""
    case, variant = checkout.case, checkout.variant
    local = {
        each: path
        for each in variant.requirements
        if each.startswith((".", "/")) and (path := case.path(each).resolve()).is_relative_to(checkout.root)
    }

    def install(environment: Environment, requirements: list[str]) -> Environment:
        wanted = variant.model_copy(update={"requirements": tuple(requirements)})
        return toolchain_for(case, wanted).install(environment) if requirements else environment

    others = [each for each in variant.requirements if each not in local]
    environment = checkout.check_out(install(environment, others))
    if local:
        environment = install(environment, [*others, *(str(environment.locate(p)) for p in local.values())])
    if local or python_env.has_installed(environment.executable, environment.copies[checkout.root]):
        return replace(environment, changed=())
    return replace(environment, first_roots=checkout.first_roots(environment) + environment.first_roots)


def identity(case: Case, variant: Variant) -> list[object]:
    """Changes when the variant does, short of the files that a run imports. It builds nothing."""
    patch = case.path(variant.patch) if variant.patch else None
    content = patch.read_bytes() if patch and patch.is_file() else None
    code = [case.settings.repo, Checkout(case, variant).identity()]
    return [variant.model_dump(), content, code, toolchain_for(case, variant).identity()]


def require_own_code(case: Case, environment: Environment, description: Description) -> None:
    """Or the verdict would be about some other copy of the code."""
    workload = workload_file(case)
    files = set(description.files)
    for original, copy in environment.copies.items():
        if copy in environment.changed and (stray := stray_import(files, original, copy, environment)):
            raise SetupError(
                f"The run imported {stray} from outside this variant's checkout, so it measured something "
                "else. Import the project by name, and remove paths to the working tree from the scenario."
            )
    if workload and case.settings.scenario and case.scenario[1] == "step":
        files -= {environment.locate(workload)} - set(environment.changed)
    suffixes = {file.suffix for file in description.files}
    code = [path for path in environment.changed if suffixes and (path.is_dir() or path.suffix in suffixes)]
    if code and not any(file.is_relative_to(path) for path in code for file in files):
        names = ", ".join(path.name for path in code[:5])
        remedy = "Check that the scenario uses that code, and imports it by name."
        if case.against and workload:
            remedy += f" Both variants run today's {workload.name}, so a fix in it needs a module of its own."
        raise SetupError(
            f"The run imported none of this variant's own code ({names}), so it measured something else. "
            + remedy
        )


def stray_import(files: set[Path], original: Path, copy: Path, environment: Environment) -> str | None:
    """A file of the working tree, or of an installed package that the checkout also has."""
    roots = [root for root in environment.first_roots if root.is_relative_to(copy)]
    for file in sorted(files):
        is_machinery = file.is_relative_to(PROBE) or "/lib/python3" in str(file)
        if not is_machinery and not file.is_relative_to(copy) and is_source_in(file, original):
            return str(file.relative_to(original))
        module = str(file).partition("/site-packages/")[2]
        if module.endswith("/__init__.py") and any((root / module).is_file() for root in roots):
            return f"the installed {module}"
    return None
