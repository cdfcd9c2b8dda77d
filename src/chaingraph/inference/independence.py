"""`test`: whether two variables are independent given others, for any mix of types."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc, ndtri

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.data.variable import Variable
from chaingraph.display.numbers import interval, number, p_text, statistic
from chaingraph.display.progress import shown
from chaingraph.display.summary import Block, Facts, Result, Section, Summary, notes_section, plain
from chaingraph.errors import DataError, ModelError, check_choice, checked_seed, listing
from chaingraph.families.base import variable_facts
from chaingraph.families.effects import cell_names
from chaingraph.families.goodness import chi_squared_tail
from chaingraph.families.regression.responses import Problem, response_of
from chaingraph.fitting.incomplete.classes import Classes
from chaingraph.fitting.resolve import WAYS_WITH_MISSING, columns_of
from chaingraph.inference.by_regression import (
    discrete_df,
    rival_chains,
    rival_regressions,
    score_statistic,
)
from chaingraph.inference.comparison import compare_by_em
from chaingraph.inference.scores import ScoreTests
from chaingraph.inference.stratified import Scoring, Strata, figures_of
from chaingraph.numerics.arrays import Floats, check_size
from chaingraph.numerics.table import group_means, members
from chaingraph.structure.independence import Independence, read_statement
from chaingraph.structure.names import Names
from chaingraph.structure.regression import LINKS

METHODS = {
    "lr": "likelihood ratio",
    "pearson": "Pearson's chi-squared",
    "score": "score",
    "f": "F",
    "exact": "exact, given the margins",
    "common": "common effect (Cochran–Mantel–Haenszel)",
    "trend": "trend",
}
_PEOPLE_PER_PARAMETER = 10
_PEOPLE_PER_DF = 20
_FEW_PEOPLE = "With so few people, chi-squared is only a rough guide. Try method='exact'."


@dataclass(frozen=True, repr=False)
class IndependenceTest(Result):
    """A test that `x` is independent of `y` given `given`. With 0 df, `p_value` is None."""

    x: str
    y: str
    given: list[str]
    variables: dict[str, Variable]
    n: int
    method: str
    statistic: float
    df: int
    p_value: float | None
    notes: Sequence[str]
    df_residual: int | None = None  # of an F test
    odds_ratio: tuple[float, float, float] | None = None  # common to 2 × 2 strata, with 95% limits
    strata: pd.DataFrame | None = None
    regression: str | None = None  # the larger model, where x is regressed
    is_difference: bool = False  # the statistic is the absolute difference of two means

    def summary(self) -> Summary:
        df = f"{self.df:,}" + (f" and {self.df_residual:,}" if self.df_residual else "")
        facts = {
            "Test": METHODS[self.method],
            "Model": self.regression,
            "People": self.n,
            "Statistic": f"{number(self.statistic)}, the difference of the means"
            if self.is_difference
            else f"{statistic(self.statistic)} on {df} df",
            "Result": "0 df, so nothing can be tested"
            if self.p_value is None
            else p_text(self.p_value),
            "Odds ratio": self._odds_ratio_text(),
        }
        blocks: list[Block] = [Facts(facts)]
        if (strata := self.strata) is not None:
            results = ["" if np.isnan(p) else p_text(p) for p in strata["p_value"]]
            shown = strata.assign(statistic=strata["statistic"].map(statistic), result=results)
            blocks += ["The same test in each stratum", shown.drop(columns="p_value").fillna("")]
        given = frozenset(self.given)
        sections = (
            Section("", tuple(blocks)),
            Section("Variables", (variable_facts(self.variables, given),)),
            *notes_section(self.notes),
        )
        return Summary(
            f"Test that {Independence(frozenset([self.x]), frozenset([self.y]), given)}", sections
        )

    def to_dict(self) -> dict[str, Any]:
        return plain(**vars(self) | {"variables": list(self.variables.values())})

    def _odds_ratio_text(self) -> str | None:
        if self.odds_ratio is None:
            return None
        estimate, limits = interval(*self.odds_ratio)
        x, y = ("{0} {2} vs {1}".format(n, *self.variables[n].labels) for n in (self.x, self.y))
        return f"{estimate} (95% interval {limits}), of {x} for {y}"


@shown("Testing")
def test(
    data: Source,
    x: str,
    y: str,
    given: Names = (),
    *,
    method: str | None = None,
    link: str | None = None,
    scores: str | None = None,
    by_stratum: bool = False,
    missing: str = "drop",
    seed: int | None = None,
) -> IndependenceTest:
    """Test that `x` is independent of `y` given the variables in `given`.

    Args:
        data: `Data`, a path or a dataframe.
        x: A variable. Unless all are discrete, it is the response.
        y: Another.
        given: The variables to condition on.
        method: "lr", "pearson", "score", "f", "exact", "common" or "trend".
        link: For a discrete `x` among continuous variables: "logit", "probit" or "identity".
        scores: "rank" or "normal", to test those scores of `x` and `y` in place of their values.
        by_stratum: Also run the test in each cell of the discrete given variables.
        missing: "drop", or "em" for the likelihood ratio test on every value that was seen.
        seed: Fixes the draws of an exact test that is too large to enumerate. By default it is 0.
    """
    for option, value, choices in [
        ("method", method, METHODS),
        ("link", link, LINKS),
        ("way with missing values", missing, WAYS_WITH_MISSING),
        ("kind of scores", scores, ("rank", "normal")),
        ("value of `by_stratum`", by_stratum, (True, False)),
    ]:
        if value is not None:
            check_choice(option, value, choices)
    seed, data = checked_seed(seed), as_data(data)
    rest = sorted(read_statement([x], [y], given, columns_of(data)).given)
    rows = data.complete([x, y, *rest]) if missing == "drop" else data.complete((), [x, y, *rest])
    if any({x, y} <= scope for scope in rows.zeros.scopes):
        raise ModelError(
            f"Structural zeros tie {x} and {y}, so they are not independent. Use `compare` to test "
            "quasi-independence."
        )
    if missing == "em":
        if scores or by_stratum or method not in (None, "lr"):
            raise ModelError(
                "With missing='em' there is only the likelihood ratio test of all strata together. "
                "Leave out `method`, `scores` and `by_stratum`, or use missing='drop'."
            )
        return _by_em(rows, x, y, rest, method, link, seed)
    if scores or method in ("exact", "common", "trend"):
        rows.check_has_people("This test needs")
    tester = _Tester(x, y, rest, method, link, scores, seed)
    result, strata = tester.run(rows), tester.by_stratum(rows) if by_stratum else None
    if strata is None and not rows.notes:
        return result
    return replace(result, strata=strata, notes=[*result.notes, *rows.notes])


def _by_em(
    data: Data, x: str, y: str, given: list[str], method: str | None, link: str | None, seed: int
) -> IndependenceTest:
    if link and (x not in data.sizes or not data.continuous):
        raise _no_link()
    low, high = rival_chains(data, x, y, given, link)
    found = compare_by_em(low, high, data, "em", Classes(seed=seed), plain_tail=bool(method))
    regression = str(high) if data.continuous else None
    return IndependenceTest(
        x,
        y,
        given,
        dict(found.variables),
        found.n,
        "lr",
        found.statistic,
        found.df,
        found.p_value,
        found.notes,
        regression=regression,
    )


def _no_link() -> ModelError:
    return ModelError(
        "`link` applies only where a discrete response is regressed among continuous variables. "
        "Leave it out."
    )


# So that pytest does not collect it from a module that imports it.
test.__test__ = False  # type: ignore[attr-defined]


@dataclass(frozen=True)
class _Tester:
    x: str
    y: str
    given: list[str]
    method: str | None
    link: str | None
    scores: str | None
    seed: int

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def run(self, data: Data) -> IndependenceTest:
        blank = IndependenceTest(
            self.x,
            self.y,
            self.given,
            dict(data.variables),
            data.n,
            self.method or "lr",
            0.0,
            0,
            None,
            [],
        )
        stratified = self.method in ("exact", "common", "trend") or not data.continuous
        if self.link and (stratified or self.x not in data.sizes):
            raise _no_link()
        if self.scores:
            blank = replace(blank, notes=[f"Values were replaced by {self.scores} scores."])
        if not stratified:
            return self._by_regression(self._scored(data), blank)
        if numeric := [name for name in self.given if name not in data.sizes]:
            raise ModelError(
                f"method={self.method!r} needs strata, but {numeric[0]} is continuous. Use "
                "method='lr' or 'score'."
            )
        by_scores = data.continuous or self.method in ("common", "trend")
        return (self._by_scores if by_scores else self._in_tables)(self._scored(data), blank)

    def by_stratum(self, data: Data) -> pd.DataFrame:
        if not (names := [name for name in self.given if name in data.sizes]):
            raise ModelError("Results by stratum need a discrete variable in `given`.")
        cells, place = data.table.grouped(names)
        check_size(len(cells), "Testing by stratum", "Condition on fewer variables.", 2000)
        within, found = (
            replace(self, given=[name for name in self.given if name not in names]),
            list[tuple[object, ...]](),
        )
        for stratum, own in zip(
            cell_names(cells, names, data.variables), members(place), strict=True
        ):
            rows = data.with_rows(data.table.take(own)).complete([self.x, self.y, *within.given])
            try:
                one = within.run(rows)
                found.append((stratum, one.n, one.method, one.statistic, one.df, one.p_value))
            except DataError:  # too few people there for a regression
                found.append((stratum, rows.n, None, np.nan, 0, None))
        frame = pd.DataFrame(
            found, columns=["stratum", "n", "method", "statistic", "df", "p_value"]
        )
        return frame.astype({"p_value": float})

    def _in_tables(self, data: Data, blank: IndependenceTest) -> IndependenceTest:
        if self.method == "f":
            raise ModelError(
                f"The F test needs a continuous response, but {self.x} is discrete. Use "
                "method='lr'."
            )
        strata = figures_of(data.table, self.x, self.y, self.given, data.sizes)
        holds = strata.suits_chi_squared or not strata.df
        method = self.method or ("lr" if holds else "exact")
        value = strata.pearson if method in ("pearson", "score") else strata.likelihood_ratio
        p_value, notes = chi_squared_tail(value, strata.df), []
        if method == "exact" and strata.df:
            whole = Strata.of(data.table, self.x, self.y, self.given)
            p_value, note = whole.exact_likelihood_ratio(self.rng)
            notes = ["The counts are too small for chi-squared, so the test is exact."] * (
                not self.method
            ) + [note]
        elif not holds:
            notes = ["The counts are too small to trust this p-value. Use method='exact'."]
        return replace(
            blank, method=method, statistic=value, df=strata.df, p_value=p_value, notes=notes
        )

    def _by_scores(self, data: Data, blank: IndependenceTest) -> IndependenceTest:
        pair = [data.variables[name] for name in (self.x, self.y)]
        nominal = [variable.name for variable in pair if not variable.is_ordered]
        if (
            self.method == "trend"
            and nominal
            and not any(v.is_ordered and len(v.labels) > 2 for v in pair)
        ):
            raise ModelError(
                f"A trend needs an order. Give that of {listing(nominal, last='or')} in `ordinal`."
            )
        strata = Strata.of(data.table, self.x, self.y, self.given)
        scorings = [self._scoring(variable, data) for variable in pair]
        value, df, exact = strata.association(
            scorings, self.rng if self.method == "exact" else None
        )
        result = replace(blank, statistic=value, df=df, p_value=chi_squared_tail(value, df))
        if exact:
            result = replace(result, p_value=exact.p_value, notes=[*result.notes, exact.note])
        elif df and data.n < _PEOPLE_PER_DF * (df + 1):
            result = replace(result, notes=[*result.notes, _FEW_PEOPLE])
        if self.method == "exact" and not self.given and list(data.sizes.values()) == [2]:
            [group], [name], table = data.discrete, data.continuous, data.table
            means = group_means(table.columns[name], table.columns[group], table.weights)
            return replace(result, statistic=float(abs(means[1] - means[0])), is_difference=True)
        if df and [len(variable.labels) for variable in pair] == [2, 2]:
            return replace(result, odds_ratio=strata.common_odds_ratio())
        return result

    def _by_regression(self, data: Data, blank: IndependenceTest) -> IndependenceTest:
        linear = self.x not in data.sizes
        method = self.method or ("f" if linear else "lr")
        if method == "pearson" or (method == "f" and not linear):
            need = "only discrete variables" if method == "pearson" else "a continuous response"
            raise ModelError(f"method={method!r} needs {need}. Use method='lr' or 'score'.")
        if data.sizes.get(self.x) == 1:
            return replace(blank, method=method)
        models = rival_regressions(data, self.x, self.y, self.given, self.link)
        response, (low, high) = (
            response_of(models[1], data),
            (Problem.of(model, data) for model in models),
        )
        sizes = [response.dimension(problem.basis.rank) for problem in (low, high)]
        df, spare, notes = sizes[1] - sizes[0], data.n - high.basis.rank, list(blank.notes)
        if not df and data.sizes.get(self.y) != 1:
            notes.append(
                f"To eleven digits, {self.y} is constant or follows from the given variables. If "
                "it "
                "varies only in later digits, subtract its mean."
            )
        blank = replace(blank, notes=notes, regression=f"{models[1]}  ({response.kind})")
        tests = None if linear else ScoreTests.of(models[0], data)
        if tests:
            df, cautions = discrete_df(tests, high, df)
            notes += cautions
        rarest = data.n if linear else data.people(self.x).min()
        few = rarest < _PEOPLE_PER_PARAMETER * high.basis.rank
        shrinkage = 1.0
        if few and tests and not self.method and self.link != "identity":
            # Fitting shortens the residuals, which inflates the score as it does R².
            method, shrinkage = "score", 1 - low.basis.rank / data.n
            notes.append(
                "With so few people the likelihood ratio is too large, so the score is used, "
                f"times {shrinkage:.3f} for the coefficients that were fitted."
            )
        if method == "score" and tests:
            value = shrinkage * score_statistic(tests, high)
        else:
            value = max(0.0, 2 * (response.supremum(high) - response.supremum(low)))
        if method == "f":
            value = float(np.expm1(value / data.n)) * spare / max(df, 1)
            p_value = float(fdtrc(df, spare, value)) if df else None
            return replace(
                blank, method=method, statistic=value, df=df, df_residual=spare, p_value=p_value
            )
        if method == "score" and linear:
            value = -data.n * float(np.expm1(-value / data.n))
        if df and few and method != "score":
            notes.append(
                "With so few people for each parameter, chi-squared is only a rough guide. "
                f"`compare` of {models[0]} with {models[1]} gives a p-value that holds."
            )
        return replace(
            blank,
            method=method,
            statistic=value,
            df=df,
            p_value=chi_squared_tail(value, df),
            notes=notes,
        )

    def _scored(self, data: Data) -> Data:
        """The data with scores in place of whichever of x and y are continuous."""
        names = [name for name in (self.x, self.y) if name not in data.sizes]
        if self.scores and not names and self.method != "trend":
            raise ModelError(
                f"`scores` needs {listing([self.x, self.y], last='or')} to be continuous, or "
                "method='trend'."
            )
        columns = {
            name: self._ranked(name, data)[data.table.grouped([name])[1]]
            for name in names
            if self.scores
        }
        return replace(data, table=data.table.with_columns(columns)) if columns else data

    def _ranked(self, name: str, data: Data) -> Floats:
        """The score of each distinct value, from its midrank."""
        counts = data.table.margin([name]).weights
        ranks = np.cumsum(counts) - (counts - 1) / 2
        return np.asarray(ndtri(ranks / (data.n + 1)) if self.scores == "normal" else ranks)

    def _scoring(self, variable: Variable, data: Data) -> Scoring:
        labels = variable.labels
        if not labels:
            return lambda values: values[:, None]
        table = np.eye(len(labels))[:, 1:]
        if self.method == "trend" and variable.is_ordered:
            numbers = not any(isinstance(label, str) for label in labels)
            own = np.array(
                labels if numbers and sorted(labels) == list(labels) else range(len(labels)),
                np.float64,
            )
            table = (self._ranked(variable.name, data) if self.scores else own)[:, None]
        return lambda codes: table[codes]
