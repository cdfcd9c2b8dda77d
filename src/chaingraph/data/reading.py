"""`read`: from a file or a dataframe to typed data."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from chaingraph.data.columns import Declaration, Typed, typed
from chaingraph.data.crosstabs import (
    check_no_cross_table,
    from_array,
    from_crosstab,
    from_series,
    is_crosstab,
)
from chaingraph.data.dataset import Data, Origin, Remark
from chaingraph.data.files.opening import is_file, read_file
from chaingraph.data.files.raw import FileOptions, Raw
from chaingraph.data.frames import as_pandas, tidied
from chaingraph.data.numbers import with_plain_numbers
from chaingraph.data.totals import check_no_margins, without_totals
from chaingraph.data.variable import Variable
from chaingraph.data.zeros import Zeros
from chaingraph.errors import DataError, counted, listing, suggestion
from chaingraph.numerics.arrays import Floats
from chaingraph.numerics.people import People
from chaingraph.numerics.table import Table

Source = Any  # a path, a dataframe of any library, a dict of columns, or `Data`
Columns = str | Iterable[str]
Levels = Mapping[str, Sequence[Any]]
COUNT_NAMES = ("count", "freq", "frequency", "n")
_COUNT_LIKE = r"count|freq|size|total|num|people|persons|cases|weight|^n[_.]"
MOST_PEOPLE = 10**9 - 1


def read(
    source: Source,
    *,
    count: str | Literal[False] | None = None,
    discrete: Columns = (),
    continuous: Columns = (),
    ordinal: Levels | None = None,
    levels: Levels | None = None,
    columns: Columns | None = None,
    na: Any = None,
    structural_zeros: Iterable[Mapping[str, Any]] = (),
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    sheet: str | int | None = None,
    header: int | None = None,
    skip: int | Iterable[int] = (),
) -> Data:
    """Read a file, a dataframe or a table of counts, with one row a person or a count for each.

    Args:
        source: A path, "-" for standard input, an open file, a dataframe, a dict of columns, a
            cross table, a series of counts, or an array of counts whose axes `levels` names.
        count: The column of counts, or False if there is none.
        discrete: Columns to treat as discrete, whatever they hold.
        continuous: Columns to treat as continuous.
        ordinal: For each ordinal variable, its levels from lowest to highest.
        levels: For each nominal variable, its levels with the reference first.
        columns: Read only these.
        na: Codes for missing values: a list, or a list for each column. `[]` keeps the text NA.
        structural_zeros: Cells that cannot occur, such as `[{"class": "crew", "age": "child"}]`.
        encoding: The file's encoding, if it is not UTF-8, UTF-16 or cp1252.
        delimiter: What separates the cells of a text file, if it is not found by itself.
        decimal: The decimal mark, "." or ",", where numbers can be read in two ways.
        sheet: The name of a workbook's sheet, or its number from 1.
        header: The row that names the columns, from 1, if it is not found by itself.
        skip: Rows of a text file or a sheet to leave out, counted from 1, or from -1 for the last.
    """
    if isinstance(source, Data):
        raise DataError("These data are already read. To read them anew, pass `data.to_frame()`.")
    discrete, continuous = (
        own if isinstance(own, str) else _as_list(own) for own in (discrete, continuous)
    )
    orders = _orders(levels, ordinal)
    labelled = [discrete, *orders.values()]
    options = FileOptions(
        encoding,
        delimiter,
        decimal,
        sheet,
        header,
        tuple(_as_list(skip)),
        lambda name: any(_mentions(own, name) for own in labelled),
    )
    raw = _raw(source, options, count, orders)
    if raw.count and count is not None:
        raise DataError("This source is a table of counts already. Leave out `count`.")
    frame, notes = tidied(raw.frame)
    if count is None and not raw.count:
        check_no_cross_table(frame)
    in_use = [*frame.columns] if columns is None else _columns(columns, [*frame.columns], "columns")
    texts = [
        n
        for n in frame.columns
        if (n in in_use or n == count or n.casefold() in COUNT_NAMES)
        and not options.is_label(n)
        and not (raw.typed and frame[n].dtype == "category")
    ]
    frame, spelt = with_plain_numbers(frame, texts, decimal, raw.doubtful_points)
    frame, totals = without_totals(frame, saved=not raw.typed)
    frame = frame if raw.typed else frame.reset_index(drop=True)
    remarks = [
        *map(Remark, [*raw.notes, *notes, *totals]),
        *(Remark(note, name) for name, note in spelt.items()),
    ]
    zeros = (
        [structural_zeros] if isinstance(structural_zeros, Mapping) else _as_list(structural_zeros)
    )
    names = list(frame.columns)
    wanted = [name for name in in_use if name]
    declarations = _declarations(names, discrete, continuous, orders, na, raw)
    suspects = [
        name
        for name in names
        if count is None
        and not raw.count
        and name.casefold() in COUNT_NAMES
        and declarations[name].discrete is None
    ]
    count_name = raw.count or _count_column(count, suspects, names, declarations)
    try:
        counts = np.ones(len(frame)) if count_name is None else _counts(frame[count_name])
    except DataError as error:
        raise (_question(suspects[0], str(error)) if suspects else error) from None
    in_zeros = [n for n in names if any(isinstance(cell, Mapping) and n in cell for cell in zeros)]
    needed = [name for name in dict.fromkeys([*wanted, *in_zeros]) if name != count_name]
    read_columns = {
        name: typed(name, frame[name], counts, declarations[name])
        for name in (names if suspects else needed)
        if name != count_name
    }
    if suspects:
        if doubt := _why_not_a_table(read_columns, len(frame)):
            raise _question(suspects[0], doubt)
        remarks.append(
            Remark(f"The column {count_name} was taken as the number of people in each row.")
        )
    elif count_name is None and count is None and columns is None:
        remarks += _possible_counts(read_columns, len(frame))
    data = _assembled({name: read_columns[name] for name in needed}, counts, frame.index, remarks)
    if count_name is not None:
        if raw.count and data.set_aside:
            raise DataError(
                f"This looks like a table of counts, but {listing(data.set_aside)} does not look "
                "like one of its variables. If each row is a person, pass count=False. If not, "
                "declare it discrete."
            )
        check_no_margins(data, [name for name in data.sizes if not declarations[name].levels])
        reason = (
            f"{count_name} holds the counts, and is not a variable. For a log-linear model write "
            "only the terms, as in '~ a*b + c'."
        )
        data = replace(data, set_aside={**data.set_aside, count_name: reason})
    origin = Origin.of(
        source,
        count=count,
        discrete=_columns(discrete, names, "discrete") or None,
        continuous=[name for name in names if declarations[name].discrete is False] or None,
        ordinal=ordinal or None,
        levels=levels or None,
        columns=None if columns is None else wanted,
        na=na if na is None or isinstance(na, Mapping) else _as_list(na),
        structural_zeros=zeros or None,
        encoding=encoding,
        delimiter=delimiter,
        decimal=decimal,
        sheet=sheet,
        header=header,
        skip=list(options.skip) or None,
    )
    return replace(_only(_with_zeros(data, zeros), wanted), origin=origin)


def _raw(source: Source, options: FileOptions, count: object, orders: Mapping[str, Levels]) -> Raw:
    if is_file(source):
        return read_file(source, options)
    options.only("data that are not in a file")
    if isinstance(source, np.ndarray):
        return from_array(source, orders["levels"], orders["ordinal"])
    if isinstance(source, pd.Series):
        return from_series(source)
    frame = as_pandas(source)
    return from_crosstab(frame) if count is None and is_crosstab(frame) else Raw(frame)


def _orders(levels: Levels | None, ordinal: Levels | None) -> dict[str, dict[str, Any]]:
    found = {}
    for option, orders in {"levels": levels, "ordinal": ordinal}.items():
        orders = {} if orders is None else orders
        if not isinstance(orders, Mapping) or any(
            isinstance(o, str | set) or not isinstance(o, Iterable) or not list(o)
            for o in orders.values()
        ):
            raise DataError(
                f"`{option}` gives each column its levels in order, as in "
                "{'pain': ['none', 'mild', 'severe']}."
            )
        found[option] = dict(orders)
    return found


def as_data(source: Source) -> Data:
    return source if isinstance(source, Data) else read(source)


def as_frame(source: Source) -> pd.DataFrame:
    """Rows to predict for, whose types a fit already knows."""
    if is_file(source):
        source = read(source, count=False)
    return source.to_frame() if isinstance(source, Data) else as_pandas(source)


def _columns(given: Columns, names: list[str], option: str) -> list[str]:
    """Resolve names, or text that lists them."""
    if isinstance(given, str):
        words = [part.strip(" `") for part in given.split(",") if part.strip()]
        words = [w for word in words for w in ([word] if word in names else word.split())]
        if len(words) == 1 and words[0] not in names and set(words[0]) <= set(names):
            words = list(words[0])
        given = [given] if given in names else words
    if not isinstance(given, Iterable):
        raise DataError(f"`{option}` takes names of columns, not {given!r}.")
    found = list(dict.fromkeys(unicodedata.normalize("NFC", str(name).strip()) for name in given))
    for name in sorted(set(found).difference(names)):
        raise DataError(
            f"There is no column {name!r}, named in `{option}`. {suggestion(name, names)}"
        )
    return found


def _declarations(
    names: list[str],
    discrete: Columns,
    continuous: Columns,
    all_orders: Mapping[str, Levels],
    na: Any,
    raw: Raw,
) -> dict[str, Declaration]:
    found = {
        name: Declaration(
            categories_are_levels=raw.typed,
            labels=raw.labels.get(name, {}),
            ordered_source=name in raw.ordinal,
        )
        for name in names
    }
    codes = na if isinstance(na, Mapping) else dict.fromkeys(() if na is None else names, na)
    for name, listed in zip(_columns(list(codes), names, "na"), codes.values(), strict=True):
        listed = _as_list(listed)
        found[name] = replace(found[name], missing_codes=listed, na_is_missing=bool(listed))
    for name in _columns(discrete, names, "discrete"):
        found[name] = replace(found[name], discrete=True)
    for option, orders in all_orders.items():
        for name, order in zip(_columns(list(orders), names, option), orders.values(), strict=True):
            if found[name].levels not in (None, _as_list(order)):
                raise DataError(f"`levels` and `ordinal` disagree about {name}. Give only one.")
            found[name] = replace(
                found[name], discrete=True, levels=_as_list(order), ordinal=option == "ordinal"
            )
    for name in _columns(continuous, names, "continuous"):
        if found[name].discrete:
            raise DataError(f"{name} is declared both discrete and continuous. Choose one.")
        found[name] = replace(found[name], discrete=False)
    return found


def _mentions(declared: Columns, name: str) -> bool:
    return name in (
        [declared, *re.split(r"\s*,\s*", declared)] if isinstance(declared, str) else declared
    )


def _as_list(values: Any) -> list[Any]:
    return (
        list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    )


def _count_column(
    count: object, suspects: list[str], names: list[str], declarations: Mapping[str, Declaration]
) -> str | None:
    if len(suspects) > 1:
        raise _question(suspects[0], f"So might {listing(suspects[1:])}.")
    if count is None or count is False:
        return suspects[0] if suspects else None
    [name] = _columns([str(count)], names, "count")
    if declarations[name].discrete is not None:
        raise DataError(f"{name} is the count, so it is not a variable. Do not declare its type.")
    return name


def _counts(column: "pd.Series[Any]") -> Floats:
    values = column.astype(object)
    counts = pd.to_numeric(values, errors="coerce").to_numpy(np.float64, na_value=np.nan)
    wrong = ~(np.isfinite(counts) & (counts >= 0) & (counts == np.floor(counts)))
    for row in np.flatnonzero(wrong):
        found = "is empty" if pd.isna(values.iloc[row]) else f"holds {values.iloc[row]}"
        raise DataError(
            f"Row {row + 1} of {column.name} {found}, but counts are whole numbers of people, "
            "0 or more. Correct it. Sampling weights are not counts, and cannot be used."
        )
    if not 0 < counts.sum() <= MOST_PEOPLE:
        raise DataError(
            f"The counts in {column.name} add up to {counts.sum():,.0f}, but must come to "
            f"between 1 and {MOST_PEOPLE:,}. Check that this is the column of counts."
        )
    return counts


def _why_not_a_table(others: Mapping[str, Typed], rows: int) -> str | None:
    if numeric := [n for n, c in others.items() if not c.variable.is_discrete and not c.objection]:
        return f"But {numeric[0]} is continuous, which is odd in a table."
    codes = {n: c.column.astype(np.intp) + 1 for n, c in others.items() if c.variable.is_discrete}
    if len(Table(codes, np.ones(rows)).margin(codes)) < rows:
        return "But some rows repeat, which is odd in a table."
    return None


def _possible_counts(columns: Mapping[str, Typed], rows: int) -> list[Remark]:
    for name in columns.keys() & {"0", "len"}:  # as pandas and Polars name the size of a group
        others = {n: c for n, c in columns.items() if n != name}
        if others and name == list(columns)[-1] and not _why_not_a_table(others, rows):
            raise _question(name, "The other columns list each cell once.")
    return [
        Remark(
            f"{name} was read as a variable. If it is the number of people, pass count={name!r}."
        )
        for name in columns
        if re.search(_COUNT_LIKE, name, re.IGNORECASE)
        and not _why_not_a_table({n: c for n, c in columns.items() if n != name}, rows)
    ]


def _question(name: str, doubt: str) -> DataError:
    return DataError(
        f"Is {name} the number of people in each row? Its name says so. {doubt} "
        f"If it is, pass count={name!r} (--count {name}). If it is a variable, pass count=False "
        "(--no-count) or declare its type."
    )


def _assembled(
    columns: Mapping[str, Typed], counts: Floats, index: "pd.Index[Any]", remarks: list[Remark]
) -> Data:
    if not columns:
        raise DataError("The table has no variable. It needs a column besides the counts.")
    usable = {name: found for name, found in columns.items() if not found.objection}
    set_aside = {name: found.objection for name, found in columns.items() if found.objection}
    remarks += [Remark(note, name) for name, found in usable.items() for note in found.notes]
    remarks += map(Remark, set_aside.values())
    table = Table({name: found.column for name, found in usable.items()}, counts)
    if not counts.all():
        table, index = table.take(counts > 0), index[counts > 0]
    variables, table = {name: found.variable for name, found in usable.items()}, People.of(table)
    for name, variable in variables.items():  # every use of the data starts from these
        table.profile(name)
        if not variable.is_discrete:
            table.location(name)
    return Data(variables, table, index, tuple(remarks), set_aside=set_aside)


def _with_zeros(data: Data, declared: Iterable[Mapping[str, Any]]) -> Data:
    patterns = set()
    for cell in declared:
        if not isinstance(cell, Mapping) or not cell:
            raise DataError(
                "A structural zero gives a level to each of some variables, as in "
                f"{{'Class': 'Crew', 'Age': 'Child'}}, not {cell!r}."
            )
        variables = [
            data.variables[n]
            for n in _columns(list(cell), list(data.variables), "structural_zeros")
        ]
        pattern = frozenset(map(_coded, variables, cell.values()))
        shown = ", ".join(f"{name} = {level}" for name, level in cell.items())
        if people := data.table.weights[Zeros(frozenset([pattern])).matches(data.table)].sum():
            raise DataError(
                f"{shown} is declared impossible, but holds {counted(people, 'person', 'people')}. "
                "Correct the declaration, or remove those rows."
            )
        patterns.add(pattern)
    if not patterns:
        return data
    remark = Remark(f"The data have {counted(len(patterns), 'declared structural zero')}.")
    return replace(data, zeros=Zeros(frozenset(patterns)), remarks=(*data.remarks, remark))


def _only(data: Data, wanted: list[str]) -> Data:
    """The data without the columns that were read only for their structural zeros."""
    variables = {name: variable for name, variable in data.variables.items() if name in wanted}
    zeros = data.zeros.within(frozenset(variables), data.sizes)
    return replace(data, variables=variables, table=data.table.select(variables), zeros=zeros)


def _coded(variable: Variable, level: object) -> tuple[str, int]:
    if not variable.is_discrete:
        raise DataError(f"{variable.name} is continuous, so it cannot be in a structural zero.")
    return variable.name, variable.code(level)
