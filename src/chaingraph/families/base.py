"""What every fit has."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any, Generic, TypeVar

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import xlogy

from chaingraph.data.dataset import Data, encoded, labelled
from chaingraph.data.reading import Source, as_data, as_frame
from chaingraph.data.variable import Variable
from chaingraph.display import archive
from chaingraph.display.figures import Axes
from chaingraph.display.files import Destination, writable
from chaingraph.display.graph.diagram import FORMATS, Diagram, notebook_pictures
from chaingraph.display.numbers import p_text, statistic
from chaingraph.display.progress import shown
from chaingraph.display.summary import (
    Block,
    Facts,
    Html,
    Notes,
    Result,
    Section,
    Summary,
    notes_section,
    plain,
)
from chaingraph.errors import DataError, Error, ModelError, checked_seed, listing
from chaingraph.families.completing import EmRecord, profile_blocks
from chaingraph.families.effects import joined, readable
from chaingraph.families.goodness import MOST_TESTED_CELLS, FitTest
from chaingraph.families.strengths import never_signed, weighted
from chaingraph.families.variables import variable_facts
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
from chaingraph.structure.chain import Chain, Step
from chaingraph.structure.names import Names, Variables, read_names
from chaingraph.structure.tokens import Vocabulary

ModelType = TypeVar("ModelType", bound=Step | Chain, covariant=True)
_EFFECTS_SHOWN = 60


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Result, Generic[ModelType]):
    """A fitted model. It holds no rows, and a figure that has no meaning for it is None.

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
    strata: Table  # the observed margin of the discrete given variables
    factors: Sequence[AnyFactor]
    data_notes: Sequence[str]
    remarks: Sequence[str]
    path: pd.DataFrame | None = None
    rivals: pd.DataFrame | None = None
    marginal_tests: pd.DataFrame | None = None  # of the edges that a collapsible search forced
    em: EmRecord | None = None  # where values were missing or latent

    @property
    def graph(self) -> "nx.Graph[str]":
        """A networkx graph. A chain's is directed, with both directions for a line."""
        graph = self.model.graph
        for name, variable in self.variables.items():
            graph.nodes[name]["continuous"] = not variable.is_discrete
        return graph

    @property
    def aic(self) -> float | None:
        """Twice the parameters, less twice the log likelihood."""
        return self._criterion(2)

    @property
    def bic(self) -> float | None:
        """As `aic`, with the log of `n` for the price of a parameter."""
        return self._criterion(math.log(self.n))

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
            doubt = "The data are too few to trust chi-squared for the test of fit."
            return [*self.remarks, f"{doubt} `diagnose` simulates its p-value."]
        return list(self.remarks)

    @shown("Finding effects")
    def effects(self, level: float = 0.95) -> pd.DataFrame:
        """Odds ratios, risk differences or slopes, with intervals and in the user's level names.

        Each is adjusted for the other variables of its step. An effect that the model lets
        differ has a row for each setting, named in `where`.
        """
        return joined(list(self.effects_by_edge(level)))

    @abstractmethod
    def effects_by_edge(self, level: float) -> Iterator[pd.DataFrame]: ...

    def effects_by_pair(self) -> dict[Variables, tuple[pd.DataFrame, int]]:
        """The effects of each edge, with the number of people behind them."""
        if (effects := if_available(self.effects)) is None:
            return {}
        alone = min(self.model.responses)  # a transformed response is listed by its formula
        names = effects["response"].where(effects["response"].isin(self.variables), alone)
        return {
            frozenset(map(str, pair)): (rows, self.n)
            for pair, rows in effects.groupby([names, "variable"], sort=False)
        }

    @property
    def locations(self) -> Mapping[str, Location]:
        """Where the values of continuous variables lay."""
        return {}

    def diagram(self) -> Diagram:
        """The graph with the sign and strength of each edge, to draw or to export."""
        numeric = frozenset(name for name, v in self.variables.items() if not v.is_discrete)
        events = {n: str(v.labels[1]) for n, v in self.variables.items() if len(v.labels) == 2}
        return weighted(
            Diagram.of(self.graph, events),
            self.effects_by_pair(),
            self.variables,
            never_signed(self.model, numeric),
        )

    @shown("Drawing")
    def plot(self, ax: "Axes | None" = None, *, leftward: bool = False) -> "Axes":
        """Draw the graph. See `diagram`, and `cg.plots` for other pictures."""
        return self.diagram().plot(ax, leftward=leftward)

    def save(self, path: Destination) -> None:
        """Write the fit as JSON, for `cg.load`."""
        if writable(path).suffix.lower() in (*FORMATS, ".html", ".csv"):
            raise ModelError(
                f"A fit is saved as JSON, so do not name it {Path(path).name}. For a picture use "
                "`diagram().save`, and for a report `analyse`."
            )
        archive.save(self, path, plain(model=str(self.model), n=self.n, loglik=self.loglik))

    def expected(self, variables: Names) -> "pd.Series[float]":
        """Fitted counts of a margin of discrete variables, indexed in the order named.

        A cell is NaN if it depends on a stratum about which the data say nothing.
        """
        names = self._discrete_names(variables)
        cells_asked = prod(self.sizes[name] for name in names)
        check_size(cells_asked, f"The table of {listing(names)}", "Ask for fewer variables.")
        factors = relevant(self.factors, self.strata.columns, names)
        if absent := lacking(factors, self.strata.columns):
            raise ModelError(
                f"The fit has no table for {listing(names)}, because it is conditional on "
                f"{listing(absent)}. Use `predict`, or `residuals` without variables."
            )
        if len(discrete_only(factors)) == len(factors):
            cells = margin(self.strata, discrete_only(factors), names)
        else:
            mixture = posterior(factors, self.strata, names, self.sizes)
            strata = self.strata.take(mixture.table.columns[ROW])
            cells = strata.with_columns(mixture.table.columns).weighted(
                strata.weights * mixture.shares()
            )
        counts = cells.dense(names, self.sizes)
        if self.em and self.em.unseen:
            counts.ravel()[self.em.undetermined(Table.full(names, self.sizes), names)] = np.nan
        levels = [pd.Index(self.variables[name].labels, name=name) for name in names]
        index = pd.MultiIndex.from_product(levels)
        return pd.Series(counts.ravel(), index if len(names) > 1 else levels[0], name="expected")

    def residuals(self, data: Source, variables: Names | None = None) -> pd.DataFrame:
        """Observed and expected counts of each cell, with Pearson and deviance residuals.

        The cells are those of a margin of discrete variables, by default of them all.
        """
        names = self._discrete_names(list(self.observed) if variables is None else variables)
        rows, fitted = self._counted(data, names), self.expected(names)
        observed = rows.dense(names, self.sizes).ravel()
        expected = fitted.to_numpy() * rows.total / self.n
        with np.errstate(divide="ignore", invalid="ignore"):
            gap = observed - expected
            half_deviance = np.maximum(xlogy(observed, observed / expected) - gap, 0)
            columns = {
                "pearson": gap / np.sqrt(expected),
                "deviance": np.sign(gap) * np.sqrt(2 * half_deviance),
            }
        counts = observed if self.em and self.em.incomplete else observed.round().astype(np.int64)
        return pd.DataFrame({"observed": counts, "expected": expected, **columns}, fitted.index)

    def residuals_by_response(self, data: Source) -> pd.DataFrame:
        """Residuals for each row used, of each response given all other variables."""
        return pd.concat(
            {min(self.model.responses): self.residuals(data)}, names=["response", "row"]
        )

    @shown("Simulating")
    def simulate(self, n: "int | Source", *, seed: int | None = None) -> pd.DataFrame:
        """Draw `n` people from the fit, afresh each time unless there is a `seed`.

        A conditional fit takes a frame of its given variables instead, and draws one person a row.
        Given `Data`, it draws one for each of its people.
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
            frame = frame.iloc[n.table.person_rows()]
        people = encoded(frame, given)
        if holes := [name for name, column in people.columns.items() if is_missing(column).any()]:
            raise DataError(f"Some rows have no value for {listing(holes)}. Fill or drop them.")
        rng = np.random.default_rng(None if seed is None else checked_seed(seed))
        drawn = draw(self.factors, people, rng)
        drawn = self.em.blanked(drawn) if self.em else drawn
        return labelled(drawn, self.variables).set_axis(frame.index)

    def rows(self, data: Source, partly: bool = False) -> "tuple[Table, pd.Index[Any]]":
        """The complete rows, or those with `partly` seen responses, in the fit's codes."""
        data = as_data(data)
        data.check_has_people("This needs")
        for name, variable in self.observed.items():
            if (
                name not in data.variables
                or data.variables[name].is_discrete != variable.is_discrete
            ):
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

    def blocks(self, effects: tuple[Block, ...] | None = None) -> tuple[Block, ...]:
        """The fit's own part of a summary, with other `effects` in place of its own."""
        model = Facts({"Model": f"{self.model}  ({self.kind})", **self.facts().items})
        if self.em and self.em.profiles is not None:
            effects = tuple(profile_blocks(self.em.profiles))
        return (model, *(effects or self._effect_blocks()), Notes(self.own_notes))

    def summary(self) -> Summary:
        sections = (
            Section("", *self.blocks()),
            Section("Variables", variable_facts(self.variables, self.model.given)),
            *notes_section(self.data_notes, "Notes on the data"),
        )
        return Summary(f"Fit of {self.model}", *sections)

    def to_dict(self) -> dict[str, Any]:
        return (
            plain(model=str(self.model), kind=self.kind, given=self.model.given)
            | plain(variables=list(self.variables.values()))
            | self._plain("n", "loglik", "n_params", "aic", "bic", "converged")
            | self._plain("deviance", "pearson", "df", "df_nominal", "p_chi2", "p_value", "graph")
            | plain(effects=if_available(self.effects))
            | self._plain("path", "rivals", "marginal_tests", "em", "notes")
        )

    def _pictures(self) -> tuple[Html, ...]:
        return notebook_pictures(self.plot, len(self.variables))

    def _criterion(self, penalty: float) -> float | None:
        if self.loglik is None or self.loglik == math.inf:
            return None
        return penalty * self.n_params - 2 * self.loglik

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

    def _shown_effects(self) -> Iterator[pd.DataFrame]:
        return self.effects_by_edge(0.95)

    def _effect_blocks(self) -> tuple[Block, ...]:
        frames, rest = list[pd.DataFrame](), ""
        try:
            for frame in self._shown_effects():
                frames.append(frame)
                if sum(map(len, frames)) > _EFFECTS_SHOWN:
                    rest = "There are more effects: see `effects()`, or --json."
                    break
        except Error as error:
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

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(variable.labels) for name, variable in self.variables.items()}

    @property
    def observed(self) -> dict[str, Variable]:
        """The variables that are not latent."""
        return {n: v for n, v in self.variables.items() if not (self.em and n in self.em.latent)}

    def _counted(self, data: Source, names: Sequence[str]) -> Table:
        """The people to set against fitted counts."""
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


def if_available(table: Callable[[], pd.DataFrame]) -> pd.DataFrame | None:
    """A table, or None where it is too large or has no meaning."""
    try:
        return table()
    except Error:
        return None


def given_names(data: Data, given: Variables, parts: Sequence[AnyFactor]) -> Variables:
    """The discrete given variables or, if their table is huge, those that matter."""
    names = given & data.sizes.keys()
    if math.prod(data.sizes[name] for name in names) > MOST_TESTED_CELLS:
        names &= frozenset().union(*(part.parents for part in parts))
    return names


def given_margin(data: Data, given: Variables, parts: Sequence[AnyFactor]) -> Table:
    return data.table.margin(given_names(data, given, parts))
