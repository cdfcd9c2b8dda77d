"""Checks of one response's regression on all the other variables of its step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, exprel

from chaingraph.diagnostics.counts import count_checks
from chaingraph.diagnostics.findings import Check
from chaingraph.errors import DataError
from chaingraph.families.conditionals import Monomial, regression_on
from chaingraph.families.regression import Columns, ScoreTests, is_only_scored
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.basis import Basis
from chaingraph.numerics.solvers.linear import least_squares
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.expressions import Expression
from chaingraph.structure.names import Variables
from chaingraph.structure.notation import brackets

_REFIT_BELOW = 0.05  # the p-value below which a check is worth further fits
_FEWEST_FOR_SHAPE = 20  # people
_POWERS = np.linspace(-3, 3, 121)  # that Box and Cox's profile likelihood is found at


class _Stratum(NamedTuple):
    """The people whose level of one variable lies between two codes."""

    name: str
    first: int
    last: int
    where: str


@dataclass(frozen=True)
class ResponseChecks:
    tests: ScoreTests
    groups: Variables  # in whose cells the model lets the variance differ
    omitted: Sequence[str]  # the variables of which the response is said to be independent
    joint: bool  # the regression stands for an interaction model

    def __iter__(self) -> Iterator[Check]:
        for other in self.omitted:
            yield from self._omission(other)
        for other in self._predictors:
            yield from self._curvature(self.tests, other)
        yield from self._interactions()
        if self.tests.response.cuts:
            yield from self._proportional_odds()
        if self.tests.model.family in ("poisson", "negbin") and not self.tests.data.design:
            yield from count_checks(self.tests)
        if (
            self.tests.is_linear
            and self.tests.data.n >= _FEWEST_FOR_SHAPE
            and not self.tests.data.design
        ):
            yield from self._variances()
            yield from self._skewness()

    @cached_property
    def _name(self) -> str:
        return self.tests.response.variable.name

    @cached_property
    def _predictors(self) -> list[str]:
        return [name for name in self.tests.data.variables if name in self.tests.model.predictors]

    def _omission(self, other: str) -> Iterator[Check]:
        tests, pair = self.tests, frozenset([self._name, other])
        column = tests.columns([(other,)])
        if (plain := _tested(tests, column)) is None:
            return
        finding = caution("omitted variable", [self._name], other=other)
        yield Check(self._name, "omitted", other, *plain, finding, None, pair, pair)
        # A curve, or an effect within one level, is named only for what it adds to the plain one.
        terms = [*tests.model.terms, (Expression.of(other),)]
        try:
            wider = ScoreTests(tests.model.with_terms(terms), tests.workspace, self.groups)
        except DataError:  # the plain effect already fits perfectly
            return
        yield from self._curvature(wider, other)
        yield from self._in_strata(wider, other, column)

    def _in_strata(self, wider: ScoreTests, other: str, column: Columns) -> Iterator[Check]:
        """Test an omitted variable in each stratum. It must matter there, and unlike elsewhere."""
        pair = frozenset([self._name, other])
        for stratum in self._strata:
            inside, where = partial(_within, column, stratum), stratum.where
            both = self.tests, wider
            is_telling = all(_is_telling(tests, inside) for tests in both)
            there, unlike = (_tested(tests, inside, refit=is_telling) for tests in both)
            if there and unlike:
                figures = max(there, unlike, key=lambda figures: figures[-1])
                about = f"{other} where {where}"
                finding = caution("dependence in a stratum", [self._name], other=other, where=where)
                yield Check(
                    self._name, "stratum", about, *figures, finding, None, pair, pair | {where}
                )

    @cached_property
    def _strata(self) -> list[_Stratum]:
        """Each level of a discrete predictor, or each half of one that enters only as a score."""
        data, strata = self.tests.data, []
        for name in filter(data.sizes.__contains__, self._predictors):
            labels, last = data.variables[name].labels, data.sizes[name] - 1
            if last > 1 and is_only_scored(name, self.tests.model, data.variables):
                shares = data.table.profile(name).counts.cumsum() / data.table.total
                cut = int(np.abs(shares[:last] - 0.5).argmin())
                strata.append(_Stratum(name, 0, cut, f"{name} ≤ {labels[cut]}"))
                strata.append(_Stratum(name, cut + 1, last, f"{name} > {labels[cut]}"))
            else:
                strata += (_Stratum(name, k, k, f"{name} = {labels[k]}") for k in range(last + 1))
        return strata

    def _curvature(self, tests: ScoreTests, other: str) -> Iterator[Check]:
        if other in tests.data.sizes:
            return
        squared = not tests.added(tests.columns([(other, other)])).df
        power = (other,) * (3 if squared else 2)
        if figures := _tested(tests, tests.columns([power])):
            finding = caution("beyond a square" if squared else "curved", [self._name], other=other)
            remedy = inform("add a curve", [other], term=self._term(power))
            pair = frozenset([self._name, other])
            yield Check(self._name, "curvature", other, *figures, finding, remedy, pair)

    def _interactions(self) -> Iterator[Check]:
        for u, v in combinations(self._predictors, 2):
            if figures := _tested(self.tests, self.tests.columns([(u, v)])):
                finding = caution("effect modified", [self._name], other=u, modifier=v)
                names = frozenset([self._name, u, v])
                remedy = inform("add a product", [self._name], term=self._term((u, v)))
                if self.joint and len(names - self.tests.data.sizes.keys()) < 2:
                    remedy = inform("add a generator", term=brackets([names]))
                yield Check(
                    self._name, "interaction", f"{u}:{v}", *figures, finding, remedy, subject=names
                )

    def _proportional_odds(self) -> Iterator[Check]:
        for other in self._predictors:
            test = self.tests.added(self.tests.columns([(other,)]), by_cut=True)
            if test.df:
                finding = caution("odds not proportional", [self._name], other=other)
                remedy = inform("read as nominal", [self._name])
                p_value = self.tests.p_value(test)
                yield Check(self._name, "proportional odds", other, *test, p_value, finding, remedy)

    def _variances(self) -> Iterator[Check]:
        """Yield Koenker's (1981) tests, which do not mistake long tails for unequal variances."""
        counts, squares = self.tests.data.table.frequencies, self.tests.whole.residuals[:, 0] ** 2
        squares = squares - np.average(squares, weights=counts)
        for other in (
            name for name in [*self._predictors, *self.omitted] if name not in self.groups
        ):
            columns = self.tests.columns([(), (other,)])(self.tests.data.table)
            basis = Basis.of(columns, counts)
            if basis.rank > 1 and counts @ squares**2 > 1e-9:
                left = least_squares(basis.working(columns), squares, counts)[1]
                statistic = counts.sum() * (1 - (counts @ left**2) / (counts @ squares**2))
                yield Check(
                    self._name,
                    "unequal variances",
                    other,
                    statistic,
                    basis.rank - 1,
                    float(chdtrc(basis.rank - 1, statistic)),
                    caution("variance changes", [self._name], other=other),
                    inform("free the variances") if other in self.tests.data.sizes else None,
                    frozenset([self._name, other]),
                )

    def _skewness(self) -> Iterator[Check]:
        """Yield D'Agostino's (1970) test. SciPy has it too, but takes no frequencies."""
        n, residuals = self.tests.data.table.total, self.tests.whole.residuals[:, 0]
        residuals = residuals - np.average(residuals, weights=self.tests.data.table.frequencies)
        second, third = (
            self.tests.data.table.frequencies @ residuals**power / n for power in (2, 3)
        )
        skewness = float(third / second**1.5)
        scaled = skewness * np.sqrt((n + 1) * (n + 3) / (6 * (n - 2)))
        excess = 36 * (n - 7) * (n * n + 2 * n - 5) / ((n - 2) * (n + 5) * (n + 7) * (n + 9))
        shape = np.sqrt(4 + 2 * excess) - 2
        z = np.arcsinh(scaled * np.sqrt(shape / 2)) / np.sqrt(np.log1p(shape) / 2)
        finding = caution(
            "skewed right" if skewness > 0 else "skewed left",
            [self._name],
            response=str(self.tests.model.response),
            skewness=skewness,
        )
        p_value = float(chdtrc(1, z**2))
        remedy = self._box_cox() if p_value < _REFIT_BELOW else None
        yield Check(self._name, "skewness", "", skewness, None, p_value, finding, remedy)

    def _box_cox(self) -> Note:
        values = self.tests.data.table.columns[self._name]
        if values.min() <= 0:
            return inform("not positive", [self._name])
        power, lower, upper = box_cox(
            values, self.tests.whole.model_matrix, self.tests.data.table.frequencies
        )
        if abs(power) == _POWERS[-1]:
            return inform("no power suits", lowest=_POWERS[0], highest=_POWERS[-1])
        return inform("box-cox power", [self._name], power=power, lower=lower, upper=upper)

    def _term(self, names: Monomial) -> str:
        [term] = regression_on(self._name, [names], frozenset(), self.tests.data).terms
        return ":".join(map(str, term))


def _within(columns: Columns, stratum: _Stratum, rows: Table) -> Floats:
    codes = rows.columns[stratum.name]
    return np.asarray(columns(rows) * ((stratum.first <= codes) & (codes <= stratum.last))[:, None])


def _is_telling(tests: ScoreTests, columns: Columns) -> bool:
    test = tests.added(columns)
    return test.df > 0 and tests.p_value(test) < _REFIT_BELOW


def _tested(
    tests: ScoreTests, columns: Columns, refit: bool = True
) -> tuple[float, int, float] | None:
    """Return the statistic, df and p-value of new columns, unless they add nothing."""
    if not (test := tests.added(columns)).df:
        return None
    # In sparse data either statistic may overstate the evidence, but seldom both.
    if refit and not (tests.is_linear or tests.data.design) and _is_telling(tests, columns):
        test = test._replace(statistic=min(test.statistic, tests.likelihood_ratio(columns)))
    return tests.as_ratio(test), test.df, tests.p_value(test)


def box_cox(values: Floats, model_matrix: Floats, counts: Floats) -> tuple[float, float, float]:
    """Return the best power, and the ends of its 95% profile likelihood interval."""
    from scipy.interpolate import CubicSpline

    logs = np.log(values) - np.average(np.log(values), weights=counts)

    def deviance(power: float) -> float:
        residuals = least_squares(model_matrix, logs * exprel(power * logs), counts)[1]
        return float(counts.sum() * np.log(counts @ residuals**2 + 1e-300))

    fine = np.linspace(_POWERS[0], _POWERS[-1], 6001).round(3) + 0.0
    profile = CubicSpline(_POWERS, [deviance(power) for power in _POWERS])(fine)
    inside = fine[profile <= profile.min() + chdtri(1, 0.05)]
    return float(fine[profile.argmin()]), float(inside[0]), float(inside[-1])
