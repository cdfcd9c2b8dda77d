"""Score tests of terms that a regression lacks. One fit serves any number of them."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri

from chaingraph.errors import TooLargeError
from chaingraph.families.conditionals import Monomial
from chaingraph.families.regression.equation import Equation
from chaingraph.families.regression.fitted import FittedRegression, warm_start
from chaingraph.families.regression.linearised import Linearised
from chaingraph.families.regression.problem import Problem, is_straight
from chaingraph.families.workspace import Workspace
from chaingraph.numerics.arrays import Floats, check_size
from chaingraph.numerics.basis import whitening
from chaingraph.numerics.solvers.ratios import DesignedPart, f_test, rao_scott
from chaingraph.numerics.solvers.summed import Blockwise
from chaingraph.numerics.tables.clustered import Block
from chaingraph.numerics.tables.condensing import keep_digits
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.expressions import Expression
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression

Columns = Callable[[Table], Floats]


class Added(NamedTuple):
    """The score test of some added columns. Its df are 0 if the model already spans them."""

    statistic: float
    df: int


class ScoreTests:
    """Score tests of new columns against one fitted regression.

    The statistic is the part of the residuals' squared length that the new columns explain.
    """

    def __init__(
        self, model: Regression, workspace: Workspace, groups: Variables = frozenset()
    ) -> None:
        """Fit the regression. A continuous response has a variance for each cell of `groups`."""
        fitted, data = FittedRegression.of(model, workspace), workspace.data
        self._fitted, self.response = fitted, fitted.response
        self._problem, self._solution = fitted.problem, fitted.solution
        self.model, self.workspace, self.data = model, workspace, data
        table, equation, spread = data.table, fitted.equation, math.sqrt(fitted.variance or 1.0)
        if self.model.family:  # the tests then hold however wrong the dispersion is
            spread = math.sqrt(self._overdispersion(equation))
        self._linearise = partial(Linearised, equation, self.model, groups or spread)
        rows = Table(table.columns, table.frequencies) if groups else table
        self._parts = self._for_straight = Blockwise(rows, self._linearise)
        straight = all(
            is_straight(term, data) for term in [*self.model.terms, [self.model.response]]
        )
        if self.is_linear and straight and not groups and keep_digits(table, table.columns):
            few = table.condensed(table.columns)
            if len(few) < len(table):
                self._for_straight = Blockwise(few, self._linearise)
        self._projection: tuple[Floats, Floats] | None = None
        self._known: dict[Columns, Added] = {}

    @cached_property
    def whole(self) -> Linearised:
        kept = self._parts.kept
        return kept[0] if kept and len(kept) == 1 else self._linearise(self.data.table)

    def _overdispersion(self, equation: Equation) -> float:
        """Return Pearson's estimate of how many times the variance is that of the model."""

        def sums(rows: Table) -> Floats:
            residuals = Linearised(equation, self.model, 1.0, rows).residuals[:, 0]
            return np.asarray(rows.frequencies @ np.column_stack([residuals**2, residuals != 0]))

        squares, people = self.data.table.fold(sums)
        return float(squares / max(people - equation.basis.rank, 1)) or 1.0

    @property
    def loglik(self) -> float:
        return self._solution.loglik

    @cached_property
    def is_linear(self) -> bool:
        return self.response.is_normal

    @property
    def has_score(self) -> bool:
        """Whether the score exists, which it does not if a row is held at probability 0 or 1."""
        return not (
            self.model.link == "identity" and not self.is_linear and self.whole.fitted.min() == 0
        )

    def columns(self, monomials: Iterable[Monomial]) -> "Monomials":
        """Return the columns of these terms, which span them if the terms below are there too."""
        listed, table = tuple(sorted(monomials)), self.data.table
        codings: dict[str, int | tuple[float, float]] = {}
        for name in {name for monomial in listed for name in monomial}:
            if name in self.data.sizes:
                codings[name] = self.data.sizes[name]
            else:
                codings[name] = table.location(name).mean, table.location(name).spread or 1.0
        return Monomials(listed, codings)

    def prepare(self, first: Columns, others: Callable[[], Iterable[Columns]]) -> None:
        """Where a pass over the rows is slow, try in one pass all that may be asked for."""
        if first not in self._known and self._rows_for([first]).kept is None:
            new = [trial for trial in {first, *others()} if trial not in self._known]
            with suppress(TooLargeError):
                self._known.update(zip(new, self._tests_of(new), strict=True))

    def added(self, columns: Columns, by_cut: bool = False) -> Added:
        """Test new columns. `by_cut` gives them a slope at each ordinal threshold."""
        if self.data.design:
            if not (part := self.under_design(columns, by_cut)):
                return Added(0.0, 0)
            p_value = max(rao_scott([part]).p_value, 1e-300)
            return Added(float(chdtri(part.df, p_value)), part.df)  # which has the same p-value
        if by_cut or columns not in self._known:
            [test] = self._tests_of([columns], by_cut)
            return test if by_cut else self._known.setdefault(columns, test)
        return self._known[columns]

    def under_design(self, columns: Columns, by_cut: bool = False) -> DesignedPart | None:
        """Return the scores of new columns, unless they add nothing."""
        design, linearise = self.data.design, self._linearise
        assert design

        def scatter_of(block: Linearised) -> tuple[Floats, int]:
            both = np.vstack([block.known[:-1], block.expanded(columns(block.rows), by_cut)])
            return np.asarray(both @ both.T), len(block.known) - 1

        scatter, old = self._parts.fold(scatter_of, lambda a, b: (a[0] + b[0], a[1]))
        basis = whitening(scatter[:old, :old], scatter.diagonal()[:old])
        shared = scatter[old:, :old] @ basis
        rotation = whitening(scatter[old:, old:] - shared @ shared.T, scatter.diagonal()[old:])
        if not (df := rotation.shape[1]):
            return None
        fitted = rotation.T @ shared @ basis.T

        def by_row(block: Linearised) -> tuple[Floats, Floats]:
            """Return each row's scores, and its share in their variances."""
            new = block.expanded(columns(block.rows), by_cut)
            apart, shape = rotation.T @ new - fitted @ block.known[:-1], (df, len(block.rows), -1)
            scores, squares = (
                v.reshape(shape).sum(axis=2) for v in (apart * block.known[-1], apart**2)
            )
            return scores.T, (squares * block.rows.frequencies).T

        def kernel(block: Block, linearised: Linearised) -> tuple[Floats, object, object]:
            scores, shares = by_row(linearised)
            return scores.sum(axis=0), block.totals(scores), block.shares(shares)

        sample = design.sample(self.data.table)
        if self._parts.kept:  # rows in memory are linearised once for all their tests
            total, totals, shares = kernel(Block(sample.coded, sample), self.whole)
        else:
            total, totals, shares = sample.fold(
                lambda b: kernel(b, linearise(b.rows)), len(scatter)
            )
        return DesignedPart(
            float(total @ total),
            sample.deviations(totals),
            float(np.median(design.size.satterthwaite(*sample.shares(shares)))),
            at_null=True,
            by_row=sample.by_row(lambda rows: by_row(linearise(rows))[0], df),
        )

    def _rows_for(self, trials: Sequence[Columns]) -> Blockwise[Linearised]:
        """Return moment-matched points where those suffice for the trials, and else the rows."""
        straight = all(isinstance(trial, Monomials) and trial.is_straight for trial in trials)
        return self._for_straight if straight else self._parts

    def _tests_of(self, trials: Sequence[Columns], by_cut: bool = False) -> Iterator[Added]:
        first = self._projection is None

        def products(block: Linearised) -> list[tuple[Floats, Floats]]:
            known = [(scatter := block.known @ block.known.T, scatter)] if first else []
            return [*(block.products(trial(block.rows), by_cut) for trial in trials), *known]

        totals = list(self._rows_for(trials).fold(products))
        if self._projection is None:
            scatter = totals.pop()[0]
            rotation = whitening(scatter[:-1, :-1], scatter.diagonal()[:-1])
            self._projection = rotation, scatter[-1, :-1] @ rotation
        for across, gram in totals:
            shared = across[:, :-1] @ self._projection[0]
            rotation = whitening(gram - shared @ shared.T, gram.diagonal())
            scores = (across[:, -1] - shared @ self._projection[1]) @ rotation
            yield Added(float(scores @ scores), len(scores))

    def wald(self, factors: Sequence[Expression]) -> float:
        """Return a one-coefficient term's Wald statistic, on the scale of the likelihood ratio."""
        problem, estimate, n = self._problem, self._solution.estimate, self.data.n
        positions = [
            j
            for j, keys in enumerate(problem.model_matrix.columns)
            if {f for f, _ in keys} == set(factors)
        ]
        if len(positions) != 1 or estimate.null.size:
            return 0.0
        contrast = self.response.lift(problem.basis.transform[positions], 0)
        wald = float(estimate.at(contrast)[0] ** 2 / estimate.variance(contrast)[0])
        return n * math.log1p(wald / n)

    def as_ratio(self, test: Added) -> float:
        """Return the statistic on the scale of the likelihood ratio, exactly so if linear."""
        n = self.data.n
        if not self.is_linear or self.data.design:
            return test.statistic
        return -n * float(np.log(max(1 - test.statistic / n, 1e-300)))

    def p_value(self, test: Added) -> float:
        if not self.is_linear or self.data.design:
            return float(chdtrc(test.df, test.statistic))
        residual_df = self.data.n - self._problem.basis.rank - test.df
        _, tail = f_test(self.as_ratio(test), self.data.n, test.df, residual_df)
        return tail if tail is not None and residual_df > 0 else 1.0

    def likelihood_ratio(self, columns: Columns) -> float:
        """Return the likelihood ratio statistic, from a fit with the new columns."""
        rows, model_matrix = self.data.table, self._problem.model_matrix
        new = {f"\0{index}": column for index, column in enumerate(columns(rows).T)}
        for name in new:
            model_matrix = model_matrix.beside(Expression.of(name))
        larger = Problem.on(self.model, model_matrix, rows.with_columns(new), self.is_linear)
        supremum = self.response.supremum(larger, warm_start(larger, [self._fitted]))
        return max(0.0, 2 * (supremum - self._solution.loglik))


@dataclass(frozen=True)
class Monomials:
    """Products of indicators and of standardised values."""

    listed: tuple[Monomial, ...]
    codings: Mapping[str, int | tuple[float, float]] = field(compare=False)

    @property
    def is_straight(self) -> bool:
        return all(
            sum(isinstance(self.codings[n], tuple) for n in names) < 2 for names in self.listed
        )

    def __call__(self, rows: Table) -> Floats:
        def factor(name: str) -> Floats:
            values, coding = rows.columns[name], self.codings[name]
            if isinstance(coding, int):
                levels = np.arange(1, coding, dtype=values.dtype)
                return np.asarray(values == levels[:, None], np.float64).T
            return np.asarray((values[:, None] - coding[0]) * (1 / coding[1]))

        factors = {
            name: rows.derived((name, coding), partial(factor, name))
            for name, coding in self.codings.items()
        }
        parts = [
            reduce(_crossed, map(factors.__getitem__, names)) if names else np.ones((len(rows), 1))
            for names in self.listed
        ]
        return parts[0] if len(parts) == 1 else np.vstack([part.T for part in parts]).T


def _crossed(left: Floats, right: Floats) -> Floats:
    check_size(left.size * right.shape[1], "A product of variables", "Merge some levels.", 10**8)
    return (left.T[:, None] * right.T).reshape(-1, len(left)).T
