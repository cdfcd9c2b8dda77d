"""`analyse`: from a table and an order to a chosen, checked and explained model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import pandas as pd

from chaingraph.analysis.edges import (
    ROUGH,
    absent_tests,
    crude_and_adjusted,
    reversals,
)
from chaingraph.analysis.missingness import Missingness
from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.diagnostics.diagnosis import LEVEL, Diagnosis, diagnosed
from chaingraph.display.numbers import p_text
from chaingraph.display.summary import Result, Summary, plain
from chaingraph.errors import Error, counted, listing
from chaingraph.families.base import Fit
from chaingraph.fitting.chains import step_fits, step_name
from chaingraph.inference.simulation import Budget
from chaingraph.search.resampling import RESAMPLES, Stability, check_resampling, resampled
from chaingraph.search.rules import Options, Rules
from chaingraph.search.selection import Selection
from chaingraph.structure.independence import Independence
from chaingraph.structure.margins import free_margins
from chaingraph.structure.names import Variables

# Sizes, never times, decide what is skipped, so that every machine gives the same answer.
_MOST_RESAMPLING_WORK = 12_000
_FEWER_RESAMPLES = (RESAMPLES, 50, 25)
_MOST_ABSENT, _MOST_ABSENT_WORK = 120, 600_000  # pairs, and pairs times rows
_MOST_EDGES, _MOST_CHECK_WORK = 300, 20_000_000  # the work is variables squared times rows
_EM_COST = 4
_SIMULATION_WORK = 1500
_MOST_MARGINS = 12
_MOST_DOUBTS = 5


@dataclass(frozen=True, repr=False)
class Analysis(Result):
    """The data as read, the chosen model, what it says and how far to trust it.

    A part that was left out for its size is None, and `skipped` says why.
    """

    selection: Selection
    edges: pd.DataFrame | None  # crude and adjusted effects
    absent: pd.DataFrame | None  # the test of each absent edge
    diagnosis: Diagnosis | None
    stability: Stability | None
    skipped: Sequence[str]

    @property
    def data(self) -> Data:
        return self.selection.data

    @property
    def fit(self) -> Any:
        """The fit of the chosen model: a `ChainFit` if there was an order."""
        return self.selection.fit

    @property
    def steps(self) -> list[Fit[Any]]:
        return step_fits(self.fit)

    @cached_property
    def missing(self) -> Missingness | None:
        """Who lacks which values, or None if nobody lacks any."""
        return Missingness.of(self.fit, self.data)

    @property
    def rivals(self) -> pd.DataFrame | None:
        """The models that came closest, with their distance in the criterion."""
        return self.selection.fit.rivals

    @property
    def left_out(self) -> list[str]:
        """The columns that the order did not name."""
        return self.selection.left_out

    @cached_property
    def margins(self) -> list[Variables]:
        """Sets of variables that may be analysed without the rest, if the model holds.

        Under EM there are none, because the rest may tell what a margin lacks.
        """
        return [] if self.fit.em else free_margins(self.fit.model, _MOST_MARGINS)

    @cached_property
    def refuted(self) -> list[Variables]:
        """Pairs with no edge that fail a check, or their own test in a step that does not fit."""
        failed = self.diagnosis.failed if self.diagnosis else []
        misfits = {check.response for check in failed if check.check == "fit"}
        names = {n for s in self.steps if step_name(s) in misfits for n in s.model.responses}
        pairs = {check.pair for check in failed if check.pair}
        pairs.update(frozenset([u, v]) for u, v, _ in self._significant() if u in names)
        return sorted(pairs - self.selection.edges, key=sorted)

    @cached_property
    def independences(self) -> list[Independence]:
        """What each response was found not to depend on, unless a check found otherwise."""
        selection, found = self.selection, []
        unsettled = selection.rules.forbidden.union(
            self.refuted, *(search.doubts.unsettled for search in selection.searches)
        )
        doubtful = frozenset[str]().union(*unsettled)
        for a, b, given in selection.fit.model.independences():
            if settled := b - {name for name in b & doubtful if a | {name} in unsettled}:
                found.append(Independence(a, settled, given))
        return found

    @property
    def reversals(self) -> list[str]:
        """A sentence for each instance of Simpson's paradox."""
        return [] if self.edges is None else list(reversals(self.edges, self.steps))

    @cached_property
    def warnings(self) -> list[str]:
        """What casts doubt on the chosen model."""
        findings = self.diagnosis.findings if self.diagnosis else []
        return [*self.selection.warnings, *findings, *self._close_calls()]

    def summary(self) -> Summary:
        from chaingraph.analysis.account import account

        return account(self)

    def to_dict(self) -> dict[str, Any]:
        names = (
            *("left_out", "warnings", "independences", "refuted", "edges", "reversals", "absent"),
            *("diagnosis", "stability", "margins", "missing", "skipped", "fit"),
        )
        parts = {name: getattr(self, name) for name in names}
        return plain(data=self.data, order=self.selection.rules.blocks, **parts)

    def _significant(self) -> list[tuple[str, str, float]]:
        """The absent edges that a test would keep."""
        return [
            (row["response"], row["variable"], row["p_value"])
            for row in ([] if self.absent is None else self.absent.to_dict("records"))
            if row["p_value"] < LEVEL and row["method"] != ROUGH
        ]

    def _close_calls(self) -> list[str]:
        forbidden = self.selection.rules.forbidden
        close = [
            f"{u} with {v} ({p_text(p)})"
            for u, v, p in self._significant()
            if {u, v} not in forbidden
        ]
        if self.absent is None or not close:
            return []
        return [
            f"Of {counted(len(self.absent), 'absent edge')}, a test at 5% would keep "
            f"{listing(close, _MOST_DOUBTS)}. Use `keep` for an edge that the study is about."
        ]


def analyse(
    data: Source,
    *,
    resamples: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    **options: Unpack[Options],
) -> Analysis:
    """Select a model, check it and explain it. The other options are those of `select`.

    Args:
        data: `Data`, a path or a dataframe.
        resamples: For the stability of the edges. By default 100, or fewer for a long search.
        seed: Fixes the resamples, and the simulated p-values.
        jobs: The cores for resampling, by default all that help.
    """
    check_resampling(resamples, seed, jobs, fewest=0)
    data = as_data(data)
    selection = Selection.run(data, Rules.of(data, options))
    fit, rows, skipped = selection.fit, len(data.table), list[str]()
    edge_count = len(selection.edges)
    absent_count = sum(s.candidates.lattice.count(2) for s in selection.searches) - edge_count
    affordable = [r for r in _FEWER_RESAMPLES if r * selection.work <= _MOST_RESAMPLING_WORK]

    def part(what: str, small: bool, instead: str, make: Callable[[], Any]) -> Any:
        if not small:
            skipped.append(f"{what}: skipped for size. {instead}")
            return None
        try:
            return make()
        except Error as error:
            skipped.append(f"{what}: {error}")
            return None

    separated = frozenset[str]().union(
        *(s.model.responses for s in step_fits(fit) if not s.converged)
    )
    edges = part(
        "Crude effects",
        edge_count <= _MOST_EDGES,
        "`fit.effects()` gives the adjusted ones.",
        lambda: crude_and_adjusted(step_fits(fit), data, selection.pooled),
    )
    absent = part(
        "Tests of absent edges",
        absent_count <= _MOST_ABSENT
        and absent_count * rows * (_EM_COST if fit.em else 1) <= _MOST_ABSENT_WORK,
        "Use `test` or `compare` for those that matter.",
        lambda: absent_tests(selection.searches, separated, seed, Budget(_SIMULATION_WORK)),
    )
    if absent is not None and (rough := (absent["method"] == ROUGH).sum()):
        skipped.append(
            f"Simulating the tests of {counted(rough, 'absent edge')}: skipped for size. Their "
            "p-values are marked rough, and `compare` gives ones that hold."
        )
    diagnosis = part(
        "Checks",
        len(fit.variables) ** 2 * rows <= _MOST_CHECK_WORK,
        "`diagnose` runs them.",
        lambda: diagnosed(fit, data, seed, Budget(_SIMULATION_WORK)),
    )
    stability = None
    if resamples != 0:
        stability = part(
            "Stability",
            bool(resamples or affordable),
            "Give a number of `resamples` to run it.",
            lambda: resampled(selection, resamples or affordable[0], seed, jobs),
        )
    return Analysis(selection, edges, absent, diagnosis, stability, skipped)
