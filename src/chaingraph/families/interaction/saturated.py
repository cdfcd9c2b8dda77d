"""The test of an interaction model against the saturated one."""

from collections.abc import Sequence
from functools import partial
from math import comb, inf, prod

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError
from chaingraph.families.goodness import MOST_TESTED_CELLS, FitTest, table_test
from chaingraph.families.interaction.dimension import measure, nominal_dimension
from chaingraph.families.interaction.normal import LinesLayout, NormalFit, fit_lines
from chaingraph.families.interaction.solvers import (
    PieceFit,
    bounded,
    check_not_collinear,
    fit_piece,
)
from chaingraph.families.workspace import Workspace
from chaingraph.notes import Note, inform
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.distributions.factors import margin
from chaingraph.numerics.distributions.propagation import discrete_only
from chaingraph.numerics.solvers.information import Measure
from chaingraph.numerics.solvers.ratios import Cumulants, gain
from chaingraph.structure.model import Model
from chaingraph.structure.names import Variables
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import Term, generated

_MOST_ITERATED = 300  # parameters of a saturated model that has no closed form
_MOST_CONTINUOUS = 1000


def against_saturated(
    model: Model, fits: Sequence[PieceFit], workspace: Workspace, heterogeneous: bool
) -> tuple[FitTest | None, list[Note]]:
    """Return the test of fit, or else a note on why there is none."""
    data = workspace.data
    if sum(fit.loglik for fit in fits) == inf:
        return None, []
    try:
        if prod(data.sizes.values()) > MOST_TESTED_CELLS:
            raise TooLargeError(f"The table has over {MOST_TESTED_CELLS:,} cells.")
        if not data.continuous:
            return _discrete_test(model, fits, data), []
        return _mixed_test(model, fits, workspace, heterogeneous or not model.is_homogeneous), []
    except TooLargeError as error:
        return None, [inform("no test of fit", reason=str(error))]
    except DataError as error:
        return None, [inform("no saturated fit", reason=error.finding)]


def _discrete_test(model: Model, fits: Sequence[PieceFit], data: Data) -> FitTest:
    rank = sum(fit.rank for fit in fits if not isinstance(fit, NormalFit))
    return table_test(
        data,
        model.given,
        discrete_only([factor for fit in fits for factor in fit.factors]),
        sum(fit.loglik for fit in fits),
        (rank, sum(nominal_dimension(fit.piece, data) for fit in fits)),
        lambda fitted: sum(measure(fit.piece, data, fitted.margin).williams_term for fit in fits),
    )


def _mixed_test(
    model: Model, fits: Sequence[PieceFit], workspace: Workspace, heterogeneous: bool
) -> FitTest:
    data = workspace.data
    normals = sorted(model.responses & model.continuous)
    if len(normals) > _MOST_CONTINUOUS:
        raise TooLargeError(f"There are over {_MOST_CONTINUOUS:,} continuous variables.")
    earlier = model.variables.difference(normals)
    high, low = [], list(fits)
    if earlier != model.given:
        piece = _saturated_logits(model, earlier, heterogeneous)
        if piece.conditional and piece.dimension(data.sizes) > _MOST_ITERATED:
            raise TooLargeError(f"The saturated model has over {_MOST_ITERATED} logistic terms.")
        low = [fit for fit in fits if fit.piece != piece]
        high = [bounded(fit_piece(piece, workspace))] if len(low) == len(fits) else []
    factors = discrete_only([factor for fit in fits for factor in fit.factors])
    fitted = partial(margin, data.table.margin(model.given), factors)

    def figures(piece: Piece) -> Floats:
        return np.array(
            [*measure(piece, data, fitted, model.given), nominal_dimension(piece, data)]
        )

    below, above = (sum((figures(fit.piece) for fit in side), np.zeros(4)) for side in (low, high))
    if normals:
        # The terms of all pairs are slow to list, and each response and each pair counts alike.
        one, two = (_saturated_normals(model, earlier, normals[:k], heterogeneous) for k in (1, 2))
        layout, each, count = LinesLayout.of(one), figures(one), len(normals)
        assert layout
        whole = Piece(one.terms | {Term(frozenset(), (y, y)) for y in normals}, earlier, True)
        high.append(bounded(check_not_collinear(fit_lines(whole, layout, data), data)))
        above += count * each + (comb(count, 2) * (figures(two) - 2 * each) if count > 1 else 0)
    smaller, larger = (
        Measure(round(totals[0]), totals[1], round(totals[2])) for totals in (below, above)
    )
    df, williams_term = gain([smaller], [larger], data.n)
    deviance = 2 * (sum(fit.loglik for fit in high) - sum(fit.loglik for fit in low))
    sizes = ([size for fit in side for size in fit.normal_regressions()] for side in (low, high))
    bias = abs(Cumulants.between(*sizes).bias)
    nominal = round(above[-1] - below[-1])
    return FitTest(
        max(0.0, deviance) if nominal else 0.0, df, nominal, None, float(williams_term), bias
    )


def _saturated_logits(model: Model, earlier: Variables, heterogeneous: bool) -> Piece:
    """Return the saturated piece of the discrete responses, given the given variables."""
    largest = Model.from_terms(generated([earlier], model.continuous, heterogeneous), model.given)
    return Piece(largest.terms, model.given, conditional=bool(earlier & model.continuous))


def _saturated_normals(
    model: Model, earlier: Variables, names: Sequence[str], heterogeneous: bool
) -> Piece:
    terms = generated([earlier.union(names)], model.continuous, heterogeneous)
    return Piece(
        frozenset(t for t in terms if not set(names).isdisjoint(t.continuous)), earlier, True
    )
