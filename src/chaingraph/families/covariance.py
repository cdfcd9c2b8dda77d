"""The covariance of whatever a fit reports: model-based, or a sandwich over its parts' scores."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.design import DesignSize
from chaingraph.errors import TooLargeError, check_choice
from chaingraph.families.linearisation import linearised
from chaingraph.families.parts import EstimandKey, Estimands, Role, model_covariance
from chaingraph.families.sandwich import Observations, Sandwich, between_copies, bias_of
from chaingraph.numerics.arrays import Floats, ratio
from chaingraph.numerics.tables.clustered import ByRow

VCOVS = ("model", "robust")
_MOST_STRETCH = 1e3  # an interval that needs lengthening by more than this says nothing


class Spread(NamedTuple):
    """The sampling variance of each of some estimands, and the degrees of freedom of that."""

    variances: Floats
    df: Floats
    stretch: Floats | float = 1.0  # lengthens an interval for bias in the estimate or its error


@dataclass(frozen=True)
class Covariance:
    """How one fit finds its errors. A sandwich is found on first use, and then remembered.

    Attributes:
        vcov: "model", "robust", or None for robust where the response is a number.
        observations: None in a loaded fit, which has only what is on record.
        spreads: The robust figures so far, by the key of their estimands.
        matrices: The same for whole covariance matrices that needed the rows.
        imputations: The number of completed copies that the fit pools, if any.
    """

    vcov: str | None
    observations: Observations | None = None
    spreads: dict[EstimandKey, Spread] = field(default_factory=dict)
    matrices: dict[EstimandKey, Floats] = field(default_factory=dict)
    design: DesignSize | None = None
    imputations: int = 0

    @classmethod
    def of(cls, data: Data, vcov: str | None) -> "Covariance":
        """Settle the kind of errors for a fit to these complete rows."""
        vcov = settled_vcov(vcov, data)
        size = data.design.size if data.design else None
        copies = data.imputations.count if data.imputations else 0
        if not copies and (vcov == "model" or (vcov is None and not data.continuous)):
            return cls(vcov, design=size)
        rows = data.tabulated().table.forgetting()
        observations = Observations(rows, design=data.design, imputations=data.imputations)
        return cls(vcov, observations, design=size, imputations=copies)

    def is_robust(self, role: Role) -> bool:
        return is_robust(self.vcov, role)

    def spread_of(self, listed: Sequence[Estimands]) -> list[Spread]:
        """Return the variances and df of each set of estimands, sharing passes over the rows."""
        pending = [
            estimands
            for estimands in listed
            if self.needs_rows(estimands) and estimands.key not in self.spreads
        ]
        if pending:
            self._find_spreads(pending)
        return [
            self.spreads[estimands.key] if self.needs_rows(estimands) else _model_based(estimands)
            for estimands in listed
        ]

    def matrix(self, key: EstimandKey, listed: Sequence[Estimands]) -> Floats:
        """Return the joint covariance of the estimands. Its diagonal is that of `spread_of`."""
        if key in self.matrices:
            return self.matrices[key]
        robust = any(self.is_robust(e.role) and e.gradients for e in listed)
        if robust and self.design:
            deviations, _ = self.deviations(listed)
            covariance = deviations.T @ deviations
        elif robust:
            covariance = Sandwich(listed, self._rows()).covariance()
        else:
            whole = Estimands.stacked(listed)
            lifted = self.observations.lifted if self.observations else list
            covariance = model_covariance(lifted(whole.gradients), len(whole))
        if self.imputations:
            between = between_copies(listed, self._rows())
            covariance = covariance + between.T @ between
        variances = np.concatenate([spread.variances for spread in self.spread_of(listed)])
        scales = np.sqrt(ratio(variances, covariance.diagonal().clip(0)) + 0 * variances)
        covariance = covariance * np.outer(scales, scales)
        if self.observations:
            self.matrices[key] = covariance
        return np.asarray(covariance)

    def deviations(self, listed: Sequence[Estimands]) -> tuple[Floats, ByRow | None]:
        """Return rows whose cross-products are the covariance, as `side_by_side` takes them."""
        errors = linearised(listed, self._rows())
        return errors.deviations, errors.by_row

    def needs_rows(self, estimands: Estimands) -> bool:
        return bool((self.is_robust(estimands.role) or self.imputations) and estimands.gradients)

    def _rows(self) -> Observations:
        if self.observations is None:
            raise TooLargeError(
                "These robust errors were too many to be saved with the fit.",
                "Fit the model again to get them.",
            )
        return self.observations

    def _find_spreads(self, pending: Sequence[Estimands]) -> None:
        """Find and remember the variances that need the rows: robust ones, and pooled ones."""
        by_response: dict[str | None, list[Estimands]] = defaultdict(list)
        for estimands in pending:
            by_response[estimands.response].append(estimands)
        groups = list(map(Estimands.stacked, by_response.values()))
        if not any(self.is_robust(estimands.role) for estimands in pending):
            variances, df, stretch = np.ones((3, sum(map(len, groups))))
        elif self.design:
            errors = linearised(groups, self._rows())
            variances, df, stretch = errors.variances, errors.df, np.sqrt(errors.bias)
        else:
            variances, df = Sandwich(groups, self._rows()).variances()
            stretch = np.ones(len(df))
        # An interval is as long as the root mean squared error calls for.
        stretch = stretch * np.sqrt(1 + ratio(bias_of(groups, self._rows()) ** 2, variances))
        between, end = (between_copies(groups, self._rows()) ** 2).sum(axis=0), 0
        for estimands in chain.from_iterable(by_response.values()):
            places = slice(end, end := end + len(estimands))
            model_based = _model_based(estimands)
            robust = np.where(np.isnan(model_based.variances), np.nan, variances[places])
            # A sandwich of 0 shows only a lack of data. Between two constant groups the common
            # variance will do, but nothing stands in for that between clusters.
            unknown = (robust < 1e-12 * model_based.variances) | (stretch[places] > _MOST_STRETCH)
            robust = np.where(unknown, np.nan if self.design else model_based.variances, robust)
            if estimands.role is Role.SPREAD and not (estimands.correlations or self.design):
                # Few people show too little of the tails to believe a sandwich that is smaller.
                robust = np.maximum(robust, model_based.variances)
            if any(gradient.part.is_steadied for gradient in estimands.gradients):
                robust = np.maximum(robust, model_based.variances)
            robust_df = np.where(np.isnan(df[places]), model_based.df, df[places])
            spread = Spread(robust, robust_df, stretch[places])
            spread = spread if self.is_robust(estimands.role) else model_based
            if imputations := self._rows().imputations:
                pooled_df = imputations.df(spread.variances, spread.df, between[places])
                spread = Spread(spread.variances + between[places], pooled_df, spread.stretch)
            self.spreads[estimands.key] = spread


def settled_vcov(vcov: str | None, data: Data) -> str | None:
    """Check the option. A covariance matrix has no rows, so its errors are model-based."""
    if vcov is not None:
        check_choice("kind of standard errors", vcov, VCOVS)
    if vcov == "robust":
        data.check_has_people("Robust errors need")
    if data.design:
        return vcov or "robust"
    return "model" if data.summarised else vcov


def is_robust(vcov: str | None, role: Role) -> bool:
    return vcov == "robust" or (vcov is None and role is not Role.ODDS)


def _model_based(estimands: Estimands) -> Spread:
    df = np.broadcast_to(np.asarray(estimands.df, np.float64), len(estimands))
    return Spread(estimands.model_variances * estimands.inflation, df)
