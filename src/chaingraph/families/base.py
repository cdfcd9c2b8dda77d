"""What every fit has."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import xlogy

from chaingraph.data.dataset import Data, labelled
from chaingraph.data.reading import Source, as_data
from chaingraph.data.variable import Variable
from chaingraph.display.numbers import p_text, statistic
from chaingraph.display.summary import (
    Block,
    Facts,
    Notes,
    Result,
    Section,
    Summary,
    notes_section,
    plain,
)
from chaingraph.errors import DataError, ModelError, TooLargeError, listing
from chaingraph.families.effects import joined, readable
from chaingraph.families.goodness import MOST_TESTED_CELLS, FitTest
from chaingraph.numerics.factors import Factor, margin
from chaingraph.numerics.table import Table
from chaingraph.structure.chain import Chain
from chaingraph.structure.model import Model
from chaingraph.structure.names import Names, Variables, read_names
from chaingraph.structure.regression import Regression
from chaingraph.structure.tokens import Vocabulary

ModelType = TypeVar("ModelType", bound=Model | Regression | Chain, covariant=True)
_EFFECTS_SHOWN = 60
_FIGURES = ("n", "loglik", "n_params", "aic", "bic", "converged", "deviance", "pearson", "df")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Result, Generic[ModelType]):
    """A fitted model. It holds no rows, and a figure that has no meaning for it is None."""

    model: ModelType
    variables: Mapping[str, Variable]
    n: int
    loglik: float | None
    n_params: int
    converged: bool
    test: FitTest | None
    strata: Table  # the observed margin of the discrete given variables
    factors: Sequence[Factor]
    data_notes: Sequence[str]
    remarks: Sequence[str]
    path: pd.DataFrame | None = None  # the moves by which `select` reached the model

    @property
    def graph(self) -> "nx.Graph[str]":
        graph = self.model.graph
        for name, variable in self.variables.items():
            graph.nodes[name]["continuous"] = not variable.is_discrete
        return graph

    @property
    def aic(self) -> float | None:
        return None if self.loglik is None else 2 * self.n_params - 2 * self.loglik

    @property
    def bic(self) -> float | None:
        return None if self.loglik is None else math.log(self.n) * self.n_params - 2 * self.loglik

    @property
    def deviance(self) -> float | None:
        """The likelihood ratio statistic against the saturated model."""
        return self.test.deviance if self.test else None

    @property
    def pearson(self) -> float | None:
        """Pearson's statistic, summed over the facial set."""
        return self.test.pearson if self.test else None

    @property
    def df(self) -> int | None:
        """The cells of the facial set, less the rank of the design on them."""
        return self.test.df if self.test else None

    @property
    def df_nominal(self) -> int | None:
        """The degrees of freedom if no possible cell were fitted as empty."""
        return self.test.df_nominal if self.test else None

    @property
    def p_chi2(self) -> float | None:
        """The chi-squared tail of the deviance, whether or not it can be trusted."""
        return self.test.p_chi2 if self.test else None

    @property
    def p_value(self) -> float | None:
        """The chi-squared tail of the deviance where it can be trusted, and otherwise None."""
        return self.test.p_value if self.test else None

    @property
    def notes(self) -> list[str]:
        """Everything that the reader should know, of the fit and of how the data were read."""
        return [*self.own_notes, *self.data_notes]

    @property
    def own_notes(self) -> list[str]:
        if self.df and self.p_value is None:
            return [
                *self.remarks,
                "The test of fit has no p-value, because the counts are too small to trust "
                "chi-squared. Comparing the model with a larger one gives a p-value that holds.",
            ]
        return list(self.remarks)

    def effects(self, level: float = 0.95) -> pd.DataFrame:
        """Odds ratios, risk differences or slopes, with intervals and in the user's level names.

        Each is adjusted for the other variables of its step. An effect that the model lets
        differ has a row for each setting, named in `where`.
        """
        return joined(list(self.effects_by_edge(level)))

    @abstractmethod
    def effects_by_edge(self, level: float) -> Iterator[pd.DataFrame]: ...

    def expected(self, variables: Names) -> "pd.Series[float]":
        """Fitted counts of a margin of discrete variables, indexed in the order named.

        A cell is NaN if it depends on a stratum about which the data say nothing.
        """
        names = self._discrete_names(variables)
        sizes = {name: len(self.variables[name].labels) for name in names}
        counts = margin(self.strata, self.factors, names).dense(names, sizes)
        levels = [pd.Index(self.variables[name].labels, name=name) for name in names]
        index = pd.MultiIndex.from_product(levels)
        return pd.Series(counts.ravel(), index if len(names) > 1 else levels[0], name="expected")

    def residuals(self, data: Source, variables: Names | None = None) -> pd.DataFrame:
        """Observed and expected counts of each cell, with Pearson and deviance residuals.

        The cells are those of a margin of discrete variables, by default of them all.
        """
        names = self._discrete_names(list(self.variables) if variables is None else variables)
        rows, _ = self.rows(data)
        fitted = self.expected(names)
        sizes = {name: len(self.variables[name].labels) for name in names}
        observed, expected = (
            rows.dense(names, sizes).ravel(),
            fitted.to_numpy() * rows.total / self.n,
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            gap = observed - expected
            half_deviance = np.maximum(xlogy(observed, observed / expected) - gap, 0)
            columns = {
                "pearson": gap / np.sqrt(expected),
                "deviance": np.sign(gap) * np.sqrt(2 * half_deviance),
            }
        return pd.DataFrame(
            {"observed": observed.astype(np.int64), "expected": expected, **columns}, fitted.index
        )

    def rows(self, data: Source) -> "tuple[Table, pd.Index[Any]]":
        """The rows of the data that are complete on the fit's variables, in the fit's codes."""
        data = as_data(data)
        for name, variable in self.variables.items():
            if (
                name not in data.variables
                or data.variables[name].is_discrete != variable.is_discrete
            ):
                raise DataError(
                    f"The fit needs {name} as a {variable.kind} variable. "
                    "Read the data as they were read for the fit."
                )
        complete = data.complete(self.variables)
        frame = labelled(complete.table, complete.variables)
        columns = {name: variable.encode(frame[name]) for name, variable in self.variables.items()}
        return Table(columns, complete.table.weights), complete.index

    @property
    @abstractmethod
    def kind(self) -> str:
        """The family in a few words, such as "logistic regression"."""

    def facts(self) -> Facts:
        figures = {"log likelihood": self.loglik, "AIC": self.aic, "BIC": self.bic}
        likelihood = [f"{label} {statistic(x)}" for label, x in figures.items() if x is not None]
        return Facts(
            {
                "People": self.n,
                "Parameters": self.n_params,
                "Likelihood": ", ".join(likelihood) or None,
                "Test of fit": self._test_text(),
            }
        )

    def blocks(self) -> tuple[Block, ...]:
        """The fit's own part of a summary."""
        model = Facts({"Model": f"{self.model}  ({self.kind})", **self.facts().items})
        return (model, *self._effect_blocks(), Notes(self.own_notes))

    def summary(self) -> Summary:
        sections = (
            Section("", self.blocks()),
            Section("Variables", (variable_facts(self.variables, self.model.given),)),
            *notes_section(self.data_notes, "Notes on the data"),
        )
        return Summary(f"Fit of {self.model}", sections)

    def to_dict(self) -> dict[str, Any]:
        try:
            effects = self.effects()
        except TooLargeError:
            effects = None
        return plain(
            model=str(self.model),
            kind=self.kind,
            given=self.model.given,
            variables=list(self.variables.values()),
            **{
                name: getattr(self, name) for name in (*_FIGURES, "df_nominal", "p_chi2", "p_value")
            },
            graph=self.graph,
            effects=effects,
            path=self.path,
            notes=self.notes,
        )

    def _test_text(self) -> str | None:
        if self.test is None:
            return None
        nominal = f" ({self.df_nominal:,} nominal)" if self.df != self.df_nominal else ""
        if self.df == 0:
            return f"0 df{nominal}, so nothing can be tested"
        parts = [f"deviance {statistic(self.deviance)} on {self.df:,} df{nominal}"]
        parts += [] if self.p_value is None else [p_text(self.p_value)]
        parts += [] if self.pearson is None else [f"Pearson {statistic(self.pearson)}"]
        return ", ".join(parts)

    def _effect_blocks(self) -> tuple[Block, ...]:
        frames, rest = list[pd.DataFrame](), ""
        try:
            for frame in self.effects_by_edge(0.95):
                frames.append(frame)
                if sum(map(len, frames)) > _EFFECTS_SHOWN:
                    rest = "There are more effects: see `effects()`, or --json."
                    break
        except TooLargeError as error:
            rest = str(error)
        effects = joined(frames).head(_EFFECTS_SHOWN)
        if effects.empty:
            return (rest,)
        key = (
            "A dash is a figure that the data do not determine."
            if effects.isna().any(axis=None)
            else ""
        )
        return (*readable(effects), key, rest)

    def _discrete_names(self, variables: Names) -> list[str]:
        vocabulary = Vocabulary(
            tuple(self.variables), closed=True, noun="variable in the model named"
        )
        names = list(read_names(variables, vocabulary))
        if not names or len(set(names)) < len(names):
            raise ModelError("Name one or more variables, each once.")
        if numeric := [name for name in names if not self.variables[name].is_discrete]:
            raise ModelError(f"{listing(numeric)} is continuous, so it has no cells. Leave it out.")
        return names


def given_margin(data: Data, given: Variables, parts: Sequence[Factor]) -> Table:
    """The margin of the discrete given variables or, if that is huge, of those that matter."""
    names = given & data.sizes.keys()
    if math.prod(data.sizes[name] for name in names) > MOST_TESTED_CELLS:
        names &= frozenset().union(*(part.parents for part in parts))
    return data.table.margin(names)


def variable_facts(variables: Mapping[str, Variable], given: Variables) -> Facts:
    """Each variable under its type, with the levels of a discrete one."""
    groups: dict[str, list[str]] = {"discrete": [], "ordinal": [], "continuous": []}
    for name, variable in variables.items():
        levels = [str(level) for level in variable.labels]
        levels[7:] = ["…"] if len(levels) > 8 else levels[7:]
        shown = (" < " if variable.ordinal else ", ").join(levels)
        groups[variable.kind].append(f"{name} ({shown})" if levels else name)
    facts = {kind.capitalize(): listing(names, 30) or None for kind, names in groups.items()}
    return Facts(facts | {"Given": listing(given, 30) or None})
