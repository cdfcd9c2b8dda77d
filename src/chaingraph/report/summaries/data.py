"""The summary of the data as they were read."""

import numpy as np
import pandas as pd

from chaingraph.data.dataset import Data
from chaingraph.data.design import DesignSize
from chaingraph.errors import counted
from chaingraph.report.document import Notes, Section
from chaingraph.report.numbers import number
from chaingraph.report.summary import Summary
from chaingraph.report.words import of_rows
from chaingraph.results import ROWS, worded


def data_section(data: Data, with_extremes: bool = True) -> Section:
    """Describe the variables as they were read. Each extreme is one person's value."""
    shown = list(data.variables)
    rows = [
        [n, data.labels.get(n), v.kind, _values(data, n, with_extremes), data.missing(n) or None]
        for n, v in data.variables.items()
    ]
    frame = pd.DataFrame(
        rows, columns=["variable", "label", "type", "values", "missing"], dtype=object
    )
    size = rows_text(data.n, data.design.size if data.design else None)
    size += (
        "."
        if data.n == len(data.table) or data.summarised
        else f" in {counted(len(data.table), 'row')}."
    )
    if data.design:
        size += f" Design: {design_text(data.design.size)}."
        if "weights" in data.design.columns:
            size += " The figures are weighted."
    notes = worded(data.remarks_on(shown))
    return Section("Data", size, frame.dropna(axis="columns", how="all"), Notes(notes))


def rows_text(count: int, design: DesignSize | None) -> str:
    """Count people or, where clusters may hold one person several times, observations."""
    if _are_observations(design):
        return counted(count, "observation")
    return counted(count, of_rows("person"), of_rows("people"))


def rows_heading(design: DesignSize | None) -> str:
    return "Observations" if _are_observations(design) else of_rows("People")


def _are_observations(design: DesignSize | None) -> bool:
    return design is not None and "cluster" in design.columns and ROWS.get() is None


def design_text(design: DesignSize) -> str:
    columns, parts = design.columns, []
    if "cluster" in columns:
        parts.append(f"{counted(design.clusters, 'cluster')} ({columns['cluster']})")
    if "strata" in columns:
        parts.append(f"{counted(design.strata, 'stratum', 'strata')} ({columns['strata']})")
    if "weights" in columns:
        parts.append(
            f"weights ({columns['weights']}) whose design effect is {design.weighting_effect:.3g}"
        )
    return ", ".join([*parts, f"{design.df:,} df"])


def data_summary(data: Data) -> Summary:
    return Summary("Data as read", Section("", *data_section(data).blocks))


def _extreme(value: float) -> str:
    """Write a value as it stands in the data, with no exponent for mere millions."""
    return f"{value:,.0f}" if 1e5 <= abs(value) < 1e15 else f"{value:,g}"


def _values(data: Data, name: str, with_extremes: bool) -> str:
    variable = data.variables[name]
    if data.missing(name) == data.n:
        return "none"
    if variable.is_discrete:
        counts, form = data.people(name), ",.0f"
        if data.design and "weights" in data.design.columns:
            counts, form = counts / counts.sum(), ".1%"
        words = [
            f"{level} ({count:{form}})"
            for level, count in zip(variable.labels, counts, strict=True)
        ]
        words[9:] = [f"… {len(words) - 9:,} more"] if len(words) > 10 else words[9:]
        return (" < " if variable.ordinal else ", ").join(words)
    (missing, _, low, high), place = data.table.profile(name), data.table.location(name)
    n = data.n - missing
    spread = number(place.spread * float(np.sqrt(n / max(n - 1, 1))))
    if data.summarised:
        return f"mean {number(round(place.mean, 12))}, sd {spread}"
    span = f"from {_extreme(low)} to {_extreme(high)}"
    if not with_extremes:
        span = f"quartiles {', '.join(map(number, place.quartiles))}"
    return f"mean {number(place.mean)}, sd {spread}, {span}"
