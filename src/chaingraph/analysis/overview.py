"""`analyse`: from a table and an order to a chosen, checked and explained model."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Unpack

import pandas as pd

from chaingraph.analysis.crude import Adjustment, adjustment_table, adjustments, reversals
from chaingraph.analysis.edges import ROUGH, edge_tests
from chaingraph.analysis.missingness import Missingness
from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.diagnostics.diagnosis import LEVEL, Diagnosis, diagnosed
from chaingraph.errors import Error, checked_seed
from chaingraph.families.base import Fit
from chaingraph.fitting.chains import step_fits, step_name, step_names
from chaingraph.inference.simulation import Budget
from chaingraph.notes import Note, Severity, caution, inform, unsafe
from chaingraph.progress import shown
from chaingraph.results import Drawable, Reported, Result, plain, worded
from chaingraph.search.resampling import RESAMPLES, Stability, check_resampling, resampled
from chaingraph.search.rules import Rules, SearchOptions
from chaingraph.search.selection import Selection
from chaingraph.structure.chain import AnyModel
from chaingraph.structure.independence import Independence
from chaingraph.structure.margins import free_margins
from chaingraph.structure.names import Variables

# Sizes, never times, decide what is skipped, so that every machine gives the same answer.
_MOST_RESAMPLING_WORK = 12_000
_FEWER_RESAMPLES = (RESAMPLES, 50, 25)
_MOST_ABSENT, _MOST_ABSENT_WORK = 120, 600_000  # pairs, and pairs times rows
_MOST_EDGES, _MOST_CHECK_WORK = 300, 20_000_000  # the work is variables squared times rows
_MOST_PRESENT_WORK = 5_000_000
_EM_COST = 4
_SIMULATION_WORK = 1500
_MOST_MARGINS = 12


@dataclass(frozen=True, repr=False)
class Analysis(Result, Drawable, Reported):
    """The data as read, the chosen model, what it says and how far to trust it.

    Attributes:
        adjustments: Each effect beside the crude one, as values. `edges` is their table.
        absent: The test of each absent edge.
        diagnosis: The checks of the chosen model.
        stability: How often the search finds each edge in resamples.
        omissions: Why each part that is None was left out.
    """

    selection: Selection
    adjustments: Sequence[Adjustment] | None
    absent: pd.DataFrame | None
    diagnosis: Diagnosis | None
    stability: Stability | None
    omissions: Sequence[Note]
    options: Mapping[str, Any]  # as they were given

    @property
    def data(self) -> Data:
        return self.selection.data

    @property
    def fit(self) -> Fit[AnyModel]:
        """The fit of the chosen model: a `ChainFit` if there was an order."""
        return self.selection.fit

    @property
    def steps(self) -> list[Fit[Any]]:
        return step_fits(self.fit)

    @cached_property
    def edges(self) -> pd.DataFrame | None:
        """Each effect, crude and adjusted."""
        return None if self.adjustments is None else adjustment_table(self.adjustments)

    @property
    def skipped(self) -> list[str]:
        """A sentence on each part that was left out."""
        return worded(self.omissions)

    @cached_property
    def missing(self) -> Missingness | None:
        """Who lacks which values, or None if nobody lacks any."""
        return Missingness.of(self.fit, self.data)

    @cached_property
    def present(self) -> pd.DataFrame | None:
        """For each edge, the test of dropping it. None if they are too many."""
        selection, cost = self.selection, len(self.data.table) * (_EM_COST if self.fit.em else 1)
        if (
            len(selection.edges) > 2 * _MOST_EDGES
            or len(selection.edges) * cost > _MOST_PRESENT_WORK
        ):
            return None
        return edge_tests(
            selection, True, _separated(self.fit), self.options["seed"], Budget(_SIMULATION_WORK)
        )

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
        selection, statements = self.selection, []
        unsettled = selection.rules.forbidden.union(
            self.refuted, *(search.doubts.unsettled for search in selection.searches)
        )
        doubtful = frozenset[str]().union(*unsettled)
        for a, b, given in selection.fit.model.independences():
            if settled := b - {name for name in b & doubtful if a | {name} in unsettled}:
                statements.append(Independence(a, settled, given))
        return statements

    @property
    def reversals(self) -> list[str]:
        """A sentence for each instance of Simpson's paradox."""
        return worded(reversals(self.adjustments or (), self.steps))

    @cached_property
    def invalidating(self) -> list[str]:
        """What makes the figures themselves unsafe: a selective loss, or a fit with no estimate."""
        fit, notes = self.fit, list(self.missing.remarks if self.missing else [])
        # A lone step is the fit itself.
        steps = [step for step in self.steps if not step.converged]
        if fit.em and fit not in steps:
            notes += [note for note in fit.remarks if note.severity is Severity.UNSAFE]
        for step in steps:
            doubts = (note for note in step.remarks if note.severity is not Severity.INFORMATION)
            notes += [unsafe("of a step", step_names(step), note=note) for note in doubts]
        effects = (row.adjusted for row in self.adjustments or ())
        if fit.converged and (unbounded := [e.key.label for e in effects if math.isinf(e.value)]):
            notes.append(
                unsafe("unbounded effects", dict.fromkeys(unbounded), count=len(unbounded))
            )
        return worded(notes)

    @cached_property
    def warnings(self) -> list[str]:
        """What casts doubt on the chosen model."""
        findings = self.diagnosis.findings if self.diagnosis else []
        return [*worded(self.selection.warnings), *findings, *self.close_calls, *self.unordered]

    @property
    def unordered(self) -> list[str]:
        """A sentence on the ordinal variables whose order a joint model does not use."""
        rated = {name for name in self.data.ordinal if self.data.sizes[name] > 2}
        together = (step.model.responses & rated for step in self.steps)
        return worded(caution("order not used", names) for names in together if len(names) > 1)

    def to_dict(self) -> dict[str, Any]:
        findings = ("left_out", "invalidating", "warnings", "independences", "refuted", "edges")
        doubts = ("reversals", "absent", "diagnosis", "stability", "margins", "missing", "skipped")
        parts = self._plain(*findings, *doubts, "fit")
        return plain(data=self.data, order=self.selection.rules.blocks) | parts

    def _significant(self) -> list[tuple[str, str, float]]:
        """The absent edges that a test would keep."""
        return [
            (row["response"], row["variable"], row["p_value"])
            for row in ([] if self.absent is None else self.absent.to_dict("records"))
            if row["p_value"] < LEVEL and row["method"] != ROUGH
        ]

    @property
    def close_calls(self) -> list[str]:
        """A sentence on the absent edges that a test would keep."""
        forbidden = self.selection.rules.forbidden
        close = [
            inform("pair and p", first=u, second=v, p=p)
            for u, v, p in self._significant()
            if {u, v} not in forbidden
        ]
        if self.absent is None or not close:
            return []
        return worded(
            [caution("close calls", pairs=close, count=len(close), absent=len(self.absent))]
        )


@shown("Analysing")
def analyse(
    data: Source,
    *,
    resamples: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    **options: Unpack[SearchOptions],
) -> Analysis:
    """Select a model, check it and explain it.

    Args:
        data: `Data`, a path or a dataframe.
        resamples: For the stability of the edges. By default 100, or fewer for a long search.
        seed: Fixes the resamples, and the simulated p-values.
        jobs: The cores for resampling, by default all that help.
        order: Blocks of variables, the explanatory first, as in "a, b < c".
        vcov: "robust" or "model", for the standard errors and the tests of edges, as in `fit`. It
            does not change the model that is chosen.
        **options: The other options of `select`.

    Returns:
        An `Analysis`, with the chosen `fit`, its `edges`, its `diagnosis` and its `stability`.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("admissions")
        >>> analysis = cg.analyse(data, order="gender < department < admission", resamples=0)
        >>> analysis.fit.model.implies("admission", "gender", given="department")
        True
    """
    check_resampling(resamples, jobs, fewest=0)
    seed, data = checked_seed(seed), as_data(data, with_design=True)
    rules = Rules.of(data, options)
    data = data.in_memory(rules.variables)
    selection = Selection.run(data, rules)
    fit, rows, skipped = selection.fit, len(data.table), list[Note]()
    edge_count = len(selection.edges)
    absent_count = sum(s.candidates.lattice.count(2) for s in selection.searches) - edge_count
    affordable = [r for r in _FEWER_RESAMPLES if r * selection.work <= _MOST_RESAMPLING_WORK]

    def part(what: str, small: bool, make: Callable[[], Any]) -> Any:
        if not small:
            skipped.append(inform("skipped", part=what))
            return None
        try:
            return make()
        except Error as error:
            skipped.append(caution("part failed", part=what, reason=str(error)))
            return None

    edges = part(
        "crude",
        edge_count <= _MOST_EDGES,
        lambda: adjustments(step_fits(fit), selection.workspace, selection.pooled, rules.vcov),
    )
    absent = part(
        "absent",
        absent_count <= _MOST_ABSENT
        and absent_count * rows * (_EM_COST if fit.em else 1) <= _MOST_ABSENT_WORK,
        lambda: edge_tests(selection, False, _separated(fit), seed, Budget(_SIMULATION_WORK)),
    )
    if absent is not None and (rough := (absent["method"] == ROUGH).sum()):
        skipped.append(inform("rough tests", count=int(rough)))
    diagnosis = part(
        "checks",
        len(fit.variables) ** 2 * rows <= _MOST_CHECK_WORK,
        lambda: diagnosed(fit, selection.workspace, seed, Budget(_SIMULATION_WORK)),
    )
    stability = None
    if resamples != 0:
        stability = part(
            "stability",
            bool(resamples or affordable),
            lambda: resampled(selection, resamples or affordable[0], seed, jobs),
        )
    asked = {**options, "resamples": resamples, "seed": seed}
    return Analysis(selection, edges, absent, diagnosis, stability, skipped, asked)


def _separated(fit: Fit[Any]) -> Variables:
    return frozenset[str]().union(*(s.model.responses for s in step_fits(fit) if not s.converged))
