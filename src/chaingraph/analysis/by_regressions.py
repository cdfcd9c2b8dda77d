"""The default analysis, whose tests and intervals hold after the search."""

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from chaingraph.analysis.crude import Adjustment, beside_crude, by_edge, crude_after_search
from chaingraph.analysis.edges import TEST_COLUMNS
from chaingraph.analysis.hiding import has_many_names
from chaingraph.analysis.overview import Analysis
from chaingraph.diagnostics.diagnosis import LEVEL, Diagnosis, diagnosed
from chaingraph.diagnostics.findings import Check, one_of_each_kind
from chaingraph.diagnostics.tables import CELL_COLUMNS
from chaingraph.families.effects import Effect, EffectWalds, effect_table, effects_of
from chaingraph.inference.simulation import Budget
from chaingraph.notes import Note, caution
from chaingraph.progress import shown
from chaingraph.search.adaptive.adjusted import Adjusted, Typical
from chaingraph.search.adaptive.growth import Left
from chaingraph.search.adaptive.selection import AdaptiveSelection
from chaingraph.structure.names import Variables

_METHOD = "robust regression"


@dataclass(frozen=True, repr=False)
class AdaptiveAnalysis(Analysis):
    selection: AdaptiveSelection

    def settle(self) -> None:
        """Work out all that the printed summary shows, side by side, in few passes."""
        sources, together = self.selection.adjusted, self.data.table.together
        together([lambda: self.fit, lambda: self._crude, *(s.prepare for s in sources.values())])
        effects = (step.adjusted for step in self.steps if step.adjusted)
        tasks: list[Callable[[], object]] = [*effects, self.find_typicals, lambda: self.missing]
        together(tasks)

    @cached_property
    @shown("Finding effects")
    def adjustments(self) -> Sequence[Adjustment]:
        # A factor with so many levels is only conditioned on, and some of its pairs flip by chance.
        nuisances = {
            n for n in self.selection.rules.given if has_many_names(self.data.variables[n])
        }
        return [
            row._replace(reversed=False) if pair & nuisances else row
            for pair, effects in by_edge(self.fit).items()
            for row in beside_crude(effects, self._crude.get(pair, []), self.selection.locations)
        ]

    @cached_property
    def present(self) -> pd.DataFrame:
        return self._tests(present=True)

    @cached_property
    def absent(self) -> pd.DataFrame:
        """The test of each absent edge, with the largest average effect that the data allow."""
        every = self.bounds({pair.names for pair in self.selection.pairs}).values()
        bounds = effect_table(every).drop(columns=["where", "se", "p_value"])
        bounds["largest"] = np.where(
            bounds["upper"] >= -bounds["lower"], bounds["upper"], bounds["lower"]
        )
        return self.tests_of_absent.merge(bounds, "left", ["response", "variable"])

    @shown("Finding effects")
    def bounds(self, pairs: Container[Variables]) -> dict[Variables, Effect]:
        """Return the average effect that reaches furthest from none, for pairs with no edge."""

        def averages(name: str, source: Adjusted) -> EffectWalds:
            absent = self.selection.reported(name, False)
            wanted = [other for other in absent if frozenset([name, other]) in pairs]
            return source.averages(wanted, "difference")

        widest: dict[Variables, Effect] = {}
        found = self.data.table.together(
            partial(averages, *each) for each in self.selection.adjusted.items()
        )
        for keys, wald in chain.from_iterable(found):
            for effect in effects_of(keys, wald, 0.95):
                earlier = widest.setdefault(effect.key.pair, effect)
                if _far_end(effect) > _far_end(earlier):
                    widest[effect.key.pair] = effect
        return widest

    @cached_property
    @shown("Checking")
    def diagnosis(self) -> Diagnosis | None:
        return self._part("checks", self._checked)

    @cached_property
    def warnings(self) -> list[str]:
        """What the analysis could not mend, with one sentence for each kind."""
        return [*self._worded(self.doubts), *self.close_calls]

    def typical(self, pair: Variables) -> Typical | None:
        """Return one average effect for an edge, or None if the data determine none."""
        for name in filter(self.selection.adjusted.__contains__, sorted(pair)):
            if pair <= {name, *self.selection.reported(name, True)}:
                return self.typical_of(name, pair - {name})[pair]
        return None

    @shown("Finding effects")
    def typical_of(
        self, name: str, others: Iterable[str] | None = None
    ) -> dict[Variables, Typical | None]:
        """Return the `typical` effects of some edges of one response, by default of all."""
        others = self.selection.reported(name, True) if others is None else others
        pairs = {other: frozenset([name, other]) for other in others}
        if wanted := [other for other, pair in pairs.items() if pair not in self._typical]:
            found = {t.effect.key.pair: t for t in self.selection.adjusted[name].typical(wanted)}
            self._typical.update((pairs[other], found.get(pairs[other])) for other in wanted)
        return {pair: self._typical[pair] for pair in pairs.values()}

    def find_typicals(self) -> None:
        """Work out the `typical` effects of all edges, which is far quicker than one at a time."""
        self.data.table.together(partial(self.typical_of, n) for n in self.selection.adjusted)

    @cached_property
    def _typical(self) -> dict[Variables, Typical | None]:
        return {}

    @cached_property
    def tests_of_absent(self) -> pd.DataFrame:
        return self._tests(present=False)

    @property
    def omissions(self) -> list[Note]:
        _ = self.diagnosis  # the other parts are never left out
        return self._omitted

    @property
    def _unbounded(self) -> list[str]:
        return []  # its regressions are kept finite

    @cached_property
    def strengths(self) -> dict[Variables, float]:
        """The partial correlation of each edge, on the scale of its link."""
        selection = self.selection
        return {
            pair.names: pair.strength for pair in selection.pairs if pair.names in selection.edges
        }

    @cached_property
    def doubts(self) -> list[Note]:
        failed = self.diagnosis.failed if self.diagnosis else []
        return [*self.selection.warnings, *one_of_each_kind(failed)]

    @property
    def _level_of_close_calls(self) -> float:
        """Among many absent edges, one in twenty is rejected by chance, and that is no warning."""
        return LEVEL / max(len(self.tests_of_absent), 1)

    @cached_property
    def _regressions(self) -> AdaptiveSelection:
        return self.selection

    @cached_property
    def _crude(self) -> dict[Variables, list[Effect]]:
        selection = self.selection
        tasks = {
            frozenset([name, other]): partial(crude_after_search, source, other)
            for name, source in selection.adjusted.items()
            for other in selection.reported(name, True)
        }
        return dict(zip(tasks, self.data.table.together(tasks.values()), strict=True))

    def _tests(self, present: bool) -> pd.DataFrame:
        selection = self.selection
        rows = [
            (pair.response, pair.variable, test.statistic, test.df, test.p_value, _METHOD)
            for pair in selection.pairs
            if (pair.names in selection.edges) == present
            for test in [pair.test]
        ]
        table = pd.DataFrame(rows, columns=TEST_COLUMNS).astype(
            {"statistic": float, "p_value": float}
        )
        return table.sort_values("p_value", kind="stable", ignore_index=True)

    def _checked(self) -> Diagnosis:
        """Check the tables as `diagnose` does. A regression's checks are the terms it lacks."""
        selection, budget, seed = self.selection, Budget(), self.options["seed"]
        tables = {search.block for search in selection.searches}
        parts = [
            diagnosed(step, selection.workspace, seed, budget)
            for step in self.steps
            if step.model.responses in tables
        ]
        made = [check for part in parts for check in part.made]
        made += (
            _check(name, left)
            for name, source in selection.adjusted.items()
            if not any(name in block for block in tables)
            for left in source.nodewise.growths[name].left
        )
        cells = [part.cells for part in parts if len(part.cells)]
        return Diagnosis(
            made,
            pd.concat(cells, ignore_index=True) if cells else pd.DataFrame(columns=CELL_COLUMNS),
            [note for part in parts for note in part.remarks],
        )


def _far_end(effect: Effect) -> float:
    return max(abs(effect.low), abs(effect.high))


def _check(name: str, left: Left) -> Check:
    """Return the check of a term that the search left out, allowing for the number tried."""
    first, *others = left.names
    if left.check == "curvature":
        finding = caution("curved", [name], other=first)
    elif left.check == "interaction":
        finding = caution("effect modified", [name], other=first, modifier=others[0])
    else:
        finding = caution("odds not proportional", [name], other=first)
    p_value = min(1.0, left.among * float(chdtrc(left.df, left.statistic)))
    return Check(name, left.check, ":".join(left.names), left.statistic, left.df, p_value, finding)
