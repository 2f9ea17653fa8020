"""The interpreters, allocators and systems that the tests run programs on."""

from dataclasses import dataclass, field

from support import conda


@dataclass(frozen=True)
class Platform:
    meter: str
    spec: str | None = None
    """Of its Python on conda-forge. Without one, it is ours."""
    variables: dict[str, str] = field(default_factory=dict)

    def python(self):
        return self.spec and conda(self.spec) / "python"


PLATFORMS = {
    "ours": Platform("glibc"),
    "3.9": Platform("glibc", "python=3.9"),
    "conda": Platform("glibc", "python=3.14"),
    "3.15": Platform("glibc", "python=3.15"),
    "free-threaded": Platform("glibc and tracemalloc", "python-freethreading=3.14"),
    "jemalloc": Platform("jemalloc", variables={"LD_PRELOAD": "libjemalloc.so.2"}),
    "tcmalloc": Platform("tcmalloc", variables={"LD_PRELOAD": "libtcmalloc_minimal.so.4"}),
    "portable": Platform("old-glibc", variables={"LEAKBOOK_PORTABLE": "1"}),
    "coarse": Platform("tracemalloc", variables={"LEAKBOOK_PORTABLE": "1", "LEAKBOOK_METERS": "tracemalloc"}),
}
