"""Tests of equal variances and of parallel lines (Cox & Wermuth 1992, section 2.5)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.special import chdtrc

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.errors import DataError, ModelError, checked_seed
from chaingraph.families.covariance import settled_vcov
from chaingraph.families.effects import cell_names
from chaingraph.families.model_matrix import evaluate
from chaingraph.families.regression import FittedRegression
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.cell_scores import by_rows
from chaingraph.fitting.resolve import FitOptions, ModelLike, resolve, resolve_with_data
from chaingraph.inference.batches import batch_sizes
from chaingraph.inference.comparison import Comparison, compare, concluded
from chaingraph.inference.simulation import Rng
from chaingraph.inference.step_tests import StepTest, needs_permuting
from chaingraph.keywords import checks_keywords
from chaingraph.notes import caution
from chaingraph.numerics.arrays import Floats, Ints, check_size, gram
from chaingraph.numerics.basis import whitening
from chaingraph.numerics.groups import about_medians, group_means, members, sums
from chaingraph.numerics.sampling import Grouping
from chaingraph.numerics.solvers.linear import least_squares
from chaingraph.numerics.solvers.ratios import Cumulants, DesignedPart, chi_squared_holds
from chaingraph.numerics.tables.table import Table
from chaingraph.progress import shown
from chaingraph.structure.model import Model
from chaingraph.structure.names import Names
from chaingraph.structure.regression import Regression
from chaingraph.structure.terms import generated


@checks_keywords
@shown("Testing")
def equal_variances(
    model: ModelLike,
    data: Source,
    *,
    given: Names = (),
    vcov: str | None = None,
    seed: int | None = None,
) -> Comparison:
    """Test a model against the same one with variances that differ between cells.

    For an interaction model, variances and covariances may differ wherever means do. For a linear
    regression, the means keep their model and each cell of the discrete predictors has its own
    variance.

    Args:
        model: An interaction model or a linear regression, with equal variances.
        data: `Data`, a path or a dataframe.
        given: Variables that are conditioned on, and not modelled.
        vcov: "model" for the textbook test, which takes the errors to be normal. By default, or
            with "robust", the p-value does not.
        seed: Fixes the permutations or draws that small cells need. By default it is 0.

    Returns:
        A `Comparison` of the model with the one whose variances differ.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("nhefs")
        >>> cg.equal_variances("gain ~ quit + age", data).df
        1
    """
    seed, data = checked_seed(seed), as_data(data, with_design=True)
    [smaller] = resolve([model], data, FitOptions(given))
    if isinstance(smaller, Regression):
        return _regression_variances(smaller, data, settled_vcov(vcov, data), seed)
    if not isinstance(smaller, Model):
        raise ModelError("Test the steps of a chain one at a time: pass `chain.steps[i]`.")
    generators = smaller.generators | {term.variables for term in smaller.terms}
    among_responses = (generator - (smaller.given & smaller.continuous) for generator in generators)
    terms = [*smaller.terms, *generated(among_responses, smaller.continuous, heterogeneous=True)]
    larger = Model.from_terms(terms, smaller.given, smaller.continuous)
    if larger == smaller or smaller.scored:
        raise ModelError(
            f"{smaller} has no variance to set free. Give a model with equal variances, in which "
            "a continuous variable depends on a discrete one."
        )
    return compare(smaller, larger, data, vcov=vcov, seed=seed)


@checks_keywords
@shown("Testing")
def parallel_lines(
    model: ModelLike,
    data: Source,
    *,
    link: str | None = None,
    vcov: str | None = None,
    seed: int | None = None,
) -> Comparison:
    """Test a regression against the one in which each slope differs by each discrete term.

    Args:
        model: A regression with a discrete and a continuous predictor, but not their product.
        data: `Data`, a path or a dataframe.
        link: "logit", "probit" or "identity", for a regression of a discrete response.
        vcov: "robust" for a p-value that allows for unequal variances and skew, or "model" for the
            textbook one. By default it is robust for a response that is a number, and model-based
            for a discrete one.
        seed: Fixes the simulation that replaces chi-squared where counts are small. By default it
            is 0.

    Returns:
        A `Comparison` of the regression with the one that has the products.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("nhefs")
        >>> cg.parallel_lines("gain ~ quit + age", data).df
        1
    """
    data = as_data(data, with_design=True)
    [smaller], data = resolve_with_data([model], data, FitOptions(link=link))
    if not isinstance(smaller, Regression):
        raise ModelError(
            'Parallel lines belong to a regression. Write one, such as "y ~ group + x".'
        )
    numeric = frozenset(data.continuous)
    kinds = [
        (term, {bool(factor.variables & numeric) for factor in term}) for term in smaller.free_terms
    ]
    groups, slopes = ([term for term, kind in kinds if kind == {which}] for which in (False, True))
    terms = {frozenset(t): t for t in [*(g + s for g in groups for s in slopes), *smaller.terms]}
    larger = smaller.with_terms(terms.values(), smaller.given)
    if larger == smaller:
        raise ModelError(
            f"{smaller} has no parallel lines. It needs a discrete and a continuous predictor "
            "without their product."
        )
    return compare(smaller, larger, data, vcov=vcov, seed=seed)


def _regression_variances(model: Regression, data: Data, vcov: str | None, seed: int) -> Comparison:
    rows = data.complete(model.variables)
    groups = sorted(model.predictors & rows.sizes.keys())
    if model.family or model.responses <= rows.sizes.keys() or not groups:
        raise ModelError(f"{model} needs a normal response and a discrete predictor for this test.")
    fitted = FittedRegression.of(model, Workspace(rows))
    problem, _ = fitted.problem, fitted.variance  # which refuses a perfect fit
    if vcov != "model" and rows.table.in_memory:
        # A robust test needs the rows themselves, where their moments served for the fit.
        problem = replace(problem, rows=rows.table)
    model_matrix, counts = problem.working[:, : problem.basis.rank], problem.rows.frequencies
    slopes, residuals = least_squares(
        model_matrix, evaluate(problem.net_response, problem.rows), counts
    )
    cells, place = problem.rows.grouped(groups)
    for index, in_cell in enumerate(members(place)):
        alone = np.linalg.lstsq(model_matrix[in_cell], residuals[in_cell], rcond=1e-9)[0]
        if (
            np.abs(residuals[in_cell] - model_matrix[in_cell] @ alone).max()
            < 1e-9 * np.abs(residuals).max()
        ):
            [cell] = cell_names(cells.take(np.array([index])), groups, rows.variables)
            raise DataError(
                f"Too few people differ where {cell} to have their own variance. Merge levels."
            )

    [statistic] = _variance_ratios(model_matrix, residuals[:, None], counts, place).tolist()
    test = StepTest.chi_squared(statistic, len(cells) - 1, model.variables)
    leverage = sums(place, counts * (model_matrix**2).sum(axis=1) / rows.n, len(cells))
    apart, pooled = (
        Cumulants.of(regressions)
        for regressions in (
            list(zip(cells.frequencies, leverage, strict=True)),
            [(rows.n, leverage.sum())],
        )
    )

    def draws(rng: Rng) -> Iterator[tuple[float, float]]:
        """Yield draws of the statistic, exact under normality since it depends on no parameter."""
        check_size(
            rows.n * model_matrix.shape[1], "Simulating the test", "Merge the smallest levels."
        )
        people = problem.rows.person_rows()
        centred = about_medians(residuals[people], place[people])  # see `permutation_draws`
        for count in batch_sizes(rows.n):
            if vcov == "model":
                errors = rng.normal(size=(count, rows.n)).T
            else:
                errors = rng.permuted(np.tile(centred[:, None], count), axis=0)
            values = _variance_ratios(model_matrix[people], errors, np.ones(rows.n), place[people])
            yield from ((value, value) for value in values.tolist())

    if rows.design:
        if vcov == "model":
            rows.check_has_no_design("A test with vcov='model'")
        pooled_variance = float(np.average(residuals**2, weights=counts))
        part = _variance_scores(fitted, slopes, cells, pooled_variance, rows)
        test = replace(test, designed=part)
    elif vcov == "model":
        if not chi_squared_holds(0, test.df, abs(apart.bias - pooled.bias)):
            test = replace(test, method="bootstrap", simulated=draws)
    elif (small := needs_permuting(cells.frequencies.min(), rows)) and rows.table.in_memory:
        test = replace(test, method="permutation", simulated=draws)
    else:
        variances = group_means(residuals**2, place, counts)
        inflation = _kurtosis_factor(fitted, slopes, cells, variances, rows.table)
        test = replace(test, remarks=[caution("not permuted")] if small else [])
        test = test.with_robust(float(chdtrc(test.df, test.statistic / inflation)))
    return replace(concluded(model, model, [test], [rows], data, seed), variance_cells=groups)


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


def _variance_ratios(
    model_matrix: Floats, responses: Floats, counts: Floats, group: Ints
) -> Floats:
    """Return twice the gain in log likelihood from a variance for each group, for each column.

    The fit is by reweighting. Each group is first rotated into a few rows and a sum of squares
    that no coefficient can change, so that a round costs nothing for each person.
    """
    sizes, roots = sums(group, counts, 0), np.sqrt(counts)[:, None]
    residuals = least_squares(model_matrix, responses, counts)[1] * roots
    pooled = (residuals**2).sum(axis=0)[:, None] / counts.sum()
    triangles, rotated, fixed = [], [], []
    for rows in members(group):
        basis, triangle = np.linalg.qr(model_matrix[rows] * roots[rows])
        triangles.append(triangle)
        rotated.append(basis.T @ residuals[rows])
        fixed.append(((residuals[rows] - basis @ rotated[-1]) ** 2).sum(axis=0))
    owner = np.arange(len(sizes)).repeat([len(triangle) for triangle in triangles])
    reduced, gaps, unchanged = np.vstack(triangles), np.vstack(rotated).T, np.transpose(fixed)
    statistics, rising = np.full(len(gaps), -np.inf), np.arange(len(gaps))
    by_group = Grouping(owner, None, len(sizes))
    while len(rising):
        squares = unchanged[rising] + by_group.sums(gaps.T**2).dense.T
        # A draw may tie all of a group's residuals. Its statistic is then huge, but finite.
        shares = np.maximum(squares / sizes / pooled[rising], np.finfo(float).eps ** 2)
        gained = -np.log(shares) @ sizes
        goes_on = gained >= statistics[rising] + 1e-10
        statistics[rising] = gained
        rising, spreads = rising[goes_on], np.sqrt(shares[goes_on][:, owner, None])
        basis, weighted = np.linalg.qr(reduced / spreads).Q, gaps[goes_on, :, None] / spreads
        gaps = ((weighted - basis @ (basis.transpose(0, 2, 1) @ weighted)) * spreads)[:, :, 0]
    return np.asarray(np.maximum(statistics, 0))
