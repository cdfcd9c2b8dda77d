"""What is missing: the people each step uses, the patterns, and how those left out differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.display.numbers import number, p_text
from chaingraph.display.summary import Result, Section, Summary, plain
from chaingraph.errors import DataError, listing
from chaingraph.families.base import Fit
from chaingraph.fitting.chains import step_fits, step_name
from chaingraph.fitting.incomplete.sample import never_seen
from chaingraph.inference.independence import test
from chaingraph.numerics.arrays import Bools
from chaingraph.numerics.groups import group_means
from chaingraph.numerics.tables.table import Table, is_missing

_HEAVY = 0.1  # the share of people left out
_LEVEL = 0.05
_MOST_SHOWN = 8


@dataclass(frozen=True, repr=False)
class Missingness(Result):
    """`differences` sets the people who lack some value beside those who lack none."""

    n: int
    em: bool  # whether the incomplete people were kept
    steps: pd.DataFrame
    patterns: pd.DataFrame
    differences: pd.DataFrame
    unseen: pd.DataFrame  # each level at which some variable is never seen

    @classmethod
    def of(cls, fit: Fit[Any], data: Data) -> "Missingness | None":
        """The account, or None if nobody lacks a value."""
        steps, names = step_fits(fit), [name for name in data.variables if name in fit.variables]
        holes = {name: is_missing(data.table.columns[name]) for name in names}
        holes = {name: hole for name, hole in holes.items() if hole.any()}
        if not holes:
            return None
        flags = {name: hole.astype(np.int8) for name, hole in holes.items()}
        kinds = Table(flags, data.table.weights).margin(holes)
        patterns = [
            ([name for name in holes if kinds.columns[name][row]], int(kinds.weights[row]))
            for row in np.argsort(-kinds.weights, kind="stable")
        ]
        dropped = np.any(list(holes.values()), axis=0)
        differences = pd.DataFrame(
            [row for name in names for row in _difference(data, name, dropped)],
            columns=["variable", "measure", "complete", "incomplete", "p_value"],
        )
        return cls(
            data.n,
            fit.em is not None,
            pd.DataFrame(
                [(step_name(step), step.n, data.n - step.n) for step in steps],
                columns=["step", "people", "left_out"],
            ),
            pd.DataFrame(patterns, columns=["missing", "people"]),
            differences.sort_values("p_value", kind="stable", ignore_index=True),
            pd.DataFrame(
                [
                    (n, f"{by} = {data.levels[by][code]}", k)
                    for n, by, code, k in never_seen(data, names)
                    if k
                ],
                columns=["variable", "where", "people"],
            ),
        )

    @property
    def warnings(self) -> list[str]:
        """Sentences on a loss that is heavy or, allowing for the number of tests, selective."""
        step = self.steps["step"].iloc[-1]
        lost = int(self.patterns["people"][self.patterns["missing"].map(bool)].sum())
        clear = self.differences[self.differences["p_value"] * len(self.differences) < _LEVEL]
        if lost < _HEAVY * self.n and clear.empty and self.unseen.empty:
            return []
        share = f"{lost:,} of {self.n:,} people ({lost / self.n:.0%})"
        found = [
            f"{share} lack some value. EM uses what they have, which holds if whether a value is "
            "missing depends only on what is seen."
            if self.em
            else f"The model for {step} leaves out {share}, for missing values."
        ]
        contrasts = [
            f"{name} ({measure}: {number(out)} against {number(kept)})"
            for name, measure, kept, out, _ in clear.itertuples(index=False)
        ]
        if contrasts and self.em:
            found.append(f"They differ from the others in {listing(contrasts, 4)}.")
        elif contrasts:
            # If only the last response is missing, those who lack it say nothing more about it.
            lacked = {name for names in self.patterns["missing"] for name in names}
            remedy = " missing='em' keeps them." * (lacked != {step})
            found.append(
                f"They differ from those kept in {listing(contrasts, 4)}, so the results may not "
                f"hold for everyone.{remedy}"
            )
        return found + [
            f"{name} is missing for all {people:,} people with {where}, so the data say nothing "
            "about it there. Perhaps it cannot exist for them."
            for name, where, people in self.unseen.head(3).itertuples(index=False)
        ]

    def section(self) -> Section:
        patterns, differences = self.patterns.head(_MOST_SHOWN), self.differences.head(_MOST_SHOWN)
        tests = differences.assign(test=differences["p_value"].map(p_text)).drop(columns="p_value")
        blocks = (
            self.steps.rename(
                columns={"left_out": "with no value in it" if self.em else "left out"}
            ),
            _caption("The commonest patterns", self.patterns),
            patterns.assign(
                missing=patterns["missing"].map(lambda names: listing(names) or "nothing")
            ),
            _caption("How the people who lack some value differ", self.differences),
            tests,
        )
        return Section("Missing values", *blocks)

    def summary(self) -> Summary:
        return Summary("What is missing", self.section())

    def to_dict(self) -> dict[str, Any]:
        return plain(**vars(self), warnings=self.warnings)


def _caption(text: str, table: pd.DataFrame) -> str:
    return (text + f" ({_MOST_SHOWN} of {len(table):,})" * (len(table) > _MOST_SHOWN)) * bool(
        len(table)
    )


def _difference(
    data: Data, name: str, dropped: Bools
) -> Iterator[tuple[str, str, float, float, float]]:
    """The mean, or the share of the level most in excess, among the people who have a value."""
    flag, variable = f"{name} left out", data.variables[name]
    columns = {name: data.table.columns[name], flag: dropped.astype(np.int8)}
    variables = {name: variable, flag: Variable(flag, (False, True))}
    rows = Data(variables, Table(columns, data.table.weights), data.index).complete(columns)
    try:
        p_value = test(rows, name, flag).p_value if rows.sizes[flag] == 2 else None
    except DataError:  # too few people, or no spread, within the two groups
        p_value = None
    if p_value is None:
        return
    table = rows.table
    if not variable.is_discrete:
        kept, out = group_means(table.columns[name], table.columns[flag], table.weights)
        yield name, "mean", kept, out, p_value
        return
    counts = table.dense([flag, name], rows.sizes)
    kept, out = counts / counts.sum(axis=1, keepdims=True)
    code = int((out - kept).argmax())
    yield name, f"share at level {rows.levels[name][code]}", kept[code], out[code], p_value
