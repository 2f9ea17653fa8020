"""A case: one workload and its variants, from `case.toml` or from a target on the command line."""

import difflib
import re
import shlex
import tomllib
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    AliasChoices,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from leakbook.errors import CaseError
from leakbook.model.units import parse_size
from leakbook.runtimes.v8.locations import SUFFIXES

CASE_FILE = "case.toml"
ONLY_VARIANT = "current"
LONGEST_TEST_NAME = 50
"""Characters of it in a case's name. A file name has at most 255 bytes."""
WORKLOADS = ("scenario", "pytest", "command", "server")
TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|tests\.py|.*\.(test|spec)\.[cm]?[jt]sx?")
STEP = re.compile(rb"(?m)^(((async )?def )?step\b|(from|export|module\.exports|exports)\b.*\bstep\b)")
TEST_EXAMPLES = 'tests/test_shop.py::test_cart or tests/shop.test.ts::"empties the cart"'
OWN_SERVER = re.compile(r"(?:http://(?:127\.0\.0\.1|localhost):\{port\}|(?=/))(?P<path>(?:/[!-~]*)?)")
HTTP_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "QUERY")
LOAD_KEYS = {
    "traffic": ("status", "routes"),
    "openapi": ("methods", "headers"),
    "load": ("status", "routes", "url", "method", "headers", "body"),
    "url": ("status", "method", "headers", "body"),
}
"""Each source of a server's requests, with the keys that may stand beside it."""
HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[\t -~\xa0-\xff]*", re.ASCII)

Command = Annotated[
    tuple[str, ...],
    BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value),
    Field(min_length=1),
]
Names = Annotated[
    tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
]


def http_methods(names: tuple[str, ...]) -> tuple[str, ...]:
    methods = tuple(name.upper() for name in names)
    if not methods or not set(methods) <= set(HTTP_METHODS):
        raise ValueError(f"list one or more of {', '.join(HTTP_METHODS)}.")
    return methods


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Variant(Section):
    requirements: Names = Field(default=(), alias="with")
    patch: str | None = None
    ref: str | None = None
    repo: str | None = None
    build: Command | None = None
    python: str | None = None
    node: str | None = None
    install_scripts: bool = False
    env: dict[str, str] = {}


class ServerSettings(Section):
    command: Command
    url: str = "http://127.0.0.1:{port}/"
    method: str = "GET"
    headers: dict[str, str] = {}
    body: str | None = None
    status: int | None = None
    concurrency: int = Field(default=1, ge=1)
    load: Command | None = None
    traffic: str | None = Field(default=None, min_length=1)
    openapi: str | None = Field(default=None, min_length=1)
    methods: Annotated[Names, AfterValidator(http_methods)] = ("GET", "HEAD")
    routes: Names = ()
    startup_seconds: float = Field(default=30, gt=0)

    @model_validator(mode="after")
    def aims_at_its_own_server(self) -> Self:
        if not OWN_SERVER.fullmatch(self.url):
            raise ValueError(
                "url must be a path, or start with http://127.0.0.1:{port}, and be percent-encoded. "
                "Load goes only to the server that leakbook starts."
            )
        if self.load and not any("{steps}" in word for word in self.load):
            raise ValueError("load must take {steps}, the number of requests that it is to send.")
        return self

    @model_validator(mode="after")
    def has_one_source_of_requests(self) -> Self:
        source = next(each for each in LOAD_KEYS if getattr(self, each))
        known = {*LOAD_KEYS, *(key for keys in LOAD_KEYS.values() for key in keys)}
        given = self.model_dump(exclude_defaults=True).keys() & known
        for key in sorted(given - {source, *LOAD_KEYS[source]}):
            homes = " or ".join(each for each, keys in LOAD_KEYS.items() if key in keys)
            remedy = "Keep one of them." if key in LOAD_KEYS else f"It goes with {homes}."
            raise ValueError(f"{key} cannot be used with {source}. {remedy}")
        if self.openapi and "://" in self.openapi and not self.openapi_path:
            raise ValueError(
                "openapi must be a path such as /openapi.json, or a file of the case. "
                "Requests go only to the server that leakbook starts."
            )
        if self.openapi and not all(HEADER.fullmatch(":".join(each)) for each in self.headers.items()):
            raise ValueError("headers are not valid HTTP. Give each a name with no space, and one line.")
        if not all(each.startswith("/") for each in self.routes):
            raise ValueError('routes are paths with no method, such as "/users/{name}".')
        return self

    @property
    def openapi_path(self) -> str | None:
        """None if the description is a file."""
        found = OWN_SERVER.fullmatch(self.openapi or "")
        return found and (found["path"] or "/")

    @property
    def path(self) -> str:
        return OWN_SERVER.sub(r"\g<path>", self.url) or "/"


class StressSettings(Section):
    concurrency: int = Field(default=8, ge=1)
    memory_limit: Annotated[int, BeforeValidator(parse_size), Field(gt=0)] = 10**9
    steps_per_second: float = Field(default=10, gt=0)
    command: Command | None = None


class Settings(Section):
    """What `case.toml` holds."""

    title: str | None = None
    scenario: str | None = None
    pytest: str | None = Field(default=None, validation_alias=AliasChoices("pytest", "test"))
    """A test of any runner. `test` is the key for those that are not pytest's."""
    runner_options: Names = ()
    command: Command | None = None
    server: ServerSettings | None = None
    repo: str | None = None
    accept: Names = ()
    budget: Annotated[int, BeforeValidator(parse_size)] = 0
    stress: StressSettings = StressSettings()
    variants: dict[str, Variant] = {}

    @model_validator(mode="after")
    def names_one_workload(self) -> Self:
        named = [name for name in WORKLOADS if getattr(self, name)]
        if len(named) != 1:
            found = " and ".join(named) or "none"
            raise ValueError(f"name one workload out of {', '.join(WORKLOADS)}, test. This file has {found}.")
        return self


@dataclass(frozen=True)
class Case:
    name: str
    folder: Path
    """What the paths in the settings are relative to."""
    settings: Settings
    target: str
    """As the command takes it."""
    against: str | None = None
    """The ref that `--against` made the bad variant."""
    declared: Settings | None = None
    """The settings before it did."""
    given_options: tuple[str, ...] = ()
    """For the test runner, beyond those that the case declares."""

    @property
    def as_declared(self) -> Case:
        return Case(self.name, self.folder, self.declared or self.settings, self.target)

    @property
    def title(self) -> str:
        return self.settings.title or self.name

    @property
    def variants(self) -> dict[str, Variant]:
        return self.settings.variants or {ONLY_VARIANT: Variant()}

    @property
    def default_variant(self) -> str:
        """The one under suspicion: bad, or else the first that is neither good nor fixed."""
        others = [name for name in self.variants if name.lower() not in ("good", "fixed")]
        return self.variant_in_role("bad") or (others or list(self.variants))[0]

    def variant_in_role(self, role: str) -> str | None:
        """The name of the good, bad or fixed variant, however it is capitalised."""
        if role in self.variants:
            return role
        return next((name for name in self.variants if name.lower() == role), None)

    def variant(self, name: str) -> Variant:
        if not (declared := self.variant_in_role(name)):
            raise CaseError(f"{self.name} has no variant {name!r}. Choose from: {', '.join(self.variants)}.")
        return self.variants[declared]

    @property
    def scenario(self) -> tuple[Path, str]:
        """The file and its step function."""
        assert self.settings.scenario
        return self.step_in(self.settings.scenario)

    def step_in(self, scenario: str) -> tuple[Path, str]:
        file, colon, function = scenario.rpartition(":")
        named = colon and function.isidentifier()
        return self.path(file if named else scenario), function if named else "step"

    @property
    def tests(self) -> tuple[Path, str]:
        """The file or folder, and the rest of the node id."""
        assert self.settings.pytest
        file, colons, rest = self.settings.pytest.partition("::")
        return self.path(file), colons + rest

    @property
    def has_node_tests(self) -> bool:
        return bool(self.settings.pytest) and self.tests[0].suffix in SUFFIXES

    @property
    def stress_case(self) -> Case | None:
        """The same variants, under the whole command that the stress phase names."""
        if not (command := self.settings.stress.command):
            return None
        workload = {**dict.fromkeys(WORKLOADS), "command": command}
        return replace(self, settings=self.settings.model_copy(update=workload))

    def with_runner_options(self, options: tuple[str, ...]) -> Case:
        if not self.settings.pytest:
            raise CaseError(f"Options after -- are for a test runner, and {self.target} names no test.")
        changes = {"runner_options": (*self.settings.runner_options, *options)}
        return replace(self, settings=self.settings.model_copy(update=changes), given_options=options)

    def path(self, relative: str) -> Path:
        path = self.folder / Path(relative).expanduser()
        return path.parent.resolve() / path.name  # a linked file keeps its neighbours


def load_case(target: str | Path) -> Case:
    target = str(target)
    path = Path(target).expanduser()
    if "::" not in target and is_test_suite(path):
        raise CaseError(
            f"{target} holds tests. Screen them all with `leakbook scan {shlex.quote(target)}`, "
            "or name one test, as in tests/test_shop.py::test_cart."
        )
    if "::" not in target and (path.is_dir() or path.suffix == ".toml"):
        file = (path / CASE_FILE if path.is_dir() else path).resolve()
        case = Case(file.parent.name, file.parent, read_settings(file), target)
    elif "::" in target:
        file = Path(target.partition("::")[0])
        name = target.partition("::")[2].partition("[")[0].rpartition("::")[2]
        if file.suffix in SUFFIXES:  # any text may name such a test, and this names folders
            name = "-".join(re.findall(r"\w+", target.partition("::")[2]))[:LONGEST_TEST_NAME] or "all"
        case = Case(f"{file.stem}-{name}", Path.cwd(), Settings(pytest=target), target)
    else:
        settings = Settings(scenario=path.name or target or ".")
        case = Case(Path(path.name.partition(":")[0]).stem, path.parent.resolve(), settings, target)
    if case.settings.scenario and not case.scenario[0].is_file():
        raise CaseError(
            f"There is no file {case.scenario[0]}. "
            "A target is a case folder, a scenario file, file.py:function, or a test: "
            f"{TEST_EXAMPLES}."
        )
    if case.settings.pytest and not case.tests[0].exists():
        raise CaseError(f"There is no file {case.tests[0]}. A test is named as {TEST_EXAMPLES}.")
    if (server := case.settings.server) and server.traffic and not case.step_in(server.traffic)[0].is_file():
        raise CaseError(f"There is no file {case.step_in(server.traffic)[0]}. traffic names a scenario file.")
    if server and server.openapi and not (server.openapi_path or case.path(server.openapi).is_file()):
        raise CaseError(f"There is no file {case.path(server.openapi)}. A path on the server starts with /.")
    return case


def is_test_suite(path: Path) -> bool:
    """A scenario may have a test's name too, but it has a step."""
    if path.is_dir():
        files = (each for depth in ("*", "*/*") for each in path.glob(depth))
        return not (path / CASE_FILE).exists() and any(TEST_FILE.fullmatch(each.name) for each in files)
    return bool(TEST_FILE.fullmatch(path.name)) and path.is_file() and not STEP.search(path.read_bytes())


def read_settings(file: Path) -> Settings:
    try:
        content = file.read_bytes()
        text = content.decode("utf-16" if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)) else "utf-8-sig")
        # As floats, the commit 1234e56 and the version 3.10 would change their spelling.
        return Settings.model_validate(tomllib.loads(text, parse_float=str))
    except FileNotFoundError:
        raise CaseError(
            f"There is no {file}. Make a case with `leakbook init`, or name a scenario file."
        ) from None
    except UnicodeDecodeError:
        raise CaseError(f"{file} is not UTF-8. Save it again with that encoding.") from None
    except tomllib.TOMLDecodeError as error:
        raise CaseError(f"{file} is not valid TOML: {error}. Text needs quotes, and paths use /.") from None
    except ValidationError as error:
        raise CaseError(f"{file}: " + "\n".join(map(complaint, error.errors()))) from None


def complaint(error: ErrorDetails) -> str:
    *tables, key = [str(part) for part in error["loc"]] or [""]
    where = ".".join([*tables, key])
    if error["type"] != "extra_forbidden":
        return f"{where}: {error['msg'].removeprefix('Value error, ')}".lstrip(": ")
    sections: dict[str, Any] = {"variants": Variant, "server": ServerSettings, "stress": StressSettings}
    fields = (sections[tables[0]] if tables else Settings).model_fields
    known = [field.alias or name for name, field in fields.items()]
    if tables and key in Settings.model_fields:
        return f"unknown key {where}. Move {key} above the first [table]."
    nearest = difflib.get_close_matches(key, known, 1)
    return f"unknown key {where}. " + (
        f"Did you mean {nearest[0]}?" if nearest else f"Use: {', '.join(known)}."
    )
