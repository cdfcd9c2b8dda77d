"""A fitted underlying normal model."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.display.progress import shown
from chaingraph.display.summary import Block, Notes, plain
from chaingraph.errors import DataError, ModelError, check_choice, listing
from chaingraph.families.base import given_margin
from chaingraph.families.effects import effect_rows
from chaingraph.families.goodness import is_small_table, table_test
from chaingraph.families.joint import JointFit
from chaingraph.families.latent.distribution import Underlying
from chaingraph.families.latent.estimation import LatentEstimate, Setting
from chaingraph.families.latent.joint_likelihood import full_likelihood
from chaingraph.families.latent.pairs import pair_by_pair
from chaingraph.families.latent.remarks import explained
from chaingraph.families.latent.sampling import Sampling
from chaingraph.families.latent.zeros import LatentZeros, negligible
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.distributions.propagation import discrete_only
from chaingraph.numerics.underlying.partial import partial_correlations, partial_gradients
from chaingraph.numerics.underlying.probits import correlation_matrix
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.names import Names, read_names

_MOST_JOINT_BY_DEFAULT = 4
_MOST_TESTED_CELLS = 5000
_MOST_COLUMNS_SHOWN = 12
_MOST_WITH_ERRORS = 6


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LatentFit(JointFit[LatentNormal]):
    """Latent variances are 1. With given variables, correlations are those of the residuals."""

    method: str
    underlying: Underlying
    result: LatentEstimate

    @property
    def kind(self) -> str:
        return "by full likelihood" if self.method == "ml" else "pair by pair"

    @property
    def correlation(self) -> pd.DataFrame:
        """Of the underlying variables."""
        return self._square(self._matrix)

    @property
    def correlation_se(self) -> pd.DataFrame | None:
        """None with se=False, or where the likelihood rises to a singular matrix."""
        covariance = self.result.covariance
        return None if covariance is None else self._errors(covariance.diagonal())

    @property
    def is_positive_definite(self) -> bool:
        return bool(np.linalg.eigvalsh(self._matrix)[0] > 1e-10 and not self.result.singular)

    @property
    def partial_correlation(self) -> pd.DataFrame | None:
        """The correlations given all other underlying variables, if the matrix allows them."""
        return (
            self._square(partial_correlations(self._matrix)) if self.is_positive_definite else None
        )

    @cached_property
    def partial_correlation_se(self) -> pd.DataFrame | None:
        """By the delta method."""
        if self.result.covariance is None or not self.is_positive_definite:
            return None
        gradients = partial_gradients(self._matrix, *np.triu_indices(len(self._matrix), 1))
        return self._errors(np.einsum("ij,ij->i", gradients @ self.result.covariance, gradients))

    @property
    def thresholds(self) -> dict[str, Floats]:
        """The increasing cut points of each discrete variable, with the covariates at zero."""
        return {name: table[0] for name, (table, _) in self._margins.items() if table.size}

    @property
    def thresholds_se(self) -> dict[str, Floats]:
        """NaN where a threshold has no finite estimate."""
        return {name: table[1] for name, (table, _) in self._margins.items() if table.size}

    @property
    def params(self) -> "pd.Series[float]":
        """The coefficients of the covariates, by response. A discrete one has no intercept."""
        return self._coefficients["estimate"]

    @property
    def se(self) -> "pd.Series[float]":
        """The standard errors of `params`."""
        return self._coefficients["se"]

    def repaired(self, least: float = 1e-4) -> pd.DataFrame:
        """The correlations with small eigenvalues raised to `least`, and rescaled.

        `.attrs["largest change"]` is the size of the repair.
        """
        values, vectors = np.linalg.eigh(self._matrix)
        raised = (vectors * np.maximum(values, least)) @ vectors.T
        raised /= np.sqrt(np.outer(raised.diagonal(), raised.diagonal()))
        frame = self._square(raised)
        frame.attrs["largest change"] = float(np.abs(raised - self._matrix).max())
        return frame

    def test_zeros(self, pairs: Iterable[Names]) -> LatentZeros:
        """Test that the latent partial correlations of these pairs are all 0."""
        names = self.underlying.names
        found = {
            frozenset(read_names(pair, self._vocabulary))
            for pair in ([pairs] if isinstance(pairs, str) else pairs)
        }
        if any(len(pair) != 2 or not pair <= set(names) for pair in found):
            raise ModelError(f"Give pairs from {listing(names)}, as in [('a', 'b')].")
        places = sorted(sorted(map(names.index, pair)) for pair in found)
        zeros = [(names[i], names[j]) for i, j in places]
        estimates = self._fisher_z(*np.array(places, dtype=np.intp).reshape(-1, 2).T)
        test = LatentZeros.tested(self.model.names, zeros, *estimates, self.sampling)
        return replace(test, given=self.model.given, estimates=self.partial_correlation)

    @shown("Selecting")
    def select_zeros(self, criterion: str = "bic") -> LatentZeros:
        """Choose the zeros among the latent partial correlations, by "bic" or "aic"."""
        check_choice("criterion", criterion, ["bic", "aic"])
        names, (rows, columns) = self.underlying.names, np.triu_indices(len(self._matrix), 1)
        penalty = math.log(self.n) if criterion == "bic" else 2.0
        chosen = negligible(*self._fisher_z(rows, columns), self.n, penalty)
        test = self.test_zeros((names[rows[index]], names[columns[index]]) for index in chosen)
        note = f"The zeros were chosen by {criterion.upper()}, which the test does not allow for."
        return replace(test, notes=[*test.notes, note])

    def conf_int(self, level: float = 0.95) -> pd.DataFrame:
        """Intervals for the coefficients. `effects` has those of the correlations too."""
        values, errors = self._coefficients.to_numpy().T
        lower, upper = self.sampling.coefficient_limits(values, errors, level)
        return pd.DataFrame({"lower": lower, "upper": upper}, self._coefficients.index)

    @property
    def sampling(self) -> Sampling:
        return Sampling(self.n, len(self.underlying.design.names), self.method == "pairwise")

    def effects_by_edge(self, level: float) -> Iterator[pd.DataFrame]:
        errors, correlation = self.correlation_se, self.correlation
        design, labels = self.underlying.design, {n: v.labels for n, v in self.variables.items()}
        for index, name in enumerate(self.model.names):
            for column, [(factor, code)] in zip(design.names[1:], design.columns[1:], strict=True):
                levels = labels[factor.text]
                contrast = "per unit" if code is None else f"{levels[code]} vs {levels[0]}"
                on_mean = "slope" if code is None else "mean difference"
                measure = "probit difference" if labels[name] else on_mean
                values, spread = self._coefficients.loc[[(name, column)]].to_numpy().T
                limits = self.sampling.coefficient_limits(values, spread, level)
                yield effect_rows([name, "", factor.text, contrast, "", measure], values, limits)
            if earlier := list(self.model.names[:index]):
                values = correlation[name][earlier].to_numpy()
                spread = np.nan * values if errors is None else errors[name][earlier].to_numpy()
                limits = self.sampling.correlation_limits(values, spread, level)
                yield effect_rows([name, "", earlier, "", "", "correlation"], values, limits)

    def to_dict(self) -> dict[str, Any]:
        names = ("correlation", "correlation_se", "partial_correlation", "partial_correlation_se")
        tables = {name: getattr(self, name) for name in names}
        matrices = {name: None if own is None else own.to_dict() for name, own in tables.items()}
        rest = self._plain("method", "thresholds", "thresholds_se", "params", "se")
        return super().to_dict() | plain(**matrices) | rest

    def _effect_blocks(self) -> tuple[Block, ...]:
        blocks: list[Block] = []
        if len(self._matrix) <= _MOST_COLUMNS_SHOWN:
            wide = len(self._matrix) > _MOST_WITH_ERRORS
            errors = (None, None) if wide else (self.correlation_se, self.partial_correlation_se)
            captions = (
                "Correlations",
                "Partial correlations, given all the other underlying variables",
            )
            for caption, values, se in zip(
                captions, (self.correlation, self.partial_correlation), errors, strict=True
            ):
                if values is not None and (not blocks or len(values) > 2):
                    blocks += [
                        caption + " (standard errors)" * (se is not None),
                        _triangle(values, se),
                    ]
            if wide and self.correlation_se is not None:
                largest = np.nanmax(self.correlation_se.to_numpy())
                blocks.append(f"The correlations have standard errors of up to {largest:.2f}.")
        else:
            blocks += [
                "The strongest correlations; for them all see `.correlation`, or --json.",
                self._strongest(),
            ]
        cuts = [
            f"{name}: {', '.join(map(_two_places, cuts))}" for name, cuts in self.thresholds.items()
        ]
        blocks += ["Thresholds", Notes(cuts)] if cuts else []
        return (*blocks, *(super()._effect_blocks() if self.model.given else ()))

    def _shown_effects(self) -> Iterator[pd.DataFrame]:
        return (
            rows for rows in self.effects_by_edge(0.95) if rows["measure"].iloc[0] != "correlation"
        )

    def _strongest(self) -> pd.DataFrame:
        effects = self.effects().query("measure == 'correlation'")
        top = effects.loc[effects["estimate"].abs().nlargest(20).index]
        return top[["variable", "response", "estimate", "lower", "upper"]].set_axis(
            ["first", "second", "correlation", "lower 95%", "upper 95%"], axis="columns"
        )

    @property
    def _matrix(self) -> Floats:
        return self.result.parameters.correlation

    def _square(self, matrix: Floats) -> pd.DataFrame:
        names, listed = self.underlying.names, list(self.model.names)
        return pd.DataFrame(matrix, names, names).loc[listed, listed]

    def _errors(self, variances: Floats) -> pd.DataFrame:
        size = len(self._matrix)
        return self._square(
            correlation_matrix(np.sqrt(np.maximum(variances, 0)), size) - np.eye(size)
        )

    def _fisher_z(self, rows: Any, columns: Any) -> tuple[Floats, Floats]:
        """Some partial correlations on Fisher's scale, and their covariance."""
        if not self.is_positive_definite:
            raise DataError(
                "The correlations are not positive definite, so they have no partial ones. Leave "
                "out a variable, or merge rare levels."
            )
        if self.result.covariance is None:
            raise ModelError("Tests need standard errors. Leave out se=False (--no-se).")
        values = partial_correlations(self._matrix)[rows, columns]
        gradients = partial_gradients(self._matrix, rows, columns) / (1 - values**2)[:, None]
        return np.arctanh(values), gradients @ self.result.covariance @ gradients.T

    @cached_property
    def _margins(self) -> dict[str, tuple[Floats, Floats]]:
        """For each response, its thresholds and its coefficients, each above their errors."""
        parameters, transform, found = self.result.parameters, self.underlying.transform, {}
        for index, name in enumerate(self.underlying.names):
            values, rows, cuts = parameters.means[:, index], transform, 0
            if self.variables[name].is_discrete:
                cuts = len(parameters.thresholds[index])
                values = np.append(parameters.thresholds[index], values[1:])
                shifted = [np.eye(cuts), -transform[[0] * cuts, 1:]]
                rows = np.block(
                    [shifted, [np.zeros((len(transform) - 1, cuts)), transform[1:, 1:]]]
                )
            covariances, errors = self.result.margin_covariances, np.full(len(rows), np.nan)
            if covariances is not None:
                errors = np.sqrt(np.einsum("ij,jk,ik->i", rows, covariances[index], rows).clip(0))
            table = np.array([rows @ values, errors])
            if name in self.result.separated:
                alone = self.result.separated[name]
                contrasts = np.pad(rows, ((0, 0), (0, len(alone.values) - len(values))))
                table[:, np.isnan(alone.variance(contrasts))] = np.nan
            found[name] = table[:, :cuts], table[:, cuts:]
        return {name: found[name] for name in self.model.names}

    @cached_property
    def _coefficients(self) -> pd.DataFrame:
        terms = self.underlying.design.names
        tables = {
            name: pd.DataFrame(table.T, terms[len(terms) - table.shape[1] :], ["estimate", "se"])
            for name, (_, table) in self._margins.items()
        }
        return pd.concat(tables)


def fit_latent(model: LatentNormal, data: Data) -> LatentFit:
    """Fit to data that are complete and hold only the model's variables."""
    setting = Setting.of(model, data)
    method = model.method or ("ml" if setting.discrete <= _MOST_JOINT_BY_DEFAULT else "pairwise")
    if method == "pairwise":
        data.check_has_people("Pairwise estimation needs")
    result = (full_likelihood if method == "ml" else pair_by_pair)(setting, model.se)
    if result.separated and model.given:
        setting.check_not_determined()
    result, remarks = explained(result, setting.names, method)
    parameters, size = result.parameters, len(setting.names)
    underlying = Underlying(
        setting.names, model.given, data.sizes, setting.design, setting.basis.transform, parameters
    )
    n_params = (
        size * (size - 1) // 2
        + parameters.means.size
        + sum(len(cuts) - 1 for cuts in parameters.thresholds)
        + size
        - setting.discrete
    )
    sound = (
        result.converged
        and not result.separated
        and not result.singular
        and np.abs(np.triu(parameters.correlation, 1)).max() < 1
    )
    test = None
    if (
        result.loglik is not None
        and sound
        and is_small_table(data)
        and math.prod(data.sizes.values()) <= _MOST_TESTED_CELLS
    ):
        factors = discrete_only(underlying.factors)
        test = table_test(
            data, model.given, factors, result.loglik, (n_params, n_params), lambda _: 0.0
        )
    return LatentFit(
        model=model,
        variables=data.variables,
        n=data.n,
        loglik=result.loglik,
        n_params=n_params,
        converged=bool(sound),
        test=test,
        strata=given_margin(data, model.given, underlying.factors),
        factors=underlying.factors,
        data_notes=data.reading_notes,
        remarks=[*data.losses, *remarks],
        method=method,
        underlying=underlying,
        result=result,
    )


def _two_places(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:.2f}"


def _triangle(values: pd.DataFrame, errors: pd.DataFrame | None) -> pd.DataFrame:
    def cell(i: int, j: int) -> str:
        error = np.nan if errors is None else errors.to_numpy()[i, j]
        return f"{values.to_numpy()[i, j]:.2f}" + (f" ({error:.2f})" if error > 1e-9 else "")

    labels = [f"{number} {name}" for number, name in enumerate(values.index, start=1)]
    before = range(len(values) - 1)
    rows = [
        [label, *(cell(i, j) if j < i else "" for j in before)] for i, label in enumerate(labels)
    ]
    return pd.DataFrame(rows, columns=["", *(str(j + 1) for j in before)])
