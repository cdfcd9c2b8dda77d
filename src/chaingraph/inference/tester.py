"""Each method of `test`, on complete rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.errors import DataError, ModelError, listing
from chaingraph.families.conditionals import unordered
from chaingraph.families.covariance import is_robust
from chaingraph.families.effects import cell_names
from chaingraph.families.parts import Role
from chaingraph.families.protocol import FitSettings
from chaingraph.families.pseudo_observations import PEOPLE_PER_COEFFICIENT
from chaingraph.families.regression import REGRESSION, FittedRegression, ScoreTests, score_draws
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.designed import by_scores
from chaingraph.fitting.scoring import likelihood_ratio
from chaingraph.inference.by_regression import discrete_df, rival_regressions, score_statistic
from chaingraph.inference.independence_result import IndependenceTest
from chaingraph.inference.simulation import simulate
from chaingraph.inference.step_tests import StepTest, robust_test, step_tests, suits_chi_squared
from chaingraph.inference.stratified import Scoring, StratifiedTable, figures_of
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.arrays import Floats, Ints, check_size
from chaingraph.numerics.groups import group_means, members
from chaingraph.numerics.solvers.ratios import chi_squared_tail, f_test, rao_scott
from chaingraph.structure.regression import Regression

_PEOPLE_PER_DF = 20


def no_link() -> ModelError:
    return ModelError(
        "`link` applies only where a discrete response is regressed among continuous variables. "
        "Leave it out."
    )


@dataclass
class Tester:
    x: str
    y: str
    given: list[str]
    method: str | None
    link: str | None
    scores: str | None
    vcov: str | None
    seed: int

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)

    def run(self, data: Data) -> IndependenceTest:
        """Test on complete data. They may have other variables too, if these are all discrete."""
        continuous = [name for name in (self.x, self.y, *self.given) if name not in data.sizes]
        stratified = self.method in ("exact", "common", "trend") or not continuous
        if self.link and (stratified or self.x not in data.sizes):
            raise no_link()
        if data.design:
            return self._by_design(data, self._result(data, "rao-scott f"))
        if self.vcov == "robust" and stratified:
            raise ModelError("vcov='robust' applies only with a continuous variable. Leave it out.")
        if not stratified:
            return self._by_regression(self._scored(data), self._blank(data))
        if numeric := [name for name in self.given if name in continuous]:
            raise ModelError(
                f"method={self.method!r} needs strata, but {numeric[0]} is continuous. Use "
                "method='lr' or 'score'."
            )
        if continuous or self.method in ("common", "trend"):
            return self._by_scores(self._scored(data), self._blank(data))
        return self._in_tables(self._scored(data))

    def _blank(self, data: Data) -> IndependenceTest:
        """Return a result with 0 df and no p-value, for each method to fill in."""
        notes = [inform("scored", scores=self.scores)] if self.scores else []
        return self._result(data, self.method or "lr", notes=notes)

    def _result(
        self,
        data: Data,
        method: str,
        statistic: float = 0.0,
        df: int = 0,
        p_value: float | None = None,
        notes: Sequence[Note] = (),
    ) -> IndependenceTest:
        variables = data.variables_of([self.x, self.y, *self.given])
        subject = self.x, self.y, self.given, variables, data.n
        return IndependenceTest(*subject, method, statistic, df, p_value, list(notes))

    def by_stratum(self, data: Data) -> pd.DataFrame:
        if not (names := [name for name in self.given if name in data.sizes]):
            raise ModelError("Results by stratum need a discrete variable in `given`.")
        cells, place = data.table.grouped(names)
        check_size(len(cells), "Testing by stratum", "Condition on fewer variables.", 2000)
        within = replace(self, given=[name for name in self.given if name not in names])
        results = list[tuple[object, ...]]()
        for stratum, in_stratum in zip(
            cell_names(cells, names, data.variables), members(place), strict=True
        ):
            try:
                one = within.run(_only(data, in_stratum).complete([self.x, self.y, *within.given]))
                results.append((stratum, one.n, one.method, one.statistic, one.df, one.p_value))
            except DataError:  # too few people there for a regression, or too few clusters
                people = round(data.unweighted.frequencies[in_stratum].sum())
                results.append((stratum, people, None, np.nan, 0, None))
        frame = pd.DataFrame(
            results, columns=["stratum", "n", "method", "statistic", "df", "p_value"]
        )
        return frame.astype({"p_value": float})

    def _by_design(self, data: Data, blank: IndependenceTest) -> IndependenceTest:
        if self.vcov == "model":
            data.check_has_no_design("A test with vcov='model'")
        if data.sizes.get(self.x) == 1:
            return blank
        workspace = Workspace(data if data.continuous else unordered(data))
        smaller, larger = rival_regressions(workspace.data, self.x, self.y, self.given, self.link)
        blank = replace(blank, regression=str(larger) if data.continuous else None)
        # The score test needs no larger fit, whose rare cells would hide how clusters vary.
        if self.x in data.sizes and (scores := by_scores(smaller, larger, self.x, workspace)):
            parts = [scores]
        else:
            tests = step_tests(smaller, larger, workspace, self.vcov)
            parts = [test.designed for test in tests if test.designed and test.df]
        if not parts:
            return blank
        f = rao_scott(parts)
        return replace(
            blank,
            statistic=f.statistic,
            df=f.df,
            p_value=f.p_value,
            df_numerator=f.numerator_df,
            df_residual=f.denominator_df,
        )

    def _in_tables(self, data: Data) -> IndependenceTest:
        if self.method == "f":
            raise ModelError(
                f"The F test needs a continuous response, but {self.x} is discrete. Use "
                "method='lr'."
            )
        names, is_pearson = [self.x, self.y, *self.given], self.method in ("pearson", "score")
        figures = figures_of(data.table, names, data.sizes, is_pearson)
        value, holds = figures.statistic, figures.suits_chi_squared or not figures.df
        method = self.method or ("lr" if holds else "exact")
        p_value, notes = chi_squared_tail(value, figures.df), []
        if method == "exact" and figures.df:
            whole = StratifiedTable.of(data.table, self.x, self.y, self.given)
            p_value, note = whole.exact_likelihood_ratio(self.rng)
            notes = [note] if self.method else [inform("exact by need"), note]
        elif not holds:
            notes = [caution("small counts")]
        return self._result(data, method, value, figures.df, p_value, notes)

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
        strata = StratifiedTable.of(data.table, self.x, self.y, self.given)
        scorings = [self._scoring(variable, data) for variable in pair]
        value, df, exact = strata.association(
            scorings, self.rng if self.method == "exact" else None
        )
        result = replace(blank, statistic=value, df=df, p_value=chi_squared_tail(value, df))
        if exact:
            result = replace(result, p_value=exact.p_value, remarks=[*result.remarks, exact.note])
        elif df and (data.n < _PEOPLE_PER_DF * (df + 1) or _rarest_cell(pair, data) < 2):
            result = replace(result, remarks=[*result.remarks, caution("few for scores")])
        if (
            self.method == "exact"
            and not self.given
            and sorted(len(v.labels) for v in pair) == [0, 2]
        ):
            [group], [name], table = data.discrete, data.continuous, data.table
            means = group_means(table.columns[name], table.columns[group], table.frequencies)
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
        workspace = Workspace(data)
        high, low = (FittedRegression.of(model, workspace) for model in models[::-1])
        response, notes = high.response, list(blank.remarks)
        df = response.dimension(high.rank) - response.dimension(low.rank)
        if not df and data.sizes.get(self.y) != 1:
            notes.append(caution("follows from the given", [self.y]))
        # The result holds this very list, so notes that are added below reach it too.
        blank = replace(blank, remarks=notes, regression=f"{models[1]}  ({response.kind})")
        if df and is_robust(self.vcov, Role.MEAN if linear else Role.ODDS):
            if robust := self._robust(workspace, blank, models, df):
                return robust
            if not linear:
                notes.append(caution("too few for a sandwich"))
        if not linear:
            return self._of_discrete_response(workspace, blank, models, df)
        value, residual_df = max(0.0, 2 * (high.loglik - low.loglik)), data.n - high.rank
        if method == "f":
            value, p_value = f_test(value, data.n, df, residual_df)
            return replace(
                blank,
                method=method,
                statistic=value,
                df=df,
                df_residual=residual_df,
                p_value=p_value,
            )
        if method == "score":
            value = -data.n * float(np.expm1(-value / data.n))
        elif df and data.n < PEOPLE_PER_COEFFICIENT * high.rank:
            notes.append(caution("few for the ratio"))
        return replace(blank, statistic=value, df=df, p_value=chi_squared_tail(value, df))

    def _robust(
        self,
        workspace: Workspace,
        blank: IndependenceTest,
        models: tuple[Regression, Regression],
        df: int,
    ) -> IndependenceTest | None:
        smaller, larger = models
        trusted = self.x in workspace.data.sizes and not self._is_doubtful(workspace, models)
        plain = StepTest.chi_squared(likelihood_ratio(*models, workspace), df, larger.variables)
        fit = REGRESSION.fit(larger, workspace, FitSettings(vcov="robust", for_test=True))
        if not (test := robust_test(plain, fit, smaller, trusted)) or not (f := test.robust_f):
            return None
        return replace(
            blank,
            method="robust f",
            statistic=f.statistic,
            df=f.df,
            df_numerator=f.numerator_df,
            df_residual=f.denominator_df if math.isfinite(f.denominator_df) else None,
            p_value=f.p_value,
        )

    def _is_doubtful(self, workspace: Workspace, models: tuple[Regression, Regression]) -> bool:
        """Say whether a discrete response has too few people for chi-squared."""
        rank = FittedRegression.of(models[1], workspace).rank
        few = workspace.data.people(self.x).min() < PEOPLE_PER_COEFFICIENT * rank
        return bool(few or not (self.method or suits_chi_squared(*models, workspace)))

    def _of_discrete_response(
        self,
        workspace: Workspace,
        blank: IndependenceTest,
        models: tuple[Regression, Regression],
        nominal: int,
    ) -> IndependenceTest:
        data, tests = workspace.data, ScoreTests(models[0], workspace)
        larger = FittedRegression.of(models[1], workspace)
        df, cautions = discrete_df(tests, larger, nominal)
        blank = replace(blank, df=df, remarks=[*blank.remarks, *cautions])
        if self.method == "score":
            value = score_statistic(tests, larger.columns)
            return replace(blank, statistic=value, p_value=chi_squared_tail(value, df))
        doubtful = df and self._is_doubtful(workspace, models)
        if doubtful and not self.method and tests.has_score:
            # Fitting shortens the residuals, which inflates the score as it does R².
            shrinkage = 1 - tests.whole.model_matrix.shape[1] / data.n
            value = shrinkage * score_statistic(tests, larger.columns)
            simulated = simulate(value, [score_draws(tests, larger.columns)], "score", self.seed)
            note = inform(
                "simulated score", shrinkage=shrinkage, draws=simulated.draws, seed=self.seed
            )
            notes = [note, *simulated.cautions, *blank.remarks]
            return replace(
                blank, method="score", statistic=value, p_value=simulated.p_value, remarks=notes
            )
        value = max(0.0, 2 * (larger.loglik - tests.loglik))
        if doubtful:
            note = caution("few for a logit", smaller=str(models[0]), larger=str(models[1]))
            blank = replace(blank, remarks=[*blank.remarks, note])
        return replace(blank, statistic=value, p_value=chi_squared_tail(value, df))

    def _scored(self, data: Data) -> Data:
        """The data with scores in place of whichever of x and y are continuous."""
        if not self.scores:
            return data
        names = [name for name in (self.x, self.y) if name not in data.sizes]
        if not names and self.method != "trend":
            raise ModelError(
                f"`scores` needs {listing([self.x, self.y], last='or')} to be continuous, or "
                "method='trend'."
            )
        columns = {name: self._ranked(name, data)[data.table.grouped([name])[1]] for name in names}
        return replace(data, table=data.table.with_columns(columns)) if columns else data

    def _ranked(self, name: str, data: Data) -> Floats:
        """The score of each distinct value, from its midrank."""
        counts = data.table.margin([name]).frequencies
        ranks = np.cumsum(counts) - (counts - 1) / 2
        return np.asarray(ndtri(ranks / (data.n + 1)) if self.scores == "normal" else ranks)

    def _scoring(self, variable: Variable, data: Data) -> Scoring:
        labels = variable.labels
        if not labels:
            return lambda values: values[:, None]
        table = np.eye(len(labels))[:, 1:]
        if self.method == "trend" and variable.is_ordered:
            numbers = not any(isinstance(label, str) for label in labels)
            level_scores = np.array(
                labels
                if numbers and sorted(labels) == list(labels)
                else variable.ranks or range(len(labels)),
                np.float64,
            )
            table = (self._ranked(variable.name, data) if self.scores else level_scores)[:, None]
        return lambda codes: table[codes]


def _only(data: Data, rows: Ints) -> Data:
    if data.design:
        return data.subset(np.isin(np.arange(len(data.table)), rows))
    return data.with_rows(data.table.take(rows))


def _rarest_cell(pair: list[Variable], data: Data) -> float:
    """The people expected at the rarest level of both."""
    shares = (
        data.people(variable.name).min() / data.n for variable in pair if variable.is_discrete
    )
    return float(data.n * math.prod(shares))
