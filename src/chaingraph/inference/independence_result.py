"""The result of `test`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.variable import Variable
from chaingraph.display.numbers import interval, number, p_text, statistic
from chaingraph.display.summary import Block, Facts, Result, Section, Summary, notes_section, plain
from chaingraph.families.variables import variable_facts
from chaingraph.structure.independence import Independence

METHODS = {
    "lr": "likelihood ratio",
    "pearson": "Pearson's chi-squared",
    "score": "score",
    "f": "F",
    "exact": "exact, given the margins",
    "common": "common effect (Cochran–Mantel–Haenszel)",
    "trend": "trend",
}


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
            Section("", *blocks),
            Section("Variables", variable_facts(self.variables, given)),
            *notes_section(self.notes),
        )
        return Summary(
            f"Test that {Independence(frozenset([self.x]), frozenset([self.y]), given)}", *sections
        )

    def to_dict(self) -> dict[str, Any]:
        return plain(**vars(self) | {"variables": list(self.variables.values())})

    def _odds_ratio_text(self) -> str | None:
        if self.odds_ratio is None:
            return None
        estimate, limits = interval(*self.odds_ratio)
        x, y = ("{0} {2} vs {1}".format(n, *self.variables[n].labels) for n in (self.x, self.y))
        return f"{estimate} (95% interval {limits}), of {x} for {y}"
