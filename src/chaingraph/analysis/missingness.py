"""What is missing: the people each step uses, the patterns, and how those left out differ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.errors import DataError
from chaingraph.families.base import Fit
from chaingraph.fitting.chains import step_fits, step_name, step_names
from chaingraph.fitting.incomplete.data import never_seen
from chaingraph.inference.independence import test
from chaingraph.notes import Note, inform, unsafe
from chaingraph.numerics.arrays import Bools
from chaingraph.numerics.groups import group_means
from chaingraph.numerics.tables.table import Table, is_missing, stacked
from chaingraph.results import Result, worded

_HEAVY = 0.1  # the share of people left out
_MOST_COMPARED = 100_000  # rows
_LEVEL = 0.05
_MOST_LEVELS = 15  # past which the share at one level says little


@dataclass(frozen=True, repr=False)
class Missingness(Result):
    """This says who lacks which values.

    `differences` sets the people who lack some value beside those who lack none.
    """

    n: int
    em: bool  # whether the incomplete people were kept
    steps: pd.DataFrame
    patterns: pd.DataFrame
    differences: pd.DataFrame
    unseen: pd.DataFrame  # each level at which some variable is never observed
    last_responses: Sequence[str]
    imputed: bool = False

    @classmethod
    def of(cls, fit: Fit[Any], data: Data, imputed: bool = False) -> "Missingness | None":
        """Return the account of missing values, or None if nobody lacks a value."""
        steps, names = step_fits(fit), [name for name in data.variables if name in fit.variables]
        if not (missing := list(filter(data.missing, names))):
            return None
        kinds, everyone = data.unweighted.select(missing).fold(_patterns, _added_patterns), data.n
        # How those with gaps differ shows well enough in a sample of rows that are stored.
        data = data if data.table.in_memory else data.keeping(names).sample(_MOST_COMPARED)
        patterns = [
            ([name for name in missing if kinds.columns[name][row]], int(kinds.frequencies[row]))
            for row in np.argsort(-kinds.frequencies, kind="stable")
        ]
        dropped = np.any([is_missing(data.table.columns[name]) for name in missing], axis=0)
        differences = pd.DataFrame(
            [
                row
                for name in names
                for row in _difference(data, name, dropped, fit.errors.vcov == "model")
            ],
            columns=["variable", "measure", "complete", "incomplete", "p_value"],
        )
        return cls(
            everyone,
            fit.em is not None,
            pd.DataFrame(
                [(step_name(step), step.n, everyone - step.n) for step in steps],
                columns=["step", "people", "left_out"],
            ),
            pd.DataFrame(patterns, columns=["missing", "people"]),
            differences.sort_values("p_value", kind="stable", ignore_index=True),
            pd.DataFrame(
                [
                    (n, f"{by} = {data.levels[by][code]}", people)
                    for n, by, code, people in never_seen(data, names)
                    if people
                ],
                columns=["variable", "where", "people"],
            ),
            step_names(steps[-1]),
            imputed,
        )

    @property
    def warnings(self) -> list[str]:
        """Sentences on a loss that is heavy or, allowing for the number of tests, selective."""
        return worded(self.remarks)

    @property
    def remarks(self) -> list[Note]:
        lost = int(self.patterns["people"][self.patterns["missing"].map(bool)].sum())
        clear = self.differences[self.differences["p_value"] * len(self.differences) < _LEVEL]
        if self.imputed or (lost < _HEAVY * self.n and clear.empty and self.unseen.empty):
            return []
        code = "many incomplete" if self.em else "many left out"
        remarks = [unsafe(code, self.last_responses, lost=lost, n=self.n, share=lost / self.n)]
        contrasts = [
            inform("difference", [name], measure=measure, kept=kept, lost=out)
            for name, measure, kept, out, _ in clear.itertuples(index=False)
        ]
        if contrasts and self.em:
            remarks.append(unsafe("incomplete differ", contrasts=contrasts))
        elif contrasts:
            # If only the last response is missing, those who lack it say nothing more about it.
            lacked = {name for names in self.patterns["missing"] for name in names}
            only_last = len(lacked) == 1 and lacked == set(self.last_responses)
            remedy = None if only_last else inform("try em")
            remarks.append(unsafe("left out differ", contrasts=contrasts, remedy=remedy))
        return remarks + [
            unsafe("missing at a level", [name], where=where, people=people)
            for name, where, people in self.unseen.head(3).itertuples(index=False)
        ]

    def to_dict(self) -> dict[str, Any]:
        return self._plain(
            "n", "em", "imputed", "steps", "patterns", "differences", "unseen", "warnings"
        )


def _patterns(rows: Table) -> Table:
    flags = {name: is_missing(column).astype(np.int8) for name, column in rows.columns.items()}
    return Table(flags, rows.frequencies).margin(flags)


def _added_patterns(first: Table, second: Table) -> Table:
    return stacked([first, second]).margin(first.columns)


def _difference(
    data: Data, name: str, dropped: Bools, textbook: bool
) -> Iterator[tuple[str, str, float, float, float]]:
    """The mean, or the share of the level most in excess, among the people who have a value."""
    flag, variable = f"{name} left out", data.variables[name]
    columns = {name: data.table.columns[name], flag: dropped.astype(np.int8)}
    variables = {name: variable, flag: Variable(flag, (False, True))}
    table = Table(columns, data.table.frequencies)
    vcov = "model" if textbook else None
    try:
        rows = Data(variables, table, data.index, design=data.design).complete(columns)
        if rows.sizes[flag] < 2 or rows.sizes.get(name, 0) > _MOST_LEVELS:
            return
        p_value = test(rows, name, flag, vcov=vcov).p_value
    except DataError:  # too few people, or no spread, within the two groups
        p_value = None
    if p_value is None:
        return
    table = rows.table
    if not variable.is_discrete:
        kept, out = group_means(table.columns[name], table.columns[flag], table.frequencies)
        yield name, "mean", kept, out, p_value
        return
    counts = table.dense([flag, name], rows.sizes)
    kept, out = counts / counts.sum(axis=1, keepdims=True)
    code = int((out - kept).argmax())
    yield name, f"share at level {rows.levels[name][code]}", kept[code], out[code], p_value
