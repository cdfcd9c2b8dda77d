"""The test of an interaction model against the saturated one."""

from collections.abc import Sequence
from functools import partial
from math import inf, prod

from chaingraph.data.dataset import Data
from chaingraph.errors import DataError, TooLargeError
from chaingraph.families.goodness import MOST_TESTED_CELLS, FitTest, table_test
from chaingraph.families.interaction.dimension import Cumulants, gain, measure, nominal_dimension
from chaingraph.families.interaction.normal import NormalFit
from chaingraph.families.interaction.solvers import PieceFit, fit_bounded
from chaingraph.numerics.factors import margin
from chaingraph.numerics.propagation import discrete_only
from chaingraph.structure.model import Model
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import generated

_MOST_ITERATED = 300  # parameters of a saturated model that has no closed form
_MOST_CONTINUOUS = 1000


def against_saturated(
    model: Model, fits: Sequence[PieceFit], data: Data, heterogeneous: bool
) -> tuple[FitTest | None, list[str]]:
    """The test of fit, or the reason why there is none."""
    if sum(fit.loglik for fit in fits) == inf:
        return None, []
    try:
        if prod(data.sizes.values()) > MOST_TESTED_CELLS:
            raise TooLargeError(f"The table has over {MOST_TESTED_CELLS:,} cells.")
        if data.continuous:
            return _mixed_test(model, fits, data, heterogeneous or not model.is_homogeneous), []
        return _discrete_test(model, fits, data), []
    except TooLargeError as error:
        return None, [f"There is no test of fit. {error}"]
    except DataError as error:
        cause = str(error).rpartition(". ")[0]
        return None, [
            f"There is no test of fit, because the saturated model cannot be fitted. {cause}."
        ]


def _discrete_test(model: Model, fits: Sequence[PieceFit], data: Data) -> FitTest:
    rank = sum(fit.rank for fit in fits if not isinstance(fit, NormalFit))
    return table_test(
        data,
        model.given,
        discrete_only([factor for fit in fits for factor in fit.factors]),
        sum(fit.loglik for fit in fits),
        (rank, sum(nominal_dimension(fit.piece, data) for fit in fits)),
        lambda fitted: sum(measure(fit.piece, data, fitted.margin).roughness for fit in fits),
    )


def _mixed_test(model: Model, fits: Sequence[PieceFit], data: Data, heterogeneous: bool) -> FitTest:
    largest = [fit_bounded(piece, data) for piece in _saturated_pieces(model, data, heterogeneous)]
    factors = discrete_only([factor for fit in fits for factor in fit.factors])
    fitted = partial(margin, data.table.margin(model.given), factors)
    shared = {fit.piece for fit in fits} & {fit.piece for fit in largest}
    low, high = ([fit for fit in side if fit.piece not in shared] for side in (fits, largest))
    low_measures, high_measures = (
        [measure(f.piece, data, fitted, model.given) for f in side] for side in (low, high)
    )
    df, roughness = gain(low_measures, high_measures, data.n)
    low_size, high_size = (
        sum(nominal_dimension(f.piece, data) for f in side) for side in (low, high)
    )
    deviance = 2 * (sum(fit.loglik for fit in high) - sum(fit.loglik for fit in low))
    bias = abs(Cumulants.between(low, high).bias)
    return FitTest(max(0.0, deviance), df, high_size - low_size, None, roughness, bias)


def _saturated_pieces(model: Model, data: Data, heterogeneous: bool) -> list[Piece]:
    """The discrete responses given the rest, and then the continuous ones."""
    normals, found = model.responses & model.continuous, []
    if len(normals) > _MOST_CONTINUOUS:
        raise TooLargeError(f"There are over {_MOST_CONTINUOUS:,} continuous variables.")
    earlier = model.variables - normals
    if earlier != model.given:
        largest = Model.from_terms(
            generated([earlier], model.continuous, heterogeneous), model.given
        )
        found.append(
            Piece(largest.terms, model.given, conditional=bool(earlier & model.continuous))
        )
        if found[0].conditional and found[0].dimension(data.sizes) > _MOST_ITERATED:
            raise TooLargeError(f"The saturated model has over {_MOST_ITERATED} logistic terms.")
    if normals:
        terms = generated([model.variables], model.continuous, heterogeneous)
        found.append(
            Piece(frozenset(t for t in terms if normals.intersection(t.continuous)), earlier, True)
        )
    return found
