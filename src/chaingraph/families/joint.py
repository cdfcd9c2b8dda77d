"""What a fit of several responses can say about any of them, given any others."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from chaingraph.data.dataset import encoded
from chaingraph.data.reading import Source, as_frame
from chaingraph.data.variable import Level
from chaingraph.errors import ModelError, check_choice, listing
from chaingraph.families.base import Fit, ModelType
from chaingraph.families.imputation import class_probabilities, copies, filled_in, shared_out
from chaingraph.families.predictions import prediction_table, residuals_of
from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.distributions.mixture import ROW, Mixture
from chaingraph.numerics.distributions.propagation import lacking, posterior, relevant
from chaingraph.numerics.groups import members, sums
from chaingraph.numerics.tables.table import Table, is_missing
from chaingraph.progress import shown
from chaingraph.structure.names import Names, read_names

_NUMBERS_AT_ONCE = 5_000_000
_NO_CLASSES = (
    "The fit has no classes: `latent` was not given, or its notes say that it adds nothing."
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JointFit(Fit[ModelType]):
    """What `InteractionFit`, `LatentFit` and `ChainFit` have, beyond what every `Fit` has."""

    @shown("Predicting")
    def predict(self, frame: Source, target: str) -> "pd.Series[float] | pd.DataFrame":
        """Predict `target` for each row, given whichever other variables the row has.

        Args:
            frame: The rows to predict for.
            target: The response to predict.

        Returns:
            Means or event probabilities, or a column for each level if there are three or more.
            A row gives NaN if it lacks a given variable, or if the data do not determine its
            answer. `.attrs["method"]` is "exact", or "quadrature" if some normal variable had to
            be integrated out numerically.
        """
        frame, name = as_frame(frame), self._response(target)
        self._check_columns([str(column) for column in frame.columns])
        known = [v for other, v in self.variables.items() if other in frame and other != name]
        self._check_given([variable.name for variable in known], [name])
        values, _, exact = self._predicted(encoded(frame, known), name)
        table = prediction_table(values, frame.index, self.variables[name].labels, name)
        table.attrs["method"] = "exact" if exact else "quadrature"
        return table

    def mean(self, /, **cell: Level) -> "pd.Series[float]":
        """Return the means of the continuous responses, given only the values named in `cell`."""
        names, means, _ = self._moments(cell)
        return pd.Series(means[0], names, name="mean")

    def covariance(self, /, **cell: Level) -> pd.DataFrame:
        """Return the covariance matrix of the continuous responses, with divisor n.

        Args:
            **cell: The values to condition on. Name a whole cell for the covariance within it.
        """
        names, means, covariances = self._moments(cell)
        return pd.DataFrame(covariances[0] + 0 * (means + means.T), names, names)

    @shown("Imputing")
    def impute(
        self, frame: Source, *, draws: int | None = None, seed: int | None = None
    ) -> pd.DataFrame:
        """Return the rows with the fit's variables filled in, latent ones too.

        By default the discrete variables take their likeliest levels, and the continuous ones their
        means given those. A value stays missing if its row lacks a given variable, or if the data
        do not determine it.

        Args:
            frame: The rows to fill in.
            draws: The number of completed copies to draw instead. The index numbers them.
            seed: The seed of those draws.
        """
        rows = copies(self, frame, draws, seed)
        self._check_columns([str(column) for column in rows.columns])
        return filled_in(self, rows, draws is not None, seed)

    def classes(self, frame: Source, latent: str | None = None) -> pd.DataFrame:
        """Return each row's probability of each latent class, given its observed values.

        Args:
            frame: The rows to classify.
            latent: The latent variable, which must be named if there are several.
        """
        names = self.em.latent if self.em else ()
        if not names:
            raise ModelError(_NO_CLASSES)
        if latent is None and len(names) > 1:
            raise ModelError(f"Name the latent variable: {listing(names, last='or')}.")
        check_choice("latent variable", name := latent or names[0], names)
        frame = as_frame(frame).drop(columns=list(names), errors="ignore")
        self._check_columns([str(column) for column in frame.columns])
        return class_probabilities(self, frame, name)

    def profiles(self) -> pd.DataFrame:
        """Return each latent class's size, and the shares and means of the responses within it."""
        if self.em is None or self.em.profiles is None:
            raise ModelError(_NO_CLASSES)
        return self.em.profiles.copy()

    def residuals(self, data: Source, variables: Names | None = None) -> pd.DataFrame:
        """Return residuals by cell or, with continuous variables, by row for each response.

        Args:
            data: The rows to compare with the fit, read as they were for it.
            variables: Discrete variables, to get residuals for the cells of their margin.
        """
        if variables is None and not all(
            variable.is_discrete for variable in self.variables.values()
        ):
            return self.residuals_by_response(data)
        return super().residuals(data, variables)

    def _counted(self, data: Source, names: Sequence[str]) -> Table:
        """Return the people to count. Under EM, a missing value is shared out over its levels."""
        if not self.em:
            return super()._counted(data, names)
        rows = self.rows(data, partly=self.em.missing == "em")[0]
        blanks = {name: np.full(len(rows), -1) for name in self.em.latent}
        return shared_out(self, rows.with_columns(blanks), names)[0]

    def _moments(self, cell: Mapping[str, Level]) -> tuple[list[str], Floats, Floats]:
        names = self._normals(cell)
        evidence = self._evidence(cell, names)
        means, covariances = self._posterior(evidence, names).moments(names, 1)
        if self.em:
            means[:, [self.em.undetermined(evidence, [name])[0] for name in names]] = np.nan
        return names, means, covariances

    def _normals(self, known: Collection[str] = ()) -> list[str]:
        responses = self.model.responses.difference(known)
        names = [n for n, v in self.variables.items() if n in responses and not v.is_discrete]
        if not names:
            raise ModelError("The fit has no continuous response left to describe. See `expected`.")
        return names

    def _evidence(self, cell: Mapping[str, Level], targets: Sequence[str]) -> Table:
        names = read_names(list(cell), self._vocabulary)
        self._check_given(names, targets)
        frame = pd.DataFrame({name: [value] for name, value in cell.items()}, index=[0])
        if blank := [name for name in names if pd.isna(cell[name])]:
            raise ModelError(f"Give {listing(blank)} a value, or leave it out.")
        return encoded(frame, [self.variables[name] for name in names])

    def _check_columns(self, columns: Sequence[str]) -> None:
        """Refuse a misspelt column, which would pass for a missing one and change the answer."""
        absent = {name.casefold() for name in self.variables.keys() - set(columns)}
        strangers = [column for column in columns if column not in self.variables]
        for column in strangers:
            if column.strip().casefold() in absent or len(strangers) == len(columns):
                raise ModelError(str(self._vocabulary.complaint(column)))

    def _check_given(self, known: Collection[str], targets: Sequence[str]) -> None:
        if absent := lacking(relevant(self.factors, known, targets), known):
            raise ModelError(f"The fit is conditional on {listing(absent)}. Give a value for each.")

    def _posterior(self, evidence: Table, targets: Sequence[str]) -> Mixture:
        return posterior(self.factors, evidence, targets, self.sizes)

    def _predicted(self, rows: Table, name: str) -> tuple[Floats, Floats, bool]:
        """Return means or probabilities, any variances of the target, and whether all is exact."""
        levels = len(self.variables[name].labels)
        values, variances = np.full((len(rows), levels or 1), np.nan), np.full(len(rows), np.nan)
        exact = True
        for batch, mixture in self._posteriors(rows, name):
            exact &= mixture.exact
            if levels:
                place = mixture.table.columns[ROW] * levels + mixture.table.columns[name]
                shares = sums(place, mixture.shares(), len(batch) * levels).reshape(-1, levels)
                values[batch] = np.where(shares.sum(axis=1, keepdims=True) > 0, shares, np.nan)
            else:
                values[batch], covariances = mixture.moments([name], len(batch))
                variances[batch] = covariances.ravel()
        if self.em:
            values[self.em.undetermined(rows, [name])] = np.nan
        return values, variances, exact

    def _posteriors(self, rows: Table, name: str) -> Iterator[tuple[Ints, Mixture]]:
        """Yield posteriors for rows with the same variables observed, as many as memory allows."""
        missing = {
            other: is_missing(column).astype(np.int8) for other, column in rows.columns.items()
        }
        for alike in filter(len, members(Table(missing, rows.frequencies).grouped(missing)[1])):
            known = [other for other in missing if not missing[other][alike[0]]]
            if lacking(relevant(self.factors, known, [name]), known):
                continue
            evidence, start, size = rows.select(known), 0, 1
            while start < len(alike):
                batch = alike[start : start + size]
                mixture = self._posterior(evidence.take(batch), [name])
                yield batch, mixture
                start = start + size
                size = max(1, min(30 * size, _NUMBERS_AT_ONCE * len(batch) // max(1, mixture.peak)))

    def residuals_by_response(self, data: Source) -> pd.DataFrame:
        rows, index = self.rows(data)
        frames = {}
        for name in filter(self.model.responses.__contains__, self.observed):
            values, variances, _ = self._predicted(rows.select(rows.columns.keys() - {name}), name)
            spread = None if self.variables[name].is_discrete else variances
            residuals = residuals_of(rows.columns[name], values, spread)
            frames[name] = residuals.to_frame(rows.frequencies, index)
        return pd.concat(frames, names=["response", "row"])
