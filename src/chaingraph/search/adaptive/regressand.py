"""One variable as the response of its own regression, in which terms can be tried."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, starmap

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.families.regression import RESPONSES, Response
from chaingraph.numerics.arrays import Bools, Floats, Ints
from chaingraph.numerics.groups import sums
from chaingraph.numerics.tables.table import Table
from chaingraph.search.adaptive.projection import Projection, Rows, Statistics
from chaingraph.search.adaptive.terms import Bank, Segment, TermSet
from chaingraph.search.adaptive.working import Working, linearised_fit
from chaingraph.structure.names import Variables

_PEOPLE_PER_COLUMN, _EVENTS_PER_COLUMN = 3, 4
_MOST_PARAMETERS, _MOST_EXTRA_PARAMETERS = 400, 60
_FEWEST_IN_A_CELL = 5  # people, for a product of levels; a slope within a level needs twice that
_MOST_PRODUCT_COLUMNS = 12
_FAR_OUT = 4.0  # in the linear predictor, beyond which Wald's test loses its power


@dataclass(frozen=True, eq=False)
class Regressand:
    """A response, on the rows of a bank where it was observed."""

    name: str
    family: str  # a key of `RESPONSES`
    predictors: Sequence[str]
    bank: Bank
    multipliers: Floats | None = None  # for all the rows of the bank
    under_null: bool = False  # see `Rows`

    @cached_property
    def kept(self) -> Bools | None:
        return self.bank.data.observed([self.name])

    @cached_property
    def data(self) -> Data:
        """The response alone, with its design and its imputations."""
        data = self.bank.data.complete([self.name])
        return data if self.kept is None else data.taking(self.kept).complete([self.name])

    @cached_property
    def rows(self) -> Rows:
        multipliers, kept = self.multipliers, self.kept
        own = multipliers if multipliers is None or kept is None else multipliers[:, kept]
        return Rows(self.data, own, self.under_null)

    @cached_property
    def response(self) -> Response:
        variable, dispersion = self.data.variables[self.name], 1.0
        if variable.is_discrete:
            kind = "binary" if len(variable.labels) == 2 else self.family
            return RESPONSES[kind](variable, "logit")
        if self.family in ("poisson", "negbin"):
            # The weights need only be roughly right, since every test is robust.
            place = self.data.table.location(self.name)
            dispersion = max(0.0, place.spread**2 - place.mean) / max(place.mean, 1e-9) ** 2 / 2
        return RESPONSES["continuous" if self.family == "normal" else self.family](
            variable, "log", dispersion
        )

    @cached_property
    def varies(self) -> bool:
        profile = self.data.table.profile(self.name)
        return bool(np.count_nonzero(profile.counts) > 1 or profile.low < profile.high)

    @property
    def capacity(self) -> int:
        """The most columns that can be adjusted for at once."""
        observed = self.data.table.columns[self.name]
        people = self.rows.people @ (observed > 0) if self.family == "two-part" else self.data.n
        return int(people / _PEOPLE_PER_COLUMN)

    @cached_property
    def fitting_capacity(self) -> int:
        """The most columns that a fit by maximum likelihood can bear."""
        observed, people = self.data.table.columns[self.name], self.rows.people
        if self.response.is_normal:
            return self.capacity
        informative = people.sum() / 2
        if self.name in self.data.sizes or self.family == "two-part":
            levels = observed if self.name in self.data.sizes else observed > 0
            informative = people.sum() - sums(levels.astype(np.intp), people, 0).max()
        return int(min(informative / _EVENTS_PER_COLUMN, _MOST_PARAMETERS) / self._outcomes)

    @property
    def most_extra_columns(self) -> int:
        """The room for its own curves and products, and as much again for borrowed ones."""
        return max(_MOST_EXTRA_PARAMETERS // self._outcomes, _MOST_PRODUCT_COLUMNS)

    @property
    def _outcomes(self) -> int:
        return len(self.response.outcomes) if self.name in self.data.sizes else 1

    def matrix(self, segments: Iterable[Segment], constant: bool = True) -> Floats:
        columns = self.bank.stacked(segments, constant)
        return columns if self.kept is None else np.compress(self.kept, columns, axis=1)

    def working(self, terms: TermSet) -> Working:
        """Return the fit of these terms, as least squares."""
        segments = [] if self.response.is_normal else terms.segments
        if (key := tuple(segments)) not in self._fitted:
            table, columns, near = self.data.table, self.matrix(segments), self._near(segments)
            observed, counts = table.columns[self.name], table.frequencies
            self._fitted.clear()
            self._fitted[key] = linearised_fit(self.response, columns, observed, counts, near)
        return self._fitted[key]

    def _near(self, segments: Sequence[Segment]) -> Floats | None:
        """Return the last fit as a start for these terms, if they keep all that is large in it."""
        for before, working in self._fitted.items():
            if working.values is not None and (
                set(before) <= set(segments) or np.abs(working.values).max() < _FAR_OUT
            ):
                old, new = map(self._column_keys, (before, segments))
                change = np.array([[key == other for other in old] for key in new], np.float64)
                return self.response.carried(working.values, change)
        return None

    def _column_keys(self, segments: Sequence[Segment]) -> list[tuple[Segment, int] | None]:
        return [None, *((s, j) for s in segments for j in range(self.bank.width([s])))]

    @cached_property
    def _fitted(self) -> dict[tuple[Segment, ...], Working]:
        return {}

    def trial(self, working: Working, terms: TermSet) -> "Trial":
        """Return the regression on terms that hold those of the working fit."""
        columns = self.matrix(terms.segments)
        projections = [Projection(channel, columns, self.rows) for channel in working.channels]
        return Trial(self, terms, projections)

    def refitted_without(self, name: str, fitted: TermSet, adjusted: TermSet) -> Statistics:
        """Return the score test of a variable, which holds where its effect is nearly infinite."""
        other = replace(self)  # which leaves this one's fit in place
        trial = other.trial(other.working(fitted.without(name)), adjusted.without(name))
        return trial.added([fitted.involving(name)])

    def allows(self, product: Variables) -> bool:
        """Say whether a product has few enough columns, and people enough in each of its cells."""
        if self.bank.width([product]) > _MOST_PRODUCT_COLUMNS:
            return False
        data, ladders = self.bank.data, self.bank.ladders
        factors = [n for n in sorted(product) if n in data.sizes and ladders[n][0][0].variable]
        if not factors:
            return True
        needed = _FEWEST_IN_A_CELL * (1 if len(factors) == len(product) else 2)
        return self.fewest_at(factors) >= needed

    def fewest_at(self, factors: Sequence[str]) -> float:
        """Return the people in the smallest cell of some discrete predictors."""
        table = self.bank.data.table.select(factors)
        table = table if self.kept is None else table.take(self.kept)
        cells = Table(table.columns, self.rows.people).dense(factors, self.bank.data.sizes)
        return float(cells.min())


@dataclass(frozen=True)
class Trial:
    """A regression on some terms, one step from a working fit."""

    regressand: Regressand
    terms: TermSet
    projections: Sequence[Projection]

    def added(self, groups: Sequence[Sequence[Segment]]) -> Statistics:
        segments = list(dict.fromkeys(segment for group in groups for segment in group))
        columns, places = (
            self.regressand.matrix(segments, constant=False),
            self._places(segments, groups, 0),
        )
        return Statistics.total(
            projection.added(columns, places) for projection in self.projections
        )

    def dropped(self, groups: Sequence[Sequence[Segment]]) -> Statistics:
        places = self._places(self.terms.segments, groups, 1)
        return Statistics.total(projection.dropped(places) for projection in self.projections)

    def is_far_out(self, name: str) -> bool:
        """Say whether a variable moves the linear predictor so far as to hide its own effect."""
        if self.regressand.response.is_normal:
            return False
        segments = self.terms.involving(name)
        [places], columns = (
            self._places(self.terms.segments, [segments], 1),
            self.regressand.matrix(segments, False),
        )
        return any(
            np.ptp(p.coefficients[:, places] @ columns, axis=1).max() > _FAR_OUT
            for p in self.projections
        )

    def _places(
        self, segments: Sequence[Segment], groups: Sequence[Sequence[Segment]], first: int
    ) -> list[Ints]:
        ends = np.cumsum([first, *(self.regressand.bank.width([segment]) for segment in segments)])
        spans = dict(zip(segments, starmap(range, pairwise(ends)), strict=True))
        return [
            np.array([j for segment in group for j in spans[segment]], np.intp) for group in groups
        ]
