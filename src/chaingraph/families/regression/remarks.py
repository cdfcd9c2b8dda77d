"""What the reader of a regression must be told."""

from collections.abc import Iterator

import numpy as np

from chaingraph.errors import counted, listing
from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.responses import Identity, Ordinal, Response
from chaingraph.numerics.arrays import Bools
from chaingraph.numerics.solvers.limits import Estimate
from chaingraph.numerics.solvers.summed import Solution


def regression_remarks(response: Response, problem: Problem, solution: Solution) -> Iterator[str]:
    names = problem.design.names
    dependencies = problem.basis.dependencies
    if empty := [names[columns[0]] for columns in dependencies if len(columns) == 1]:
        yield f"Nobody's data bear on {listing(empty)}, so there is no estimate for that."
    for columns in dependencies[:10]:
        if len(columns) > 1:
            yield (
                f"{listing(names[column] for column in columns)} are linearly dependent, so the "
                "data cannot tell their effects apart. Leave one of their terms out."
            )
    if len(solution.estimate.cone) and solution.converged:
        yield _separation(response, problem, solution)
    if isinstance(response, Identity):
        yield from range_remarks(response, problem, solution.estimate)
    if not solution.converged:
        yield "The fit did not converge, so its figures are not final. Look for extreme values."


def _separation(response: Response, problem: Problem, solution: Solution) -> str:
    design, basis = problem.design, problem.basis
    # Dependent columns are reported apart, so only the identified coordinates count here.
    rows = basis.transform * (np.arange(len(design.names)) < basis.rank)
    variances = [
        solution.estimate.variance(response.lift(rows, k)) for k in range(len(response.outcomes))
    ]
    unbounded = np.flatnonzero(np.isnan(variances).any(axis=0))
    names = [
        design.names[j] for j in unbounded if design.columns[j] or not isinstance(response, Ordinal)
    ]
    extent = "every" if solution.loglik > -1e-6 else "some"
    return (
        f"Separation: {response.variable.name} is predicted perfectly for {extent}"
        f"{'one' if extent == 'every' else ' people'}, so there is no finite estimate for "
        f"{listing(names)}. The log likelihood is its upper limit, and finite estimates are valid. "
        "Merge rare levels, or leave the term out."
    )


def range_remarks(response: Identity, problem: Problem, estimate: Estimate) -> Iterator[str]:
    nearest_end = response.predict(estimate, problem.working).min(axis=1)

    def people(rows: Bools) -> str:
        return counted(problem.rows.weights[rows].sum(), "person", "people")

    if (outside := nearest_end < 0).any():
        yield (
            f"The fitted probability lies outside [0, 1] for {people(outside)}, so there is no "
            "likelihood and the standard errors are doubtful. Use method='ml', or the logit link."
        )
    elif (held := nearest_end == 0).any():
        errors = ", and standard errors are those of least squares" * (problem.model.method == "ml")
        yield (
            "The estimate lies on the boundary: the fitted probability is 0 or 1 for "
            f"{people(held)}. Intervals are only a rough guide{errors}."
        )
    elif (extreme := nearest_end < 0.2).any():
        yield (
            f"The fitted probability lies outside (0.2, 0.8) for {people(extreme)}. "
            "There a straight line and a logistic curve begin to differ."
        )
