"""One variable as the response of its own regression, in which terms can be tried."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.families.regression import RESPONSES, Problem, Response
from chaingraph.numerics.arrays import Bools, Floats
from chaingraph.numerics.solvers.newton import solve
from chaingraph.numerics.solvers.summed import Blockwise
from chaingraph.numerics.tables.table import Table
from chaingraph.search.adaptive.bank import Bank
from chaingraph.search.adaptive.blocks import Block, blocks_of
from chaingraph.search.adaptive.copies import copies_of
from chaingraph.search.adaptive.projection import Projection, Statistics
from chaingraph.search.adaptive.terms import Segment, TermSet
from chaingraph.search.adaptive.variances import Groups, Weighted
from chaingraph.search.adaptive.working import Working, linearised_fit
from chaingraph.search.bootstrap import Resamples
from chaingraph.structure.names import Variables

_PEOPLE_PER_COLUMN, _EVENTS_PER_COLUMN = 3, 4
_MOST_PARAMETERS, _MOST_EXTRA_PARAMETERS = 400, 60
_FEWEST_IN_A_CELL = 5  # people, for a product of levels; a slope within a level needs twice that
_MOST_PRODUCT_COLUMNS = 12
_ROWS_PER_COLUMN, _RIDGE = 40, 1e-8  # for the change from one set of coordinates to another
_FAR_OUT = 4.0  # in the linear predictor, beyond which Wald's test loses its power


class Start(NamedTuple):
    """The parameters of a fit, from which another of the same response can set out."""

    response: Response
    segments: Sequence[Segment]
    values: Floats


@dataclass(frozen=True, eq=False)
class Regressand:
    """A response, on the rows of a bank where it was observed."""

    name: str
    family: str  # a key of `RESPONSES`
    predictors: Sequence[str]
    bank: Bank
    start: Start | None = None
    sampled: "Regressand | None" = None  # the same response on the sample, if it has been made

    @cached_property
    def kept(self) -> Bools | None:
        return self.bank.data.observed([self.name])

    @cached_property
    def data(self) -> Data:
        """The response alone, with its design."""
        data = self.bank.data.complete([self.name])
        return data if self.kept is None else data.taking(self.kept).complete([self.name])

    @cached_property
    def on_sample(self) -> "Regressand":
        """The same response on a sample, if the rows are very many."""
        if (bank := self.bank).data is bank.sample.data:
            return self
        return self.sampled or replace(self, bank=bank.sampled, start=self.latest)

    @property
    def _margin(self) -> Table:
        """Rows that give the levels of the response, or roughly its mean and spread."""
        is_enough = self.name not in self.data.sizes and self.on_sample.varies
        return (self.on_sample if is_enough else self).data.table

    @cached_property
    def blocks(self) -> Blockwise[Block]:
        return blocks_of(self.name, self.data, self.kept, self.bank)

    @cached_property
    def response(self) -> Response:
        variable, dispersion = self.data.variables[self.name], 1.0
        if variable.is_discrete:
            kind = "binary" if len(variable.labels) == 2 else self.family
            return RESPONSES[kind](variable, "logit")
        if self.family in ("poisson", "negbin"):
            # The weights need only be roughly right, since every test is robust.
            mean, spread = self._margin.mean_and_spread(self.name)
            dispersion = max(0.0, spread**2 - mean) / max(mean, 1e-9) ** 2 / 2
        return RESPONSES["continuous" if self.family == "normal" else self.family](
            variable, "log", dispersion
        )

    @cached_property
    def varies(self) -> bool:
        if self.on_sample is not self and self.on_sample.varies:
            return True
        profile = self.data.table.profile(self.name)
        return bool(np.count_nonzero(profile.counts) > 1 or profile.low < profile.high)

    @property
    def capacity(self) -> int:
        """The most columns that can be adjusted for at once."""
        people = self._people_by_level[-1] if self.family == "two-part" else self.data.n
        return int(people / _PEOPLE_PER_COLUMN)

    @cached_property
    def fitting_capacity(self) -> int:
        """The most columns that a fit by maximum likelihood can bear."""
        if self.response.is_normal:
            return self.capacity
        informative = self.data.n / 2
        if self.name in self.data.sizes or self.family == "two-part":
            informative = self._people_by_level.sum() - self._people_by_level.max()
        return int(min(informative / _EVENTS_PER_COLUMN, _MOST_PARAMETERS) / self._outcomes)

    @cached_property
    def _people_by_level(self) -> Floats:
        """Those at each level or, for a number, those who have 0 and those who have more."""
        levels = self.data.sizes.get(self.name)
        people = self.on_sample.blocks.fold(partial(_by_level, levels))
        return np.asarray(people * self.data.n / self.on_sample.data.n)

    @property
    def most_extra_columns(self) -> int:
        """The room for its own curves and products, and as much again for borrowed ones."""
        return max(_MOST_EXTRA_PARAMETERS // self._outcomes, _MOST_PRODUCT_COLUMNS)

    def has_room(self, terms: TermSet, beyond: TermSet) -> bool:
        """Say whether the products that some terms add to others take at most half that room."""
        if terms.products <= beyond.products and not terms.bends:
            return True
        added = set(terms.segments).difference(beyond.segments)
        width = self.bank.width(segment for segment in added if not isinstance(segment, tuple))
        return width <= max(self.most_extra_columns // 2, _MOST_PRODUCT_COLUMNS)

    @property
    def _outcomes(self) -> int:
        return len(self.response.outcomes) if self.name in self.data.sizes else 1

    def working(self, terms: TermSet) -> Working:
        """Return the fit of these terms, as least squares."""
        segments = [] if self.response.is_normal else terms.segments
        if (key := tuple(segments)) not in self._fitted:
            width, near = 1 + self.bank.width(segments), self._near(segments)
            self._fitted.clear()
            self._fitted[key] = linearised_fit(
                self.response, self._margin, self.data.n, self.blocks, segments, width, near
            )
        return self._fitted[key]

    @property
    def latest(self) -> Start | None:
        """The last fit, or else the start that was given."""
        for segments, working in self._fitted.items():
            if working.values is not None:
                return Start(self.response, segments, working.values)
        return self.start

    def _near(self, segments: Sequence[Segment]) -> Floats | None:
        """Return the last fit as a start for these terms, if they keep all that is large in it."""
        if (latest := self.latest) is None or latest.response.variable != self.response.variable:
            return None  # a sample may lack a level
        _, before, values = latest
        if not (set(before) <= set(segments) or np.abs(values).max() < _FAR_OUT):
            return None
        old, new = map(self._column_keys, (before, segments))
        places, change = dict(zip(old, np.eye(len(old)), strict=True)), np.zeros(len(old))
        return self.response.carried(values, np.array([places.get(key, change) for key in new]))

    def _column_keys(self, segments: Sequence[Segment]) -> list[tuple[Segment, int] | None]:
        return [None, *((s, j) for s in segments for j in range(self.bank.width([s])))]

    @cached_property
    def _fitted(self) -> dict[tuple[Segment, ...], Working]:
        return {}

    def trial(self, working: Working, terms: TermSet) -> "Trial":
        """Return the regression on terms that hold those of the working fit, in the first copy."""
        return Trial(self, terms, [Projection(p, terms.segments, self.data) for p in working.parts])

    def pooled_trial(
        self, working: Working, terms: TermSet, resamples: Resamples | None = None
    ) -> "Trial":
        """Return that regression over all the imputed copies, as the test of an edge needs."""
        copies = copies_of(self.name, self.data, self.kept, self.bank)
        parts = [Projection(p, terms.segments, self.data, copies) for p in working.parts]
        return Trial(self, terms, parts, resamples)

    def guess(
        self, response: Response, problem: Problem, variables: Mapping[str, Variable]
    ) -> Floats | None:
        """Return the last fit in the coordinates of another regression, as a start for that."""
        latest, bank, names = self.latest, self.bank.sampled, problem.model_matrix.variables
        if not (
            latest
            and (type(latest.response), latest.response.link) == (type(response), response.link)
            and latest.response.variable == response.variable
            and all(bank.data.variables.get(name) == variables[name] for name in names)
        ):
            return None
        enough = _ROWS_PER_COLUMN * len(problem.model_matrix.names)
        few = slice(None, None, max(1, len(bank.rows.table) // enough))
        theirs = problem.model_matrix.matrix(bank.rows.table.select(names).take(few))
        theirs = problem.basis.working(theirs)
        ours = bank.codings.stacked(latest.segments, bank.rows, few, constant=True)
        scatter = theirs.T @ theirs
        change = solve(scatter + _RIDGE * scatter[0, 0] * np.eye(len(scatter)), (ours @ theirs).T)
        return response.carried(latest.values, change)

    def refitted_without(
        self, name: str, fitted: TermSet, adjusted: TermSet, resamples: Resamples | None
    ) -> Statistics:
        """Return the score test of a variable, which holds where its effect is nearly infinite."""
        start = self.latest
        if (sampled := self.bank.sampled).data is not self.bank.data:
            on_sample = replace(self, bank=sampled, start=start)
            on_sample.working(fitted.without(name))
            start = on_sample.latest
        other = replace(self, start=start)  # which leaves this one's fit in place
        working = other.working(fitted.without(name))
        trial = other.pooled_trial(working, adjusted.without(name), resamples)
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
        return self.on_sample.fewest_at(factors) >= needed

    def fewest_at(self, factors: Sequence[str]) -> float:
        """Return the people in the smallest cell of some discrete predictors."""
        if (key := tuple(factors)) not in self._fewest:
            sizes = self.bank.data.sizes
            self._fewest[key] = float(self.blocks.fold(lambda b: b.people_at(key, sizes)).min())
        return self._fewest[key]

    @cached_property
    def _fewest(self) -> dict[tuple[str, ...], float]:
        return {}


@dataclass(frozen=True)
class Trial:
    """A regression on some terms, one step from a working fit."""

    regressand: Regressand
    terms: TermSet
    projections: Sequence[Projection]
    resamples: Resamples | None = None  # of all the rows of the bank

    def added(self, groups: Sequence[Sequence[Segment]]) -> Statistics:
        segments = list(dict.fromkeys(segment for group in groups for segment in group))
        places, resamples = Groups.of(self._places(segments, groups, 0)), self.resamples
        return Statistics.total(p.added(segments, places, resamples) for p in self.projections)

    def dropped(self, groups: Sequence[Sequence[Segment]]) -> Statistics:
        places = Groups.of(self._places(self.terms.segments, groups, 1))
        return Statistics.total(p.dropped(places, self.resamples) for p in self.projections)

    def is_far_out(self, name: str) -> bool:
        """Say whether a variable moves the linear predictor so far as to hide its own effect."""
        if self.regressand.response.is_normal:
            return False
        segments = self.terms.involving(name)
        [places] = self._places(self.terms.segments, [segments], 1)
        ends = (
            p.blocks.fold(partial(_ends, segments, p.fit.coefficients[:, places]), _furthest)
            for p in self.projections
        )
        return any(each.sum(axis=0).max() > _FAR_OUT for each in ends)

    def _places(
        self, segments: Sequence[Segment], groups: Sequence[Sequence[Segment]], end: int
    ) -> list[list[int]]:
        """Return the columns of each group, where those of the segments follow so many others."""
        width = self.regressand.bank.codings.width
        spans = {}
        for segment in segments:
            spans[segment] = range(end, end := end + width(segment))
        return [[column for segment in group for column in spans[segment]] for group in groups]


def _by_level(levels: int | None, block: Block) -> Floats:
    codes = block.observed if levels else (block.observed > 0).astype(np.intp)
    return np.bincount(codes, block.people, levels or 2).astype(np.float64)


def _furthest(first: Floats, second: Floats) -> Floats:
    return np.maximum(first, second)


def _ends(segments: Sequence[Segment], coefficients: Floats, rows: Weighted) -> Floats:
    """Return how far some segments move each linear predictor up, and how far down."""
    moved = coefficients @ rows.channel.block.matrix(segments, constant=False)
    return np.array([moved.max(axis=1), -moved.min(axis=1)])
