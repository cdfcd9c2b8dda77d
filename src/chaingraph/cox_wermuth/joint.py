"""Joint models for binary responses with any link: (3.1), (3.10) and (3.12) of Cox and Wermuth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from chaingraph.data.dataset import Data, encoded
from chaingraph.data.reading import Source, as_data, as_frame
from chaingraph.data.variable import Variable
from chaingraph.errors import DataError, ModelError, check_choice, listing
from chaingraph.families.effects import locations
from chaingraph.families.intervals import Wald
from chaingraph.fitting.resolve import FitOptions, ModelLike, resolve
from chaingraph.keywords import checks_keywords
from chaingraph.notes import Note, unsafe
from chaingraph.numerics.arrays import Floats, check_size, gram
from chaingraph.numerics.solvers.limits import null_space
from chaingraph.numerics.solvers.newton import Expansion, maximise
from chaingraph.numerics.tables.table import Table, is_missing
from chaingraph.numerics.underlying.rectangles import density
from chaingraph.progress import shown
from chaingraph.results import Noted, Result, Savable, plain
from chaingraph.structure.model import Model
from chaingraph.structure.names import Names
from chaingraph.structure.pieces import Piece
from chaingraph.structure.terms import Term

_LINKS = ("identity", "log", "probit")


@dataclass(frozen=True)
class SignedCoding:
    """Products of −1/+1 codes and of centred continuous variables, by given cell and cell."""

    terms: Sequence[Term]
    cells: Table
    scales: dict[str, tuple[float, float]]

    def of(self, given_cells: Table) -> Floats:
        check_size(
            len(given_cells) * len(self.cells) * len(self.terms),
            "The model matrix",
            "Use fewer variables.",
        )
        rows = given_cells.crossed(self.cells)
        coded = {
            n: (c - self.scales[n][0]) / self.scales[n][1] if n in self.scales else 2.0 * c - 1
            for n, c in rows.columns.items()
        }
        columns = [
            np.prod([coded[n] for n in (*t.discrete, *t.continuous)], axis=0) for t in self.terms
        ]
        return np.column_stack(columns).reshape(len(given_cells), len(self.cells), -1)


@dataclass(frozen=True, repr=False, eq=False)
class JointBinaryFit(Result, Noted, Savable):
    """This is a fit of the joint distribution of binary responses, on the scale of a link.

    Cell probabilities are H(μ + Σ ξ × codes), or (1 + Σ ξ × codes) / 2^k for the identity link.
    """

    model: Model
    link: str
    variables: dict[str, Variable]
    n: int
    loglik: float
    converged: bool
    params: "pd.Series[float]"
    covariance: Floats  # of `params`
    remarks: Sequence[Note]
    coding: SignedCoding
    standardised: Floats  # the parameters, per standard deviation of each continuous variable

    vcov: ClassVar[str] = "model"

    @property
    def se(self) -> "pd.Series[float]":
        """Return the standard errors of `params`, from the expected information."""
        return pd.Series(np.sqrt(self.covariance.diagonal()), self.params.index)

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance matrix of `params`.

        Returns:
            A dataframe with a row and a column for each term.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.joint_binary("[gender admission]", cg.example("admissions"))
            >>> fit.cov_params().shape
            (3, 3)
        """
        return pd.DataFrame(self.covariance, self.params.index, self.params.index, copy=True)

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Return Wald confidence intervals for `params`.

        Args:
            level: The confidence level.

        Returns:
            A dataframe with `lower` and `upper` for each term.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.joint_binary("[gender admission]", cg.example("admissions"))
            >>> fit.conf_int(0.9).iloc[-1].round(3).to_dict()
            {'lower': 0.07, 'upper': 0.118}
        """
        lower, upper = Wald(np.asarray(self.params), np.asarray(self.se)).limits(level)
        return pd.DataFrame({"lower": lower, "upper": upper}, self.params.index)

    @property
    def n_params(self) -> int:
        """Return the number of parameters."""
        return len(self.params)

    @property
    def aic(self) -> float:
        """Return twice the parameters, less twice the log likelihood."""
        return 2 * self.n_params - 2 * self.loglik

    @property
    def bic(self) -> float:
        """Return the parameters times the log of `n`, less twice the log likelihood."""
        return math.log(self.n) * self.n_params - 2 * self.loglik

    def predict(self, frame: Source | None = None) -> pd.DataFrame:
        """Predict the probability of each cell of the responses.

        Args:
            frame: Values of the given variables, if the model has any.

        Returns:
            A dataframe with a column for each cell, and a row for each row of `frame`.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.joint_binary("[gender admission]", cg.example("admissions"))
            >>> fit.predict().iloc[0].round(2).tolist()
            [0.28, 0.12, 0.33, 0.26]
        """
        frame = pd.DataFrame(index=[0]) if frame is None else as_frame(frame)
        given_cells = encoded(frame, [self.variables[n] for n in sorted(self.model.given)])
        cells = self.coding.cells
        if any(is_missing(column).any() for column in given_cells.columns.values()):
            raise DataError(f"Each row needs a value of {listing(self.model.given)}.")
        values = _probabilities(self.coding.of(given_cells) @ self.standardised, self.link)[0]
        columns = pd.MultiIndex.from_product(
            [self.variables[n].labels for n in cells.columns], names=list(cells.columns)
        )
        return pd.DataFrame(values, frame.index, columns)

    def to_dict(self) -> dict[str, Any]:
        names = ("link", "n", "loglik", "n_params", "aic", "bic", "converged", "params", "se")
        return plain(model=str(self.model)) | self._plain(*names, "notes")


@checks_keywords
@shown("Fitting")
def joint_binary(
    model: ModelLike, data: Source, *, given: Names = (), link: str = "identity"
) -> JointBinaryFit:
    """Fit the terms of an interaction model to binary responses, on the scale of a link.

    Args:
        model: The terms, as in `"[A B][B x]"`.
        data: `Data`, a path or a dataframe.
        given: Binary or continuous variables that are conditioned on, and not modelled.
        link: "identity", "log" or "probit".

    Returns:
        A `JointBinaryFit`, with a coefficient in `params` for each term.

    Examples:
        >>> import chaingraph as cg
        >>> fit = cg.joint_binary("[gender admission]", cg.example("admissions"))
        >>> fit.params.round(3).tolist()
        [-0.224, 0.189, 0.094]
    """
    check_choice("link", link, _LINKS)
    data = as_data(data)
    [resolved] = resolve([model], data, FitOptions(given))
    if not isinstance(resolved, Model) or resolved.scored:
        raise ModelError(
            'Give the terms as an interaction model with no scores, such as "[A B x]".'
        )
    return fit_joint_binary(resolved, data.complete(resolved.variables), link)


def fit_joint_binary(model: Model, data: Data, link: str) -> JointBinaryFit:
    for name in sorted(model.variables - (model.given & model.continuous)):
        if data.sizes.get(name) != 2 or data.zeros:
            raise ModelError(
                f"{name} must have two levels, and no structural zeros, in a joint binary model."
            )
    terms = Piece(model.terms, model.given, conditional=True).all_terms
    names = [name for name in data.variables if name in model.responses]
    scales = {
        name: (at.mean, at.spread or 1.0) for name, at in locations(data, model.given).items()
    }
    coding = SignedCoding(terms, Table.full(names, data.sizes), scales)
    given_cells = data.table.margin(model.given)
    features = coding.of(given_cells)
    counts = (
        data.table.margin(model.variables)
        .frequencies_at(given_cells.crossed(coding.cells))
        .reshape(len(given_cells), -1)
    )
    flat = features.reshape(-1, len(terms))
    if null_space(flat.T @ flat, len(flat)).size:
        raise DataError(f"The data cannot tell the terms of {model} apart. Use fewer of them.")
    values = np.zeros(len(terms))
    # A vanishing fraction of a person in every cell keeps each probability above 0.
    for barrier in 10.0 ** np.arange(-1, -13, -2):
        maximum = maximise(
            partial(_expand, features, counts + barrier, link, link == "identity"), values
        )
        values = maximum.values
    fitted = _probabilities(features @ values, link)[0]
    information = _expand(features, counts, link, False, values)
    covariance, notes = np.full((len(terms), len(terms)), np.nan), data.all_remarks
    if information and fitted.min() > 1e-7:
        covariance = np.linalg.inv(information.information)
    else:
        notes.insert(
            0, unsafe("cell on the boundary" if link == "identity" else "cell at infinity")
        )
    units = np.array([np.prod([scales[name][1] for name in term.continuous]) for term in terms])
    index = [
        ":".join([*(n for n in data.variables if n in t.discrete), *t.continuous]) for t in terms
    ]
    return JointBinaryFit(
        model,
        link,
        dict(data.variables),
        data.n,
        float(counts.ravel() @ np.log(fitted.ravel())),
        maximum.converged and (link == "identity" or bool(np.isfinite(covariance).all())),
        pd.Series(values / units, index),
        covariance / np.outer(units, units),
        notes,
        coding,
        values,
    )


def _probabilities(predictor: Floats, link: str) -> tuple[Floats, Floats]:
    """Return the probabilities in each given cell, which add up to 1, and the link's slopes."""
    if link == "identity":
        return (1 + predictor) / predictor.shape[1], np.full(
            predictor.shape, 1 / predictor.shape[1]
        )
    if link == "log":
        shares = np.exp(predictor - np.logaddexp.reduce(predictor, axis=1, keepdims=True))
        return shares, shares
    # The constant that makes the probabilities add up to 1 has no closed form, so bisect for it.
    even = ndtri(1 / predictor.shape[1])
    low = even - predictor.max(axis=1, keepdims=True)
    high = even - predictor.min(axis=1, keepdims=True)
    for _ in range(60):
        middle = (low + high) / 2
        over = ndtr(middle + predictor).sum(axis=1, keepdims=True) > 1
        low, high = np.where(over, low, middle), np.where(over, middle, high)
    return ndtr(low + predictor), density(low + predictor)


def _expand(
    features: Floats, counts: Floats, link: str, observed: bool, values: Floats
) -> Expansion | None:
    """Expand with expected information, or observed if asked, which is exact for the identity."""
    fitted, slopes = _probabilities(features @ values, link)
    if fitted.min() <= 0:
        return None
    mean = np.einsum("sc,scj->sj", slopes / slopes.sum(axis=1, keepdims=True), features)
    scores = ((slopes / fitted)[:, :, None] * (features - mean[:, None])).reshape(counts.size, -1)
    frequencies = counts if observed else counts.sum(axis=1, keepdims=True) * fitted
    return Expansion(
        float((counts * np.log(fitted)).sum()),
        counts.ravel() @ scores,
        gram(scores, frequencies.ravel()),
    )
