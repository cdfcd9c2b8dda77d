"""The pairs with no edge, and how much the data say about them."""

from collections.abc import Iterator
from itertools import starmap

import pandas as pd

from chaingraph.analysis.by_regressions import AdaptiveAnalysis
from chaingraph.analysis.overview import Analysis
from chaingraph.analysis.round_steps import per_step
from chaingraph.errors import listing
from chaingraph.families.effects import EffectKey, Share, Versus
from chaingraph.report.document import Block, Caption, Section
from chaingraph.report.numbers import number, p_figure, statistic
from chaingraph.report.summaries.structure import independence_section

_CAVEAT = (
    "An independence here means that the search did not keep the dependence, not that there is "
    "none."
)
_NO_EVIDENCE = (
    "These pairs show no evidence of a direct dependence, given {}. That does not show that there "
    "is none."
)
_BOUND = (
    "The last figure of each row is the largest average effect that the data allow: the far end of "
    "its 95% interval."
)
_UNDECIDED = (
    "These pairs are too weak for an edge, but a test at 5% or a check speaks against their "
    "independence. Of many such tests, one in twenty rejects by chance."
)
_VERDICTS = {
    "Forbidden": "These edges were forbidden, whatever the data say.",
    "Undecided": _UNDECIDED,
    "No evidence of a direct dependence": _NO_EVIDENCE,
}


def absence_sections(analysis: Analysis, most: int) -> Iterator[Section]:
    """Yield what is known of the absent edges, with at most so many of a kind in a table."""
    if isinstance(analysis, AdaptiveAnalysis):
        if len(analysis.tests_of_absent):
            yield Section("Absent edges", *_bounded(analysis, most), _BOUND)
        return
    yield _independences(analysis)
    if (tests := analysis.selection.fit.marginal_tests) is not None and len(tests):
        lead = "The search had to keep these edges. Each is tested in its own margin."
        shown = tests.assign(given=tests["given"].map(listing))
        yield Section("Marginal independences", lead, shown)
    if analysis.absent is not None and len(analysis.absent):
        lead = (
            "Each is the test of adding that edge to the chosen model, with its likelihood ratio."
        )
        yield Section("Absent edges", lead, test_table(analysis, analysis.absent))


def test_table(analysis: Analysis, tests: pd.DataFrame) -> pd.DataFrame:
    table = tests[["response", "variable"]].assign(
        statistic=tests["statistic"].map(lambda value: statistic(value) or "–"),
        df=tests["df"],
        p=tests["p_value"].map(p_figure),
    )
    if not analysis.allows_for_search:
        table["from"] = tests["method"]
    if (stability := analysis.stability) is not None:
        pairs = map(frozenset, zip(tests["response"], tests["variable"], strict=True))
        table["resamples with it"] = [f"{stability.share(pair):.0%}" for pair in pairs]
    return table


def _independences(analysis: Analysis) -> Section:
    section = independence_section(analysis.independences, _CAVEAT)
    if not analysis.refuted:
        return section
    pairs = listing((" with ".join(sorted(pair)) for pair in analysis.refuted), 6)
    doubt = f"The model has no edge for {pairs}, but the checks speak against that: see below."
    return Section(section.title, *section.blocks, doubt)


def _bounded(analysis: AdaptiveAnalysis, most: int) -> Iterator[Block]:
    refuted, places = set(analysis.refuted), analysis.selection.locations
    by_verdict: dict[str, list[tuple[str, str, float]]] = {verdict: [] for verdict in _VERDICTS}
    forbidden, undecided, no_evidence = by_verdict.values()
    tests = analysis.tests_of_absent[["response", "variable", "p_value"]]
    for response, variable, p_value in tests.values:
        pair = frozenset([response, variable])
        free = undecided if pair in refuted else no_evidence
        listed = forbidden if pair in analysis.selection.rules.forbidden else free
        listed.append((response, variable, p_value))

    shown = {frozenset(test[:2]) for listed in by_verdict.values() for test in listed[:most]}
    bounds = analysis.bounds(shown)
    held = "the rest of the same and earlier blocks"
    if analysis.selection.rules.dashed:
        held = "the rest of the earlier blocks, and not the other responses"

    def row(response: str, variable: str, p_value: float) -> tuple[str, ...]:
        if not (effect := bounds.get(frozenset([response, variable]))):
            return response, variable, p_figure(p_value), "", "–"
        effect = per_step(effect, places)
        far_end = max(effect.low, effect.high, key=abs)
        return response, variable, p_figure(p_value), _change(effect.key), number(far_end, 2)

    for verdict, pairs in by_verdict.items():
        if pairs:
            yield from (_VERDICTS[verdict].format(held), Caption(verdict))
            columns = ["response", "variable", "p", "change in", "at most"]
            yield pd.DataFrame(starmap(row, pairs[:most]), columns=columns)
        if len(pairs) > most:
            yield f"… and {len(pairs) - most:,} more, which `.absent` and --json give."


def _change(key: EffectKey) -> str:
    """Say what an average difference is of, and between whom."""
    if isinstance(key.outcome, Versus | Share):
        return f"chance of being {key.outcome.level}, {key.contrast}"
    return f"{key.outcome or 'mean'}, {key.contrast}"
