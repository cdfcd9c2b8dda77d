"""The test of an EM fit against the saturated model, on the observed data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from chaingraph.errors import DataError, NoDesignTestError, TooLargeError
from chaingraph.families.goodness import MOST_TESTED_CELLS, FitTest, pearson, possible_cells
from chaingraph.families.protocol import FitSettings
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.cell_scores import by_cells, indicators
from chaingraph.fitting.complete import fit_resolved, variance_of
from chaingraph.fitting.incomplete.classes import Classes
from chaingraph.fitting.incomplete.data import IncompleteData
from chaingraph.fitting.incomplete.information import Information
from chaingraph.fitting.incomplete.maximum import EmMaximum
from chaingraph.fitting.incomplete.scores import IncompleteObservations
from chaingraph.fitting.scoring import dimension_of
from chaingraph.notes import Note, inform
from chaingraph.numerics.distributions.factors import margin
from chaingraph.numerics.distributions.propagation import discrete_only
from chaingraph.numerics.solvers.information import saturated_williams_term
from chaingraph.numerics.solvers.ratios import DesignedPart
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.structure.chain import AnyModel, Step
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.terms import generated

COPIES = 10  # of each incomplete person, where draws stand in for an expectation
_MOST_PARAMETERS = 600  # of a saturated model that needs EM


def goodness_of_fit(
    model: AnyModel,
    maximum: EmMaximum,
    unidentified: int | None,
    variance: str | None,
    places: Mapping[str, Location],
) -> tuple[FitTest | None, list[Note]]:
    """Return the test, or a note on why there is none. Some parameters may be `unidentified`."""
    try:
        if unidentified is None:
            raise TooLargeError("The model is too large to count its degrees of freedom.")
        if maximum.incomplete.classes.sizes:
            return _of_classes(model, maximum, unidentified, places), []
        return _of_observed(model, maximum, unidentified, variance_of(model, variance), places), []
    except TooLargeError as error:
        return None, [inform("no test of fit", reason=error.finding)]
    except DataError:
        return None, [inform("no saturated fit", reason=None)]


def saturated_steps(
    incomplete: IncompleteData, steps: Sequence[Step], variance: str | None
) -> tuple[IncompleteData, list[Model]]:
    """The largest model of the observed variables, and the sample without latent ones."""
    continuous, given = frozenset(incomplete.data.continuous), steps[0].given
    blocks = [(step.variables, step.given) for step in steps]
    if incomplete.classes.sizes:
        names = steps[-1].variables.difference(incomplete.classes.sizes)
        incomplete = IncompleteData(incomplete.data.complete(given, names - given), Classes())
        blocks = [(names, given)]
    unequal = variance == "heterogeneous"
    return incomplete, [
        Model.from_terms(generated([variables], continuous, unequal), earlier, continuous)
        for variables, earlier in blocks
    ]


def _of_observed(
    model: AnyModel,
    maximum: EmMaximum,
    unidentified: int,
    variance: str | None,
    places: Mapping[str, Location],
) -> FitTest | None:
    """Return the test. Completed data give its df, and the complete people judge chi-squared."""
    incomplete, steps = maximum.incomplete, maximum.steps
    largest = saturated_steps(incomplete, steps, variance)[1]
    if largest != list(steps):
        _check_size(incomplete, largest)
    completed = Workspace(maximum.pooled(COPIES))
    if (test := fit_resolved(model, completed, FitSettings(variance, "model")).test) is None:
        return None
    if largest == list(steps) or test.df_nominal == 0:  # the model is itself saturated
        loglik, saturated_unidentified = maximum.loglik, unidentified
    else:
        loglik, saturated_unidentified = _largest(incomplete, largest, places)
    thinning = incomplete.data.n / max(1, incomplete.people_with(model.variables))
    return replace(
        test,
        deviance=max(0.0, 2 * (loglik - maximum.loglik)),
        df=max(0, test.df - saturated_unidentified + unidentified),
        pearson=None,
        williams_term=test.williams_term * thinning,
        bias=test.bias * thinning,
    )


def _of_classes(
    model: AnyModel, maximum: EmMaximum, unidentified: int, places: Mapping[str, Location]
) -> FitTest | None:
    """Return the test against the observed table. Probabilities of 0 count as parameters."""
    data, given = maximum.incomplete.data, model.given
    names = model.variables.difference(maximum.incomplete.classes.sizes)
    if data.continuous:
        return None
    if prod(data.sizes[name] for name in names) > MOST_TESTED_CELLS:
        raise TooLargeError(f"The table has over {MOST_TESTED_CELLS:,} cells.")
    without_latent, largest = saturated_steps(maximum.incomplete, maximum.steps, None)
    given_cells, complete = data.table.margin(given), without_latent.people_with(names)
    fitted = _fitted_cells(maximum, names)
    observed, saturated_unidentified = without_latent.rows, 0
    if complete == data.n:
        loglik = observed.saturated_loglik(names) - observed.saturated_loglik(given)
    else:
        loglik, saturated_unidentified = _largest(without_latent, largest, places)
    n_params = dimension_of((task.component for task in maximum.fits), data)
    cells, all_given_cells = possible_cells(data, names), possible_cells(data, given)
    saturated_params = int((given_cells.find(cells) >= 0).sum()) - len(given_cells)
    return FitTest(
        deviance=max(0.0, 2 * (loglik - maximum.loglik)),
        df=max(0, (saturated_params - saturated_unidentified) - (n_params - unidentified)),
        df_nominal=len(cells) - len(all_given_cells) - n_params,
        pearson=pearson(observed, fitted) if complete == data.n else None,
        williams_term=saturated_williams_term(fitted, given)[1] * data.n / max(1, complete),
    )


def classes_by_cells(
    maximum: EmMaximum, observations: IncompleteObservations | None
) -> list[DesignedPart]:
    """Return the score test of latent classes against the observed table, under a design."""
    incomplete, latent = maximum.incomplete, maximum.incomplete.classes.sizes
    [saturated] = saturated_steps(incomplete, maximum.steps, None)[1]
    names, data = saturated.variables, incomplete.data
    if observations is None:
        raise NoDesignTestError("It needs standard errors.")
    if incomplete.people_with(names) < data.n:
        raise NoDesignTestError("With latent classes it needs complete rows.")
    cells = _fitted_cells(maximum, names)
    new, blanks = indicators(saturated, cells), {n: np.full(len(cells), -1) for n in latent}
    known = observations.whole.scores(cells.with_columns(blanks))
    part = by_cells(data, cells, saturated.given, known, new)
    return [part] if part else []


def _fitted_cells(maximum: EmMaximum, names: Variables) -> Table:
    given_cells = maximum.incomplete.data.table.margin(maximum.steps[0].given)
    return margin(given_cells, discrete_only([f for part in maximum.factors for f in part]), names)


def _largest(
    incomplete: IncompleteData, steps: Sequence[Step], places: Mapping[str, Location]
) -> tuple[float, int]:
    """The log likelihood of saturated steps, and how many of their parameters are unidentified."""
    _check_size(incomplete, steps)
    maximum = EmMaximum.of(incomplete, steps)
    if not all(result.ascent.converged for result in maximum.results):
        raise DataError("The saturated model did not converge.")
    return maximum.loglik, Information.of(maximum, range(len(steps)), places).unidentified


def _check_size(incomplete: IncompleteData, saturated: Sequence[Step]) -> None:
    components = (task.component for tasks in incomplete.tasks(saturated) for task in tasks)
    if dimension_of(components, incomplete.data) > _MOST_PARAMETERS:
        raise TooLargeError(f"The saturated model has over {_MOST_PARAMETERS} parameters.")
