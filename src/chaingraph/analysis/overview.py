"""An analysis: a chosen model, what it says, and how far to trust it."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from chaingraph.analysis.crude import Adjustment, adjustment_table, reversals
from chaingraph.analysis.edges import ROUGH
from chaingraph.analysis.exposure.answer import ExposureEffect
from chaingraph.analysis.exposure.question import Question
from chaingraph.analysis.hiding import code_numbers, hidden_in, hiding, with_codes_numbered
from chaingraph.analysis.missingness import Missingness
from chaingraph.analysis.paper.edges import EdgesTable, table_of_edges
from chaingraph.analysis.paper.effects import EffectsTable, table_of_search
from chaingraph.data.dataset import Data
from chaingraph.diagnostics.diagnosis import LEVEL, Diagnosis
from chaingraph.errors import Error, check_choice
from chaingraph.families.averages import SCALES
from chaingraph.families.base import Fit
from chaingraph.families.effects import Effect, average_table, effects_of
from chaingraph.families.intervals import critical_value
from chaingraph.fitting.chains import step_fits, step_names
from chaingraph.notes import Note, Severity, caution, inform, unsafe
from chaingraph.progress import shown
from chaingraph.results import Drawable, Reported, Result, plain, rows_called, worded
from chaingraph.search.adaptive.selection import AdaptiveSelection
from chaingraph.search.chosen import Selection
from chaingraph.search.resampling import Stability
from chaingraph.search.rules import SearchOptions
from chaingraph.search.selection import selected
from chaingraph.structure import graphs
from chaingraph.structure.chain import AnyModel
from chaingraph.structure.independence import Independence
from chaingraph.structure.margins import free_margins
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables

_MOST_MARGINS = 12
Made = TypeVar("Made")


@dataclass(frozen=True, repr=False)
class Analysis(Result, Drawable, Reported):
    """The data as read, the chosen model, what it says and how far to trust it.

    Each part is worked out when it is first wanted.

    Attributes:
        stability: How often the search finds each edge in resamples.
    """

    selection: Selection
    stability: Stability | None
    options: Mapping[str, Any]  # as they were given
    _omitted: list[Note]
    question: Question | None = None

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
    @shown("Finding the effect")
    def effect(self) -> ExposureEffect | None:
        """The effect of the `exposure` on the `outcome`, if those were named."""
        return self.question and ExposureEffect.of(self._regressions, self.question)

    @cached_property
    def nodes(self) -> pd.DataFrame:
        """A row for each variable: its `family`, the share `explained`, and its `strength`.

        The share is that of its squared error which its neighbours in the same and earlier blocks
        remove, or with dashed lines those in earlier blocks alone.
        Its strength is the sum of the partial correlations of all its `edges`.
        """
        fit, strengths, sources = self.fit, self.strengths or {}, {}
        with suppress(Error):  # a covariance matrix, say, allows no regressions
            sources = self._regressions.adjusted
        graph, rows = graphs.adjacency(self.selection.edges), []
        tasks = (partial(s.explained, graph.get(name, ())) for name, s in sources.items())
        shares = dict(zip(sources, self.data.table.together(tasks), strict=True))
        for name in fit.variables:
            others, source = graph.get(name, frozenset[str]()), sources.get(name)
            family = source.nodewise.growths[name].family if source else None
            explained = shares.get(name, math.nan)
            strength = sum(strengths.get(frozenset([name, other]), math.nan) for other in others)
            rows.append((name, family, explained, float(strength), len(others)))
        return pd.DataFrame(rows, columns=["variable", "family", "explained", "strength", "edges"])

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
        return Missingness.of(self.fit, self.data, self.selection.rules.missing == "impute")

    @cached_property
    @abstractmethod
    def adjustments(self) -> Sequence[Adjustment] | None:
        """Each effect beside the crude one, as values. `edges` is their table."""

    @cached_property
    @abstractmethod
    def present(self) -> pd.DataFrame | None:
        """The test of each edge."""

    @cached_property
    @abstractmethod
    def absent(self) -> pd.DataFrame | None:
        """The test of each absent edge."""

    @cached_property
    @abstractmethod
    def diagnosis(self) -> Diagnosis | None:
        """The checks of the chosen model."""

    @cached_property
    @abstractmethod
    def _regressions(self) -> AdaptiveSelection:
        """The regressions that give the average effects."""

    @property
    def allows_for_search(self) -> bool:
        """Whether the intervals and p-values hold, though the model was chosen on the same data."""
        return self.selection.rules.adaptive

    @cached_property
    def strengths(self) -> dict[Variables, float] | None:
        """The partial correlation of each edge, as √(1 − exp(−G²/n)) from its test."""
        if self.present is None:
            return None
        people = {name: step.n for step in self.steps for name in step.model.responses}
        return {
            frozenset([u, v]): math.sqrt(-math.expm1(-value / people[u])) if df else math.nan
            for u, v, value, df in self.present.iloc[:, :4].to_numpy()
        }

    @property
    def imputations(self) -> int:
        """The number of completed copies of the data that the figures pool, or 0."""
        return max(step.errors.imputations for step in self.steps)

    @property
    def omissions(self) -> list[Note]:
        """Why each part that is None was left out."""
        _ = self.adjustments, self.absent, self.diagnosis
        return self._omitted

    @shown("Averaging")
    def average_effects(self, scale: str = "difference", *, level: float = 0.95) -> pd.DataFrame:
        """Return the average effect for every pair that the order allows, joined or not.

        Each is adjusted for the other variables of its block and of earlier ones, and holds after
        the search. With dashed lines it is adjusted for the earlier blocks alone.
        Within a block, each of a pair is the response in turn. The columns are those of
        a fit's `average_effects`, and `edge`.

        Args:
            scale: "difference", "ratio" or "odds ratio".
            level: The confidence level of the intervals.

        Returns:
            A data frame with a row for each comparison.

        Examples:
            >>> import chaingraph as cg
            >>> analysis = cg.analyse(cg.example("nhefs"), order="age < quit < gain", resamples=0)
            >>> analysis.average_effects()["variable"].tolist()
            ['age', 'age', 'quit']
        """
        check_choice("scale", scale, SCALES)
        critical_value(level)
        found = self.data.table.together(
            partial(source.averages, source.nodewise.candidates(name), scale)
            for name, source in self._regressions.adjusted.items()
        )
        effects = [e for each in chain.from_iterable(found) for e in effects_of(*each, level)]
        joined = np.array(
            [effect.key.pair in self.selection.edges for effect in effects], dtype=bool
        )
        return average_table(effects, scale).assign(edge=joined)

    @shown("Finding effects")
    def effects_table(self, response: str | None = None) -> EffectsTable:
        """Return crude and adjusted effects as a journal sets them, with numbers and events.

        Every variable that the order allows has its rows, with or without an edge, and the
        adjusted figures hold after the search.

        Args:
            response: By default, each one that comes after some other variable.

        Returns:
            An `EffectsTable`, which prints, and which `save_tables` writes to Word, Excel or CSV.

        Examples:
            >>> import chaingraph as cg
            >>> analysis = cg.analyse(cg.example("nhefs"), order="age < quit < gain", resamples=0)
            >>> "quit" in str(analysis.effects_table("gain"))
            True
        """
        return table_of_search(self._regressions, response)

    @shown("Finding effects")
    def edges_table(self) -> EdgesTable:
        """Return the edges as a paper on a network lists them, the strongest first.

        Each has its partial correlation, its test, its stability, and its crude and adjusted
        effects.

        Returns:
            An `EdgesTable`, which prints, and which `save_tables` writes to Word, Excel or CSV.

        Examples:
            >>> import chaingraph as cg
            >>> analysis = cg.analyse(cg.example("nhefs"), order="age < quit < gain", resamples=0)
            >>> analysis.edges_table().save_tables("edges.docx")
        """
        return table_of_edges(
            self.selection,
            self.adjustments or (),
            self.strengths or {},
            self.present,
            self.stability,
        )

    def _part(self, what: str, make: Callable[[], Made], small: bool = True) -> Made | None:
        """Return a part of the analysis, or None with a note on why it is left out."""
        if not small:
            self._omitted.append(inform("skipped", part=what))
            return None
        try:
            return make()
        except Error as error:
            self._omitted.append(caution("part failed", part=what, reason=str(error)))
            return None

    @property
    def rivals(self) -> pd.DataFrame | None:
        """The models that came closest, with their distance in the criterion."""
        return self.selection.fit.rivals

    @property
    def left_out(self) -> list[str]:
        """The columns that the order did not name."""
        return list(self.selection.rules.left_out)

    @cached_property
    def margins(self) -> list[Variables]:
        """Sets of variables that may be analysed without the rest, if the model holds.

        Where values are filled in there are none, because the rest may tell what a margin lacks.
        """
        is_completed = self.fit.em or self.imputations
        return [] if is_completed else free_margins(self.fit.model, _MOST_MARGINS)

    @cached_property
    def refuted(self) -> list[Variables]:
        """Pairs with no edge that fail a check, or their own test at 5%, the clearest first."""
        failed = self.diagnosis.failed if self.diagnosis else []
        tested = [(check.p_value, sorted(check.pair)) for check in failed if check.pair]
        tested += [(p_value, sorted([u, v])) for u, v, p_value in self._significant(LEVEL)]
        pairs = dict.fromkeys(frozenset(pair) for _, pair in sorted(tested))
        return [pair for pair in pairs if pair not in self.selection.edges]

    @cached_property
    def independences(self) -> list[Independence]:
        """What each response was found not to depend on, unless a check found otherwise."""
        selection, statements = self.selection, []
        unsettled = selection.unsettled.union(self.refuted)
        doubtful = frozenset[str]().union(*unsettled)
        for a, b, given in selection.fit.model.independences():
            if settled := b - {name for name in b & doubtful if a | {name} in unsettled}:
                statements.append(Independence(a, settled, given))
        return statements

    @property
    def reversals(self) -> list[str]:
        """A sentence for each instance of Simpson's paradox."""
        return worded(reversals(self.adjustments or (), self.steps, self.fit.locations, str))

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
        if fit.converged and (unbounded := self._unbounded):
            notes.append(
                unsafe("unbounded effects", dict.fromkeys(unbounded), count=len(unbounded))
            )
        return self._worded(notes)

    @property
    def _unbounded(self) -> list[str]:
        """The response of each effect that has no finite estimate."""
        effects = (row.adjusted for row in self.adjustments or ())
        return [effect.key.label for effect in effects if math.isinf(effect.value)]

    @cached_property
    def effects_by_pair(self) -> dict[Variables, list[Effect]]:
        return self.fit.effects_by_pair()

    @property
    def tests_of_absent(self) -> pd.DataFrame | None:
        """The tests alone of `absent`."""
        return self.absent

    @property
    def used(self) -> Data:
        """The data without the columns that the model does not have, or the notes on those."""
        data, names = self.data, self.fit.variables
        return replace(
            data,
            variables={name: v for name, v in data.variables.items() if name in names},
            remarks=data.remarks_on(names),
            labels=data.labels_of(names),
        )

    @cached_property
    def for_sharing(self) -> "Analysis":
        """The analysis with numbers in place of numeric codes that may stand for people.

        Its parts quote levels in their sentences and terms, so the search is made again.
        """
        if not (numbers := code_numbers(self.used.variables)):
            return self
        data = replace(
            self.data,
            variables=with_codes_numbered(dict(self.data.variables), numbers),
            remarks=with_codes_numbered(self.data.remarks, numbers),
        )
        options: Any = {k: v for k, v in self.options.items() if k in SearchOptions.__annotations__}
        selection = selected(data, options, self.options["seed"], in_memory=True)
        omitted = [note for note in self._omitted if note.figures["part"] == "stability"]
        return replace(self, selection=selection, _omitted=omitted)

    @property
    def row_word(self) -> str | None:
        return self.data.row_word

    def _worded(self, notes: Iterable[Note]) -> list[str]:
        with rows_called(self.row_word):
            return worded(notes)

    @cached_property
    def warnings(self) -> list[str]:
        """What casts doubt on the chosen model."""
        findings = self.diagnosis.findings if self.diagnosis else []
        return [
            *self._worded(self.selection.warnings),
            *findings,
            *self.close_calls,
            *self.unordered,
        ]

    @property
    def unordered(self) -> list[str]:
        """A sentence on the ordinal variables whose order a joint model does not use."""
        rated = {name for name in self.data.ordinal if self.data.sizes[name] > 2}
        joint = (step.model for step in self.steps if isinstance(step.model, Model))
        together = (model.responses & rated for model in joint)
        return worded(caution("order not used", names) for names in together if len(names) > 1)

    def to_dict(self) -> dict[str, Any]:
        if self.for_sharing is not self:
            return self.for_sharing.to_dict()
        findings = ("left_out", "invalidating", "warnings", "independences", "refuted", "edges")
        doubts = ("reversals", "absent", "diagnosis", "stability", "margins", "missing", "skipped")
        parts = self._plain("effect", *findings, "nodes", *doubts, "fit")
        whole = plain(data=self.used, order=self.selection.rules.blocks) | parts
        return cast(dict[str, Any], hidden_in(whole, hiding(self.used.variables)))

    def _significant(self, level: float) -> list[tuple[str, str, float]]:
        """The absent edges that a test would keep."""
        tests = self.tests_of_absent
        return [
            (row["response"], row["variable"], row["p_value"])
            for row in ([] if tests is None else tests.to_dict("records"))
            if row["p_value"] < level and row["method"] != ROUGH
        ]

    @property
    def _level_of_close_calls(self) -> float:
        return LEVEL

    @property
    def close_calls(self) -> list[str]:
        """A sentence on the absent edges that a test would keep."""
        forbidden = self.selection.rules.forbidden
        close = [
            inform("pair and p", first=u, second=v, p=p)
            for u, v, p in self._significant(self._level_of_close_calls)
            if {u, v} not in forbidden
        ]
        if self.tests_of_absent is None or not close:
            return []
        count, absent = len(close), len(self.tests_of_absent)
        return worded(
            [
                caution(
                    "close calls",
                    pairs=close,
                    count=count,
                    absent=absent,
                    joint=self.allows_for_search,
                )
            ]
        )
