"""What the reader of a regression must be told."""

from collections.abc import Iterator

import numpy as np

from chaingraph.families.regression.problem import Problem
from chaingraph.families.regression.responses.base import Response
from chaingraph.notes import Note, caution, inform, unsafe
from chaingraph.numerics.solvers.summed import Solution


def regression_remarks(response: Response, problem: Problem, solution: Solution) -> Iterator[Note]:
    names, about = problem.model_matrix.names, [response.variable.name]
    dependencies = problem.basis.dependencies
    if empty := [names[columns[0]] for columns in dependencies if len(columns) == 1]:
        yield caution("empty columns", about, terms=empty)
    for columns in dependencies[:10]:
        if len(columns) > 1:
            yield caution("dependent columns", about, terms=[names[j] for j in columns])
    if len(solution.estimate.cone) and solution.converged:
        yield _separation(response, problem, solution)
    if response.steadied:
        yield inform("steadied", about)
    yield from response.remarks(problem, solution.estimate)
    if not solution.converged:
        yield unsafe("regression not converged", about)


def _separation(response: Response, problem: Problem, solution: Solution) -> Note:
    model_matrix, basis = problem.model_matrix, problem.basis
    # Dependent columns are reported apart, so only the identified coordinates count here.
    rows = basis.transform * (np.arange(len(model_matrix.names)) < basis.rank)
    variances = [
        solution.estimate.variance(response.lift(rows, k)) for k in range(len(response.outcomes))
    ]
    unbounded = np.flatnonzero(np.isnan(variances).any(axis=0))
    names = [
        model_matrix.names[j] for j in unbounded if model_matrix.columns[j] or not response.cuts
    ]
    whom = "everyone" if solution.loglik > -1e-6 else "some people"
    return unsafe("separation", [response.variable.name], terms=names, whom=whom)
