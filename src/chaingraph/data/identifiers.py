"""An identifier that repeats, which makes the rows a panel or a sample of clusters."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chaingraph.data.design import without_codes
from chaingraph.data.stored.coding import plain_array, tallied
from chaingraph.data.stored.designs import PEOPLE, column_in, distinct
from chaingraph.data.stored.stores import Batch, Store
from chaingraph.data.suspects import DATE, ID
from chaingraph.data.values import Declaration
from chaingraph.notes import Note, caution

_FEWEST_VALUES = 10
_ACCIDENTAL = 0.1  # the share of its values that may repeat in an identifier of single rows
_FRACTION = r"-?\d*[.,]\d*[1-9]\d*"
_NUMBER = r"[\W_]?(id|no|nr|num|number|code)"
_PERSON = (
    rf"(person|subject|subj|participant|patient|respondent|individual)({_NUMBER})?"
    r"|(pers|pat|sub|usubj|resp|ind|indiv|child|student|case|user)[\W_]?id"
    rf"|id({_NUMBER})?|persnr|pid|pidp|ptid|nr|seqn"
)
_GROUP = r"(hh|household|fam|family|mom|mother|school|class|firm|clinic|hospital|cluster)[\W_]?id"


class Repeats(NamedTuple):
    cluster: str | None
    remarks: list[Note]


def names_a_unit(name: str) -> bool:
    return bool(re.search(ID, name) or re.fullmatch(f"{_PERSON}|{_GROUP}", name, re.IGNORECASE))


def among_rows(
    frame: pd.DataFrame, declared: Mapping[str, Declaration], strata: str | None, counted: bool
) -> Repeats:
    """Find the cluster among these columns. `counted` says that the rows have counts."""
    columns = {name: without_codes(frame[name], declared[name]) for name in declared}
    tallies = {}
    for name, column in columns.items():
        try:
            tallies[name] = column.value_counts(sort=False)
        except TypeError:  # lists or records, which identify nobody
            continue

    def units(names: list[str]) -> pd.DataFrame:
        labels = pd.DataFrame({name: columns.get(name, frame[name]) for name in names})
        sizes = labels.groupby(names, dropna=False, observed=True).size()
        return sizes.reset_index(name=PEOPLE)

    return _choose_cluster(tallies, declared, units, strata, counted)


def among_stored(
    store: Store, declared: Mapping[str, Declaration], strata: str | None, counted: bool
) -> Repeats:
    """Find the cluster of stored rows. If a column has very many values, its ends are judged."""
    tallies = {}
    for name in declared:
        [tally] = tallied(store, {name: declared[name]}, None)
        values = without_codes(pd.Series(tally.values), declared[name])
        tallies[name] = pd.Series(tally.people, values)[values.notna().to_numpy()]

    def units(names: list[str]) -> pd.DataFrame:
        def labels(batch: Batch, length: int) -> pd.DataFrame:
            columns = {
                n: column_in(batch, n, declared)
                if n in declared
                else plain_array(batch[n]).to_pandas()
                for n in names
            }
            return pd.DataFrame({**columns, PEOPLE: np.ones(length)})

        return distinct(store, names, labels, names)

    return _choose_cluster(tallies, declared, units, strata, counted)


def _choose_cluster(
    tallies: Mapping[str, "pd.Series[Any]"],
    declared: Mapping[str, Declaration],
    units_of: Callable[[list[str]], pd.DataFrame],
    strata: str | None,
    counted: bool,
) -> Repeats:
    """Choose the cluster: the widest unit that repeats and holds each person's rows.

    `tallies` count the rows at each value of each column, and `units_of` counts those at each
    combination of some columns.
    """
    shares = {
        name: float((seen > 1).mean())
        for name, rows in tallies.items()
        if _identifies(name, (seen := rows[rows > 0]).index, declared[name])
    }
    names = [name for name, share in shares.items() if share > _ACCIDENTAL]
    if counted:
        return Repeats(None, [caution("repeats among counts", column=name) for name in names])
    remarks = [caution("few repeats", column=n) for n in shares if 0 < shares[n] <= _ACCIDENTAL]
    if not names:
        return Repeats(None, remarks)
    within = [] if strata is None else [strata]
    units = units_of([*within, *names])

    def sizes(*keys: str) -> "pd.Series[Any]":
        return units.groupby([*within, *keys], observed=True)[PEOPLE].sum()

    # Labels that start again in each stratum are not repeats.
    names = [name for name in names if (sizes(name) > 1).mean() > _ACCIDENTAL]
    blank = [name for name in names if (units[name].isna() | units[name].isin([""])).any()]
    if not (names := [name for name in names if name not in blank]):
        return Repeats(None, remarks + [caution("repeats with blanks", column=n) for n in blank])
    counts = {name: len(sizes(name)) for name in names}

    def lies_in(inner: str, outer: str) -> bool:
        return inner == outer or len(sizes(inner, outer)) == counts[inner]

    person = max(names, key=lambda n: (bool(re.fullmatch(_PERSON, n, re.IGNORECASE)), counts[n]))
    around = [name for name in names if lies_in(person, name)]
    cluster = min(around, key=lambda name: (counts[name], name != person))
    crossed = [name for name in names if not lies_in(name, cluster)]
    return Repeats(cluster, [caution("other repeats", column=name) for name in [*crossed, *blank]])


def _identifies(name: str, values: "pd.Index[Any]", declared: Declaration) -> bool:
    """Say whether these distinct values are labels of units, not measurements or categories."""
    if len(values) < _FEWEST_VALUES or 2 * len(declared.labels) >= len(values):
        return False
    if values.dtype.kind in "iuf":
        return not (values.to_numpy(np.float64) % 1).any()
    words = [str(value) for value in values[:1000]]
    if (
        sum(bool(re.fullmatch(_FRACTION, w) or re.fullmatch(DATE, w)) for w in words)
        > len(words) / 2
    ):
        return False
    # A subject that is a plain word may well be taught at school.
    return name.casefold() != "subject" or any(re.search(r"\d", word) for word in words)
