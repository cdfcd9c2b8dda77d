"""A fitted regression as a least squares problem about its estimate."""

from functools import cached_property

import numpy as np

from chaingraph.families.model_matrix import evaluate
from chaingraph.families.regression.equation import Equation
from chaingraph.families.regression.responses.amounts import Amounts
from chaingraph.numerics.arrays import Floats, check_size, gram, ratio
from chaingraph.numerics.groups import group_means
from chaingraph.numerics.tables.table import Table
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression


class Linearised:
    """Some rows of a fitted regression, as a least squares problem about its estimate.

    A row has a standardised residual for each level of the response, or each index of a number.
    """

    def __init__(
        self, equation: Equation, model: Regression, spread: float | Variables, rows: Table
    ) -> None:
        """Linearise the rows. `spread` is a number, or the variables by whose cells it differs."""
        self.rows, self.model, response = rows, model, equation.response
        working = equation.working(rows)
        self.model_matrix, counts = working[:, : equation.basis.rank], rows.frequencies
        offsets = equation.model_matrix.offsets(rows)
        fitted = response.predict(equation.estimate, working, offsets)
        if isinstance(response, Amounts):
            at = equation.estimate.values, working, rows.columns[response.variable.name], offsets
            gaps, _, information = response.derivatives_at(*at)
            scales = ratio(np.ones(1), np.sqrt(information))
            assert isinstance(spread, float)
            scales[:, 0] /= spread
            slopes = cuts = information[:, :, None] * np.eye(information.shape[1])
        elif response.is_normal:
            gaps = evaluate(model.response, rows)[:, None] - fitted
            spreads = (
                np.full_like(gaps, spread)
                if isinstance(spread, float)
                else _spreads(gaps, rows, spread)
            )
            scales, slopes = ratio(np.ones_like(gaps), spreads), np.ones((len(gaps), 1, 1))
            cuts = slopes
        else:
            fitted = np.clip(np.nan_to_num(fitted), 0, 1)
            observed = rows.columns[response.variable.name] == np.arange(fitted.shape[1])[:, None]
            gaps = observed.T - fitted
            scales = (fitted > 1e-12) / np.sqrt(np.maximum(fitted, 1e-12))
            slopes, cuts = response.level_derivatives(fitted)
        self.fitted, self.residuals = fitted, gaps * scales
        row_scales = np.sqrt(counts)[:, None] * scales
        target = gaps * row_scales
        self._slopes = slopes * row_scales[:, :, None]
        self._cuts = cuts * row_scales[:, :, None]
        if slopes.shape[1] > 1 and cuts.shape[2] == 1:  # one linear predictor needs only one row
            length = np.sqrt(np.einsum("ijk,ijk->i", self._slopes, self._slopes))
            target = ratio(np.einsum("ij,ij->i", target, self._slopes[:, :, 0]), length)
            self._slopes = self._cuts = length[:, None, None]
        blocks = [self.expanded(self.model_matrix)]
        if cuts.shape != slopes.shape:
            blocks.append(self.expanded(np.ones((len(gaps), 1)), by_cut=True))
        # The model's columns, and then the residuals.
        self.known = np.vstack([*blocks, target.ravel()])

    def products(self, columns: Floats, by_cut: bool = False) -> tuple[Floats, Floats]:
        """Return the products of the `expanded` columns with what is known, and with themselves."""
        if by_cut or self._slopes.shape[2] > 1 or self._slopes.shape[1] == 1:
            new = self.expanded(columns, by_cut)
            return new @ self.known.T, new @ new.T
        towards, squares = self._summed_over_levels
        return columns.T @ towards, gram(columns, squares)

    @cached_property
    def _summed_over_levels(self) -> tuple[Floats, Floats]:
        """The products of a single linear predictor, which serve every column that it may gain."""
        slopes = self._slopes[:, :, 0]
        towards = np.einsum("kil,il->ik", self.known.reshape(-1, *slopes.shape), slopes)
        return towards, np.einsum("il,il->i", slopes, slopes)

    def expanded(self, columns: Floats, by_cut: bool = False) -> Floats:
        """Return a row for each parameter that the columns bring."""
        derivatives = (self._cuts if by_cut else self._slopes).transpose(2, 0, 1)
        what = f"Checking the regression of {self.model.response}"
        check_size(derivatives.size * columns.shape[1], what, "Merge some levels.", 10**8)
        product = derivatives[:, None] * columns.T[:, :, None]
        return product.reshape(-1, derivatives[0].size)


def _spreads(gaps: Floats, rows: Table, groups: Variables) -> Floats:
    cell = rows.grouped(groups)[1]
    return np.sqrt(group_means(gaps**2, cell, rows.frequencies))[cell]
