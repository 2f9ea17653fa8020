"""A fast leak's heap is frozen again and again. Garbage that this hides must not count as growth."""

import pytest

import leakbook
from leakbook.sampling.explainer import Explainer
from leakbook.sampling.freezing import Freezer
from support import long, write

PROGRAM = """
    import collections
    class Draft:
        def __init__(self):
            self.itself, self.text = self, bytes(1000)
    orders, drafts = [], collections.deque(maxlen={drafts})
    def step():
        orders.append([[number] for number in range(20)] + [bytes(10_000)])
        drafts.append(Draft())
"""


@pytest.fixture
def thaws(monkeypatch):
    """The bytes that each thaw of a heap that was frozen again has freed."""
    freed, thaw = [], Freezer.thaw

    def noted(freezer):
        had_frozen, amount = freezer.has_frozen, thaw(freezer)
        freed.extend([amount] * had_frozen)
        return amount

    monkeypatch.setattr(Freezer, "thaw", noted)
    monkeypatch.setattr("leakbook.sampling.freezing.DEAR_SECONDS", 0)
    return freed


def measured(folder, source, **options):
    return leakbook.load(write(folder / "scenario.py", source), **options).check().result


@pytest.mark.parametrize(("drafts", "hides_garbage"), [long(500, []), (10**6, [False]), (11_000, [True])])
def test_frozen_garbage_is_no_part_of_the_rate(tmp_path, thaws, drafts, hides_garbage):
    """The drafts become garbage from the start, never, or only once they have been frozen."""
    result = measured(tmp_path, PROGRAM.format(drafts=drafts))
    assert [freed > 1e6 for freed in thaws] == hides_garbage
    assert (result.verdict, [each.holder for each in result.findings]) == ("leak", ["scenario.orders"])
    if drafts < 10**6:
        assert result.bytes_per_step == pytest.approx(result.findings[0].saves_bytes_per_step, rel=0.02)


@pytest.mark.long
def test_a_cache_of_cycles_that_fills_after_it_was_frozen_is_cleared(tmp_path, thaws):
    source = """
        import itertools
        class Page:
            def __init__(self):
                self.itself, self.lines = self, [[number] for number in range(40)]
        pages, visits = {}, itertools.count()
        def step():
            pages[next(visits) % 20_000] = Page()
    """
    assert measured(tmp_path, source).verdict != "leak"
    assert thaws


def test_reading_the_programs_names_is_no_growth(tmp_path, monkeypatch):
    """Loading a module's code again interns its strings."""
    leads, explain = [], Explainer.explain
    monkeypatch.setattr(Explainer, "explain", lambda *given: leads.extend(found := explain(*given)) or found)
    names = "; ".join(f"assert '{each} is only at the top level'" for each in "abcde")
    measured(tmp_path, f"{names}\nkept = []\ndef step(): kept.append(object())", steps=500)
    assert [lead.finding.holder for lead in leads if not lead.only_hidden] == ["scenario.kept"]
