"""A paper's first table: each variable, overall and by group."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chaingraph.analysis.hiding import is_nearly_all_different, withholding
from chaingraph.data.dataset import Data
from chaingraph.data.design import DesignSize
from chaingraph.data.reading import Source, as_data
from chaingraph.data.variable import Level
from chaingraph.errors import ModelError
from chaingraph.fitting.resolve import columns_of
from chaingraph.keywords import checks_keywords
from chaingraph.notes import Note, inform
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.tables.quartiles import quartiles_of
from chaingraph.numerics.tables.table import Table, is_missing
from chaingraph.progress import shown
from chaingraph.results import Noted, Result, plain
from chaingraph.structure.names import Names, read_names

_SKEWED = 1.0
_ROUNDING = 1e-14
_COUNTS = ["variable", "level", "group", "n", "missing", "count"]
_FIGURES = ["percent", "mean", "sd", "skewness", "q1", "median", "q3", "smd"]


class Spread(NamedTuple):
    """A number in one group, whose `n` people have a value."""

    n: int
    mean: float = math.nan
    sd: float = math.nan
    skewness: float = math.nan
    q1: float = math.nan
    median: float = math.nan
    q3: float = math.nan


class Shares(NamedTuple):
    """A discrete variable in one group. Only its `shares` are ever weighted."""

    n: int
    counts: Floats
    shares: Floats


class Described(NamedTuple):
    """One variable, for everyone and then in each group. It has `levels` if they may be listed."""

    name: str
    levels: Sequence[Level]
    columns: Sequence[Spread | Shares]
    smd: float

    @property
    def is_skewed(self) -> bool:
        overall = self.columns[0]
        return isinstance(overall, Spread) and abs(overall.skewness) > _SKEWED


@dataclass(frozen=True, repr=False)
class Description(Result, Noted):
    """This is a paper's first table.

    `to_frame` has every figure, and `save_tables` prints it to a file.

    Attributes:
        n: The number of people.
        by: The variable that makes the groups, if any.
        groups: The number of people in each.
    """

    n: int
    by: str | None
    groups: Mapping[Level, int]
    described: Sequence[Described]
    labels: Mapping[str, str]
    design: DesignSize | None
    remarks: Sequence[Note]
    row_word: str | None = None

    @property
    def smd(self) -> "pd.Series[float]":
        """Return each variable's absolute standardised difference, averaged over group pairs."""
        return pd.Series({each.name: each.smd for each in self.described}, dtype=float, name="smd")

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each variable, level and group. `group` is None for everyone.

        `n` people of the group have a value, `missing` have none, and `count` are at the level.
        Those three are never weighted. `percent` is of the people who have a value.

        Returns:
            A dataframe of the figures, which are not rounded.

        Examples:
            >>> import chaingraph as cg
            >>> table = cg.describe(cg.example("admissions"), by="gender").to_frame()
            >>> table.loc[0, ["variable", "level"]].tolist(), int(table.loc[0, "count"])
            (['department', 'A'], 933)
        """
        frame = pd.DataFrame(list(self._rows()), columns=_COUNTS + _FIGURES, dtype=object)
        for name in ("level", "group"):
            frame[name] = frame[name].where(frame[name].notna(), None)
        counts = {"variable": str, "n": int, "missing": int, "count": float}
        return frame.astype(counts | dict.fromkeys(_FIGURES, float))

    def to_dict(self) -> dict[str, Any]:
        design = self.design and self.design._asdict()
        return self._plain("n", "by", "groups", "labels", "smd", "notes") | plain(
            design=design, table=self.to_frame()
        )

    def _rows(self) -> Iterator[dict[str, object]]:
        sizes = [(None, self.n), *self.groups.items()]
        for name, levels, columns, smd in self.described:
            for (group, size), column in zip(sizes, columns, strict=True):
                row = {"variable": name, "group": group, "n": column.n, "smd": smd}
                row["missing"] = size - column.n
                if isinstance(column, Spread):
                    yield row | column._asdict()
                    continue
                for level, count, share in zip(levels, column.counts, column.shares, strict=True):
                    yield row | {"level": level, "count": count, "percent": 100 * share}


@checks_keywords
@shown("Describing")
def describe(data: Source, by: str | None = None, *, variables: Names | None = None) -> Description:
    """Describe the people, overall and by group, as the first table of a paper does.

    Under a design the counts are of people, and all other figures are weighted.

    Args:
        data: What `read` gives, or anything that it takes.
        by: A discrete variable that makes the groups.
        variables: The variables to describe, in order. By default all.

    Returns:
        Counts and percentages, means with standard deviations, medians with quartiles,
        missing values and standardised differences.

    Examples:
        >>> import chaingraph as cg
        >>> cg.describe(cg.example("nhefs"), by="quit").groups
        {'no': 1201, 'yes': 428}
    """
    data = as_data(data, with_design=True)
    data.check_has_people("A description needs")
    by = None if by is None else _checked_groups(data, by)
    asked = data.variables if variables is None else read_names(variables, columns_of(data))
    names = [name for name in dict.fromkeys(asked) if name != by]
    if not names:
        raise ModelError("There is no variable to describe.", "Name one that is not `by`.")
    used = [*names, *([] if by is None else [by])]
    withheld = [name for name in names if is_nearly_all_different(data, name)]
    # A variable whose levels are withheld is only counted, as if it had a single one.
    sizes = {name: 1 if name in withheld else data.sizes.get(name, 0) for name in names}

    table, design = data.table.select(used), data.design.size if data.design else None
    everyone, groups = _summarised(table, sizes, design), {}
    if by is not None:
        for code in np.flatnonzero(data.people(by)).tolist():
            rows = table.mapped(partial(_in_group, by, code), reads=[by])
            n = len(rows) if data.design else round(rows.total)
            groups[data.variables[by].labels[code]] = n, _summarised(rows, sizes, design)

    described = []
    for name in names:
        columns = [everyone[name], *(summaries[name] for _, summaries in groups.values())]
        if name in withheld:
            described.append(Described(name, (), [Spread(c.n) for c in columns], math.nan))
        else:
            pairs = [_standardised(*pair) for pair in combinations(columns[1:], 2)]
            smd = fmean(pairs) if pairs else math.nan
            described.append(Described(name, data.variables[name].labels, columns, smd))

    on_reading = data.remarks if variables is None else data.remarks_on(used)
    remarks = withholding(on_reading, data, withheld)
    if by is not None and (lost := data.missing(by)):
        remarks.append(inform("only overall", [by], lost=lost))
    return Description(
        data.n,
        by,
        {level: n for level, (n, _) in groups.items()},
        described,
        data.labels_of(used),
        design,
        remarks,
        data.row_word,
    )


def _checked_groups(data: Data, by: str) -> str:
    [name] = read_names([by], columns_of(data))
    if name not in data.sizes:
        raise ModelError(
            f"{name} is continuous, so it makes no groups.",
            "Declare it discrete, or cut it into a few ranges first.",
        )
    if is_nearly_all_different(data, name):
        raise ModelError(
            f"The values of {name} are nearly all different, so its groups would show single "
            "people.",
            "Choose another variable for `by`.",
        )
    return name


def _in_group(by: str, code: int, rows: Table) -> Table:
    return rows.take(rows.columns[by] == code)


def _summarised(
    table: Table, sizes: Mapping[str, int], design: DesignSize | None
) -> dict[str, Spread | Shares]:
    """Summarise each variable in some rows. One of size 0 is a number."""
    totals = dict(zip(sizes, table.fold(partial(_totals, sizes, bool(design))), strict=True))
    summaries: dict[str, Spread | Shares] = {}
    means = {}
    for name, (counts, weights, total) in totals.items():
        n = round(counts.sum())
        if sizes[name]:
            summaries[name] = Shares(n, counts, weights / (weights.sum() or math.nan))
        elif n:
            means[name] = float(total / weights.sum())
        else:
            summaries[name] = Spread(0)
    if not means:
        return summaries
    numbers = table.select(means)
    people = {name: float(totals[name][0].sum()) for name in means}
    quartiles = quartiles_of(numbers, None if design and "weights" in design.columns else people)
    for name, powers in zip(means, numbers.fold(partial(_central_sums, means)), strict=True):
        n, (second, third) = round(people[name]), (powers / totals[name][1].sum()).tolist()
        mean, (q1, median, q3) = means[name], quartiles[name].tolist()
        if math.sqrt(second) <= _ROUNDING * abs(mean):  # everyone has the same value
            mean, second = median, 0.0
        sd = math.sqrt(second * n / (n - 1)) if n > 1 else math.nan
        skewness = third / second**1.5 if second**1.5 else math.nan
        summaries[name] = Spread(n, mean, sd, skewness, q1, median, q3)
    return summaries


def _totals(
    sizes: Mapping[str, int], one_each: bool, rows: Table
) -> list[tuple[Floats, Floats, float]]:
    """Return the people and the weight at each level of each variable, and a number's sum."""
    totals = []
    for name, size in sizes.items():
        seen = ~is_missing(rows.columns[name])
        values, weights = rows.columns[name][seen], rows.frequencies[seen]
        codes = values if size > 1 else np.zeros(len(values), np.intp)
        people, weighted = (
            np.bincount(codes, each, max(size, 1)).astype(np.float64)
            for each in (None if one_each else weights, weights)
        )
        totals.append((people, weighted, float(weights @ values)))
    return totals


def _central_sums(means: Mapping[str, float], rows: Table) -> list[Floats]:
    gaps = (np.nan_to_num(rows.columns[name] - mean) for name, mean in means.items())
    return [np.array([rows.frequencies @ gap**2, rows.frequencies @ gap**3]) for gap in gaps]


def _standardised(first: Spread | Shares, second: Spread | Shares) -> float:
    """Return the Mahalanobis distance in the mean of two covariances (Yang & Dalton 2012)."""
    if not (first.n and second.n):
        return math.nan
    if isinstance(first, Spread):
        assert isinstance(second, Spread)
        gap, sd = abs(first.mean - second.mean), math.hypot(first.sd, second.sd) / math.sqrt(2)
        return gap / sd if sd else math.inf if gap else 0.0
    assert isinstance(second, Shares)
    p, q = first.shares, second.shares
    if not p @ q:  # no level in common
        return math.inf
    covariance = (np.diag(p + q) - np.outer(p, p) - np.outer(q, q)) / 2
    inverse = np.linalg.pinv(covariance, 1e-12, hermitian=True)
    return math.sqrt(max(0.0, float((p - q) @ inverse @ (p - q))))
