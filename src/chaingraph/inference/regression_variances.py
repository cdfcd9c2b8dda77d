"""The test that a linear regression has the same variance in each cell of its predictors."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, ModelError
from chaingraph.families.effects import cell_names
from chaingraph.families.model_matrix import evaluate
from chaingraph.families.regression import FittedRegression
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.cell_scores import by_rows
from chaingraph.inference.batches import batch_sizes
from chaingraph.inference.comparison import Comparison, concluded
from chaingraph.inference.simulation import Rng
from chaingraph.inference.step_tests import StepTest, needs_permuting
from chaingraph.notes import caution
from chaingraph.numerics.arrays import Floats, Ints, check_size, gram
from chaingraph.numerics.basis import whitening
from chaingraph.numerics.groups import about_medians, group_means, members, sums
from chaingraph.numerics.sampling import Grouping
from chaingraph.numerics.solvers.linear import least_squares
from chaingraph.numerics.solvers.ratios import Cumulants, DesignedPart, chi_squared_holds
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.regression import Regression


def compare_variances(model: Regression, data: Data, vcov: str | None, seed: int) -> Comparison:
    """Compare the regression with the one in which each cell has its own variance."""
    rows = data.complete(model.variables)
    groups = sorted(model.predictors & rows.sizes.keys())
    if model.family or model.responses <= rows.sizes.keys() or not groups:
        raise ModelError(f"{model} needs a normal response and a discrete predictor for this test.")
    fitted = FittedRegression.of(model, Workspace(rows))
    problem = fitted.problem
    if vcov != "model" and rows.table.in_memory:
        # A robust test needs the rows themselves, where their moments served for the fit.
        problem = replace(problem, rows=rows.table)
    model_matrix, counts = problem.working[:, : problem.basis.rank], problem.rows.frequencies
    response = evaluate(problem.net_response, problem.rows)
    slopes, residuals = least_squares(model_matrix, response, counts)
    cells, place = problem.rows.grouped(groups)
    if (index := _perfectly_fitted(model_matrix, residuals, place)) is not None:
        [cell] = cell_names(cells.take(np.array([index])), groups, rows.variables)
        raise DataError(
            f"Too few people differ where {cell} to have their own variance. Merge levels."
        )
    regression = GroupedRegression.of(model_matrix, counts, place)
    [statistic] = regression.ratios_of(residuals[:, None]).tolist()
    test = StepTest.chi_squared(statistic, len(cells) - 1, model.variables)

    def permutations(rng: Rng) -> Iterator[tuple[float, float]]:
        check_size(
            rows.n * model_matrix.shape[1], "Simulating the test", "Merge the smallest levels."
        )
        people = problem.rows.person_rows()
        centred = about_medians(residuals[people], place[people])  # see `permutation_draws`
        by_person = GroupedRegression.of(model_matrix[people], np.ones(rows.n), place[people])
        for count in batch_sizes(rows.n):
            errors = rng.permuted(np.tile(centred[:, None], count), axis=0)
            yield from ((value, value) for value in by_person.ratios_of(errors).tolist())

    if rows.design:
        if vcov == "model":
            rows.check_has_no_design("A test with vcov='model'")
        pooled_variance = float(np.average(residuals**2, weights=counts))
        part = _variance_scores(fitted, slopes, cells, pooled_variance, rows)
        test = replace(test, designed=part)
    elif vcov == "model":
        leverage = sums(place, counts * (model_matrix**2).sum(axis=1) / rows.n, len(cells))
        apart = list(zip(cells.frequencies, leverage, strict=True))
        bias = Cumulants.between([(rows.n, leverage.sum())], apart).bias
        if not chi_squared_holds(0, test.df, abs(bias)):
            test = replace(test, method="bootstrap", simulated=regression.normal_draws)
    elif (small := needs_permuting(cells.frequencies.min(), rows)) and rows.table.in_memory:
        test = replace(test, method="permutation", simulated=permutations)
    else:
        variances = group_means(residuals**2, place, counts)
        inflation = _kurtosis_factor(fitted, slopes, cells, variances, rows.table)
        test = replace(test, remarks=[caution("not permuted")] if small else [])
        test = test.with_robust(float(chdtrc(test.df, test.statistic / inflation)))
    return replace(concluded(model, model, [test], [rows], data, seed), variance_cells=groups)


@dataclass(frozen=True)
class GroupedRegression:
    """A model matrix whose groups are each rotated into at most as many rows as it has columns.

    A response becomes a value for each such row and, for each group, a sum of squares that no
    coefficient can change. Fitting it then costs nothing for each person.
    """

    groups: Sequence[tuple[Ints, Floats]]  # the original rows of each, and their rotation
    root_counts: Floats  # of the original rows, as a column
    model_matrix: Floats
    group: Ints  # of each rotated row
    people: Floats  # in each group

    @classmethod
    def of(cls, model_matrix: Floats, counts: Floats, group: Ints) -> "GroupedRegression":
        root_counts, rows = np.sqrt(counts)[:, None], members(group)
        factors = [np.linalg.qr(model_matrix[inside] * root_counts[inside]) for inside in rows]
        return cls(
            groups=[(inside, factor.Q) for inside, factor in zip(rows, factors, strict=True)],
            root_counts=root_counts,
            model_matrix=np.vstack([factor.R for factor in factors]),
            group=np.arange(len(rows)).repeat([len(factor.R) for factor in factors]),
            people=sums(group, counts, 0),
        )

    def ratios_of(self, responses: Floats) -> Floats:
        """Return the likelihood ratio statistic for each column of responses."""
        weighted, rotated, squares = responses * self.root_counts, [], []
        for rows, rotation in self.groups:
            rotated.append(rotation.T @ weighted[rows])
            squares.append(((weighted[rows] - rotation @ rotated[-1]) ** 2).sum(axis=0))
        return self._ratios(np.vstack(rotated).T, np.transpose(squares))

    def normal_draws(self, rng: Rng) -> Iterator[tuple[float, float]]:
        """Yield draws of the statistic, exact under normality since it depends on no parameter."""
        df = np.maximum(self.people - np.bincount(self.group), 0)
        for count in batch_sizes(len(self.group)):
            rotated = rng.normal(size=(count, len(self.group)))
            squares = rng.gamma(df / 2, 2, (count, len(df)))  # chi-squared, which allows 0 df
            yield from ((value, value) for value in self._ratios(rotated, squares).tolist())

    def _ratios(self, rotated: Floats, squares: Floats) -> Floats:
        """Fit each row of responses by reweighting, until its likelihood stops rising."""
        by_group = Grouping(self.group, None, len(self.people))
        residuals = self._residuals(rotated, np.ones((1, len(self.people))))
        pooled = (squares.sum(axis=1) + (residuals**2).sum(axis=1))[:, None] / self.people.sum()
        statistics, rising = np.full(len(rotated), -np.inf), np.arange(len(rotated))
        while len(rising):
            variances = (squares[rising] + by_group.sums(residuals.T**2).dense.T) / self.people
            # A draw may tie all of a group's residuals. Its statistic is then huge, but finite.
            relative = np.maximum(variances / pooled[rising], np.finfo(float).eps ** 2)
            reached = -np.log(relative) @ self.people
            goes_on = reached >= statistics[rising] + 1e-10
            statistics[rising] = reached
            rising = rising[goes_on]
            residuals = self._residuals(residuals[goes_on], relative[goes_on])
        return np.asarray(np.maximum(statistics, 0))

    def _residuals(self, rotated: Floats, variances: Floats) -> Floats:
        """Return the residuals of weighted least squares, from the variance of each group."""
        spreads = np.sqrt(variances[:, self.group, None])
        basis, scaled = np.linalg.qr(self.model_matrix / spreads).Q, rotated[:, :, None] / spreads
        return np.asarray((scaled - basis @ (basis.transpose(0, 2, 1) @ scaled)) * spreads)[:, :, 0]


def _perfectly_fitted(model_matrix: Floats, residuals: Floats, group: Ints) -> int | None:
    """Return the first group that a regression of its own would fit exactly, if there is one."""
    rounding = 1e-9 * np.abs(residuals).max()
    for index, rows in enumerate(members(group)):
        slopes = np.linalg.lstsq(model_matrix[rows], residuals[rows], rcond=1e-9)[0]
        if np.abs(residuals[rows] - model_matrix[rows] @ slopes).max() < rounding:
            return index
    return None


def _residuals(fitted: FittedRegression, slopes: Floats, rows: Table) -> Floats:
    basis, problem = fitted.problem.basis, fitted.problem
    means = basis.working(problem.model_matrix.matrix(rows))[:, : basis.rank] @ slopes
    return np.asarray(evaluate(problem.model.response, rows) - means)


def _variance_scores(
    fitted: FittedRegression, slopes: Floats, cells: Table, variance: float, data: Data
) -> DesignedPart:
    """Return the score test of a variance for each cell, from the squared residuals."""
    sizes = cells.frequencies
    contrasts = (np.eye(len(sizes)) - sizes / sizes.sum())[:, 1:]
    contrasts = contrasts @ whitening(gram(contrasts, sizes), sizes[1:])

    def scores(rows: Table) -> tuple[Floats, Floats]:
        excess = (_residuals(fitted, slopes, rows) ** 2 / variance - 1) / np.sqrt(2)
        columns = contrasts[cells.find(rows)]
        return columns * excess[:, None], (columns**2).sum(axis=1)

    return by_rows(data, scores, contrasts.shape[1])


def _kurtosis_factor(
    fitted: FittedRegression, slopes: Floats, cells: Table, variances: Floats, rows: Table
) -> float:
    """Return half the variance of the squared errors, by which the statistic grows (Box 1953)."""

    def summed(block: Table) -> float:
        squares = _residuals(fitted, slopes, block) ** 2 / variances[cells.find(block)]
        return float(block.frequencies @ (squares - 1) ** 2)

    return rows.fold(summed) / rows.total / 2
