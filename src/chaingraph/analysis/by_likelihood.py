"""The analysis after a search by likelihood, whose figures are those of the chosen model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from chaingraph.analysis.crude import Adjustment, adjustments
from chaingraph.analysis.edges import ROUGH, edge_tests
from chaingraph.analysis.overview import Analysis
from chaingraph.diagnostics.diagnosis import Diagnosis, diagnosed
from chaingraph.inference.simulation import Budget
from chaingraph.notes import inform
from chaingraph.search.adaptive.selection import AdaptiveSelection
from chaingraph.search.likelihood import LikelihoodSelection
from chaingraph.search.rules import RegressionOptions, Rules

# Sizes, never times, decide what is skipped, so that every machine gives the same answer.
_MOST_ABSENT, _MOST_ABSENT_WORK = 120, 600_000  # pairs, and pairs times rows
_MOST_EDGES, _MOST_CHECK_WORK = 300, 20_000_000  # the work is variables squared times rows
_MOST_PRESENT_WORK = 5_000_000
_EM_COST = 4


@dataclass(frozen=True, repr=False)
class LikelihoodAnalysis(Analysis):
    selection: LikelihoodSelection

    @cached_property
    def adjustments(self) -> Sequence[Adjustment] | None:
        selection = self.selection
        paired = partial(
            adjustments, self.steps, selection.workspace, selection.pooled, selection.rules.vcov
        )
        return self._part("crude", paired, len(selection.edges) <= _MOST_EDGES)

    @cached_property
    def present(self) -> pd.DataFrame | None:
        count = len(self.selection.edges)
        is_small = count <= 2 * _MOST_EDGES and count * self._cost <= _MOST_PRESENT_WORK
        return self._tests(present=True) if is_small else None

    @cached_property
    def absent(self) -> pd.DataFrame | None:
        pairs = sum(search.candidates.lattice.count(2) for search in self.selection.searches)
        count = pairs - len(self.selection.edges)
        is_small = count <= _MOST_ABSENT and count * self._cost <= _MOST_ABSENT_WORK
        absent = self._part("absent", partial(self._tests, present=False), is_small)
        if absent is not None and (rough := (absent["method"] == ROUGH).sum()):
            self._omitted.append(inform("rough tests", count=int(rough)))
        return absent

    @cached_property
    def diagnosis(self) -> Diagnosis | None:
        workspace, seed = self.selection.workspace, self.options["seed"]
        is_small = len(self.fit.variables) ** 2 * len(self.data.table) <= _MOST_CHECK_WORK
        return self._part(
            "checks", partial(diagnosed, self.fit, workspace, seed, Budget()), is_small
        )

    @cached_property
    def _regressions(self) -> AdaptiveSelection:
        asked = self.selection.rules
        options: RegressionOptions = {
            "order": asked.blocks if asked.ordered else None,
            "given": asked.given,
            "missing": "drop" if asked.missing == "drop" else "impute",
        }
        rules = Rules.by_regressions(self.data, options, "A regression for each variable")
        return AdaptiveSelection.run(
            self.data, replace(rules, vcov=asked.vcov), self.options["seed"]
        )

    @property
    def _cost(self) -> int:
        return len(self.data.table) * (_EM_COST if self.fit.em else 1)

    def _tests(self, present: bool) -> pd.DataFrame:
        separated = frozenset[str]().union(
            *(s.model.responses for s in self.steps if not s.converged)
        )
        return edge_tests(self.selection, present, separated, self.options["seed"], Budget())
