"""What every fit has."""

import math
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Generic, TypeVar

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import xlogy

from chaingraph.data.dataset import Data, encoded, labelled
from chaingraph.data.reading import Source, as_data, as_frame
from chaingraph.data.retyping import in_codes_of
from chaingraph.data.variable import Variable
from chaingraph.errors import DataError, ModelError, checked_seed, listing
from chaingraph.families.completing import EmRecord
from chaingraph.families.covariance import Covariance
from chaingraph.families.design_effects import mean_cell_effect
from chaingraph.families.effects import EffectWalds
from chaingraph.families.estimated import Estimated, if_available
from chaingraph.families.gibbs import Gibbs, no_table
from chaingraph.families.goodness import MOST_TESTED_CELLS, FitTest
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.arrays import check_size
from chaingraph.numerics.distributions.factors import margin
from chaingraph.numerics.distributions.mixture import ROW
from chaingraph.numerics.distributions.propagation import (
    AnyFactor,
    discrete_only,
    draw,
    lacking,
    posterior,
    relevant,
)
from chaingraph.numerics.tables.table import Location, Table, is_missing
from chaingraph.progress import shown
from chaingraph.results import Drawable, Result, Savable, Tabulated, plain, worded
from chaingraph.structure.chain import Chain, Step
from chaingraph.structure.names import Names, Variables, read_names
from chaingraph.structure.tokens import Vocabulary

ModelType = TypeVar("ModelType", bound=Step | Chain, covariant=True)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Estimated, Result, Drawable, Savable, Tabulated, Generic[ModelType]):
    """This is a fitted model. A figure that has no meaning for it is None.

    Attributes:
        model: The model, as the data and the options completed it.
        n: The number of people.
        loglik: The log density summed over them, or its supremum if no estimate is finite.
        n_params: The nominal dimension, means and variances included.
        converged: Whether the figures are final. If not, `notes` says why.
        path: The moves by which `select` reached the model.
        rivals: The models that came closest in that search.
    """

    model: ModelType
    variables: Mapping[str, Variable]
    n: int
    loglik: float | None
    n_params: int
    converged: bool
    test: FitTest | None
    given_cells: Table | None  # the margin of the discrete given variables, if it could be saved
    errors: Covariance
    factors: Sequence[AnyFactor]
    data_remarks: Sequence[Note]  # on how the data were read, and the model chosen
    remarks: Sequence[Note]
    path: pd.DataFrame | None = None
    rivals: pd.DataFrame | None = None
    marginal_tests: pd.DataFrame | None = None  # of the edges that a collapsible search forced
    em: EmRecord | None = None  # where values were missing or latent
    # After a search, the effects come from regressions that adjust for more than the model has.
    # Where fitted risks of 0 or 1 determine a line, they come from least squares.
    adjusted: Callable[[], EffectWalds] | None = None

    @property
    def graph(self) -> "nx.Graph[str]":
        """Return a networkx graph. A chain's is directed, with both directions for a line."""
        graph = self.model.graph
        for name, variable in self.variables.items():
            graph.nodes[name]["continuous"] = not variable.is_discrete
        return graph

    @property
    def aic(self) -> float | None:
        """Return twice the parameters, less twice the log likelihood."""
        return self._criterion(2)

    @property
    def bic(self) -> float | None:
        """Return the parameters times the log of `n`, less twice the log likelihood."""
        return self._criterion(math.log(self.n))

    @property
    def deviance(self) -> float | None:
        """Return the likelihood ratio statistic against the saturated model."""
        return self.test.deviance if self.test else None

    @property
    def pearson(self) -> float | None:
        """Return Pearson's statistic, summed over the facial set."""
        return self.test.pearson if self.test else None

    @property
    def df(self) -> int | None:
        """Return the cells of the facial set, less the rank of the model matrix on them."""
        return self.test.df if self.test else None

    @property
    def df_nominal(self) -> int | None:
        """Return the degrees of freedom if no possible cell were fitted as empty."""
        return self.test.df_nominal if self.test else None

    @property
    def p_chi2(self) -> float | None:
        """Return the chi-squared tail of the deviance, whether or not it can be trusted.

        It ignores any design.
        """
        return self.test.p_chi2 if self.test else None

    @property
    def p_value(self) -> float | None:
        """Return the chi-squared tail of the deviance where it can be trusted, and otherwise None.

        Under a design, it is that of Rao and Scott's test against the saturated model.
        """
        return self.test.p_value if self.test else None

    @property
    def notes(self) -> list[str]:
        """Return all that the reader should know, of the fit and of how the data were read."""
        searched = [inform("coefficients ignore the search")] if self.has_adjusted_effects else []
        return worded([*self.own_remarks, *self.data_remarks, *searched])

    @property
    def has_adjusted_effects(self) -> bool:
        """Say whether the effects hold after a search, which the coefficients do not."""
        return self.adjusted is not None

    @property
    def own_remarks(self) -> list[Note]:
        """Return the notes on the fit itself, without those on how the data were read."""
        if not (self.test and self.df) or self.p_value is not None:
            return list(self.remarks)
        if designed := self.test.designed:
            return [*self.remarks, inform("no test under design", reason=designed.verdict.reason)]
        return [*self.remarks, caution("rough test of fit")]

    @property
    def locations(self) -> Mapping[str, Location]:
        """Return where the values of continuous variables lay."""
        return {}

    def expected(self, variables: Names) -> "pd.Series[float]":
        """Return the fitted counts of a margin.

        A count is NaN if it depends on a cell of the given variables that the data leave open.

        Args:
            variables: The discrete variables of the margin.

        Returns:
            A count for each cell, indexed by the variables in the order named.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit("[gender department][department admission]", cg.example("admissions"))
            >>> fit.expected("gender, admission").round().tolist()
            [1293.0, 542.0, 1478.0, 1213.0]
        """
        names = self._discrete_names(variables)
        if (given := self._given_cells_with(names)) is None:
            raise DataError(
                f"The fit keeps no table of {listing(self._discrete_given)}, because that would "
                "be too large or, in a saved fit, show single people.",
                "Use `predict`, or `residuals` with the data.",
            )
        return self._expected(names, given)

    @property
    def _discrete_given(self) -> list[str]:
        return [n for n, v in self.variables.items() if n in self.model.given and v.is_discrete]

    def _given_cells_with(self, names: Sequence[str]) -> Table | None:
        """Return the table of the given variables, if it is kept and has those that are named."""
        cells = self.given_cells
        if cells is None or self.model.given.intersection(names) - cells.columns.keys():
            return None
        return cells

    def _expected(self, names: list[str], given: Table) -> "pd.Series[float]":
        cells_asked = prod(self.sizes[name] for name in names)
        check_size(cells_asked, f"The table of {listing(names)}", "Ask for fewer variables.")
        factors = relevant(self.factors, given.columns, names)
        if absent := lacking(factors, given.columns):
            raise ModelError(
                f"The fit has no table for {listing(names)}, because it is conditional on "
                f"{listing(absent)}. Use `predict`, or `residuals` without variables."
            )
        if networks := [factor for factor in factors if isinstance(factor, Gibbs)]:
            raise no_table(networks[0].responses)
        if len(discrete_only(factors)) == len(factors):
            cells = margin(given, discrete_only(factors), names)
        else:
            mixture = posterior(factors, given, names, self.sizes)
            given_cells = given.take(mixture.table.columns[ROW])
            cells = given_cells.with_columns(mixture.table.columns).with_frequencies(
                given_cells.frequencies * mixture.shares()
            )
        counts = cells.dense(names, self.sizes)
        if self.em and self.em.unseen:
            counts.ravel()[self.em.undetermined(Table.full(names, self.sizes), names)] = np.nan
        levels = [pd.Index(self.variables[name].labels, name=name) for name in names]
        index = pd.MultiIndex.from_product(levels)
        return pd.Series(counts.ravel(), index if len(names) > 1 else levels[0], name="expected")

    def residuals(self, data: Source, variables: Names | None = None) -> pd.DataFrame:
        """Return each cell's observed and expected counts, and Pearson and deviance residuals.

        Under a design the counts are weighted, and the residuals are divided by the root of the
        cells' mean design effect.

        Args:
            data: The rows to compare with the fit, read as they were for it.
            variables: The discrete variables whose margin gives the cells, by default all.

        Returns:
            A dataframe with a row for each cell.

        Examples:
            >>> import chaingraph as cg
            >>> data = cg.example("admissions")
            >>> fit = cg.fit("[gender department][department admission]", data)
            >>> fit.residuals(data, "gender, admission")["pearson"].round(1).tolist()
            [-0.4, 0.7, 0.4, -0.4]
        """
        data = as_data(data, with_design=True)
        names = self._discrete_names(list(self.observed) if variables is None else variables)
        rows, given = self._counted(data, names), self._given_cells_with(names)
        if given is None:
            people = self.rows(data, partly=bool(self.em))[0]
            given = people.margin(self._discrete_given)
            given = given.with_frequencies(given.frequencies * self.n / given.total)
        fitted = self._expected(names, given)
        observed = rows.dense(names, self.sizes).ravel()
        expected = fitted.to_numpy() * rows.total / self.n
        effect = 1.0
        if data.design:
            seen = data.complete(self.observed.keys() & names)
            effect = mean_cell_effect(seen, self.model.given.intersection(names))
        with np.errstate(divide="ignore", invalid="ignore"):
            gap = observed - expected
            half_deviance = np.maximum(xlogy(observed, observed / expected) - gap, 0)
            columns = {
                "pearson": gap / np.sqrt(expected * effect),
                "deviance": np.sign(gap) * np.sqrt(2 * half_deviance / effect),
            }
        fractional = data.design or (self.em and self.em.incomplete)
        counts = observed if fractional else observed.round().astype(np.int64)
        return pd.DataFrame({"observed": counts, "expected": expected, **columns}, fitted.index)

    def residuals_by_response(self, data: Source) -> pd.DataFrame:
        """Return residuals for each row of `data` used, of each response given all else."""
        return pd.concat(
            {min(self.model.responses): self.residuals(data)}, names=["response", "row"]
        )

    @shown("Simulating")
    def simulate(self, n: "int | Source", *, seed: int | None = None) -> pd.DataFrame:
        """Draw people from the fit, and return them as a frame with a row each.

        Args:
            n: The number of people. A conditional fit takes a frame of its given variables
                instead, and draws one person a row, or `Data`, and draws one for each person.
            seed: Makes the draw repeatable. Without it, each call draws afresh.

        Returns:
            A dataframe with a column for each variable.

        Examples:
            >>> import chaingraph as cg
            >>> fit = cg.fit("[gender department][department admission]", cg.example("admissions"))
            >>> fit.simulate(100, seed=1).shape
            (100, 3)
        """
        given = [v for name, v in self.variables.items() if name in self.model.given]
        if isinstance(n, int | np.integer):
            if given:
                raise ModelError(
                    f"The fit is conditional on {listing(v.name for v in given)}. Pass a frame of "
                    "their values in place of a number."
                )
            if n < 1:
                raise ModelError(f"Simulate one person or more, not {n}.")
            check_size(int(n) * len(self.variables), "The sample", "Draw it in parts.", 10**9)
            n = pd.DataFrame(index=range(n))
        frame = as_frame(n)
        if isinstance(n, Data):
            check_size(n.n * len(self.variables), "The sample", "Draw it in parts.", 10**9)
            frame = frame.iloc[n.person_rows()]
        people = encoded(frame, given)
        if missing := [name for name, column in people.columns.items() if is_missing(column).any()]:
            raise DataError(f"Some rows have no value for {listing(missing)}. Fill or drop them.")
        rng = np.random.default_rng(None if seed is None else checked_seed(seed))
        drawn = draw(self.factors, people, rng)
        drawn = self.em.blanked(drawn) if self.em else drawn
        simulated = labelled(drawn, self.variables).set_axis(frame.index)
        for gap in (note.figures for note in self.data_remarks if note.code == "cannot exist"):
            if {gap["name"], gap["other"]} <= self.variables.keys():
                (low, high), values = gap["ends"], drawn.columns[gap["other"]]
                simulated.loc[values == np.clip(1.0 * values, low, high), gap["name"]] = np.nan
        return simulated

    def rows(self, data: Source, partly: bool = False) -> "tuple[Table, pd.Index[Any]]":
        """Return the complete rows in the fit's codes, and with `partly` the incomplete too."""
        data = as_data(data, with_design=True)
        data.check_has_people("This needs")
        data = in_codes_of(data, (v for v in self.observed.values() if not v.is_discrete))
        for name, variable in self.observed.items():
            if variable.is_discrete and name not in data.sizes:
                raise DataError(
                    f"The fit needs {name} as a {variable.kind} variable. "
                    "Read the data as they were read for the fit."
                )
        given = self.model.given & self.observed.keys()
        complete = (
            data.complete(given, self.observed.keys() - given)
            if partly
            else data.complete(self.observed)
        )
        frame = labelled(complete.table, complete.variables)
        columns = {name: variable.encode(frame[name]) for name, variable in self.observed.items()}
        return Table(columns, complete.table.frequencies), complete.index

    @property
    @abstractmethod
    def kind(self) -> str:
        """Return the family in a few words, such as "logistic regression"."""

    def to_dict(self) -> dict[str, Any]:
        return (
            plain(model=str(self.model), kind=self.kind, vcov=self.vcov, given=self.model.given)
            | plain(design=self.design and self.design._asdict())
            | plain(variables=list(self.variables.values()))
            | self._plain("n", "loglik", "n_params", "aic", "bic", "converged")
            | self._plain("deviance", "pearson", "df", "df_nominal", "p_chi2", "p_value", "graph")
            | plain(effects=if_available(self.effects))
            | self._plain("path", "rivals", "marginal_tests", "em", "notes")
        )

    def _criterion(self, penalty: float) -> float | None:
        if self.loglik is None or self.loglik == math.inf or self.design:
            return None
        return penalty * self.n_params - 2 * self.loglik

    @property
    def sizes(self) -> dict[str, int]:
        """Return the number of levels of each variable, which is 0 for a continuous one."""
        return {name: len(variable.labels) for name, variable in self.variables.items()}

    @property
    def observed(self) -> dict[str, Variable]:
        """Return the variables that are not latent."""
        return {n: v for n, v in self.variables.items() if not (self.em and n in self.em.latent)}

    def _counted(self, data: Source, names: Sequence[str]) -> Table:
        """Return the people to compare with fitted counts."""
        return self.rows(data)[0]

    @property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(tuple(self.variables), closed=True, noun="variable in the model named")

    def _response(self, target: str) -> str:
        [name] = read_names([target], self._vocabulary)
        if name in self.model.given:
            raise ModelError(
                f"{name} is given, so the fit says nothing of it. Choose "
                f"{listing(self.model.responses, last='or')}."
            )
        return name

    def _discrete_names(self, variables: Names) -> list[str]:
        names = list(read_names(variables, self._vocabulary))
        if not names or len(set(names)) < len(names):
            raise ModelError("Name one or more variables, each once.")
        if numeric := [name for name in names if not self.variables[name].is_discrete]:
            raise ModelError(f"Continuous variables have no cells. Leave out {listing(numeric)}.")
        return names


def given_names(data: Data, given: Variables, parts: Sequence[AnyFactor]) -> Variables:
    """Return the discrete given variables or, if their table is huge, those that matter."""
    names = given & data.sizes.keys()
    if math.prod(data.sizes[name] for name in names) > MOST_TESTED_CELLS:
        names &= frozenset().union(*(part.parents for part in parts))
    return names


def given_margin(data: Data, given: Variables, parts: Sequence[AnyFactor]) -> Table:
    return data.table.margin(given_names(data, given, parts))
