"""Tables of effects in the user's own level names."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import floor, log10, prod

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from chaingraph.data.dataset import Data
from chaingraph.data.variable import Variable
from chaingraph.display.numbers import interval
from chaingraph.errors import ModelError, listing
from chaingraph.numerics.arrays import Floats, check_size
from chaingraph.numerics.tables.table import Location, Table

COLUMNS = ["response", "outcome", "variable", "contrast", "where", "measure"]
FIGURES = ["estimate", "lower", "upper"]
MOST_EFFECTS = 100_000
Limits = tuple[Floats, Floats]


def locations(data: Data, names: Collection[str]) -> dict[str, Location]:
    return {name: data.table.location(name) for name in data.continuous if name in names}


@dataclass(frozen=True)
class Settings:
    """The comparisons that show one effect: a row for each contrast at each setting of the rest."""

    variables: Mapping[str, Variable]
    points: Table
    modifiers: Sequence[str]

    @classmethod
    def of(
        cls,
        compared: Sequence[str],
        modifiers: Collection[str],
        variables: Mapping[str, Variable],
        places: Mapping[str, Location],
    ) -> "Settings":
        """Each level but the reference of the compared variables, at each level of the modifiers.

        A continuous modifier takes its quartiles. It may be a compared variable, if that is curved.
        """
        shown = [name for name in variables if name in modifiers]
        values: dict[str, Sequence[float]] = {}
        for name in [*compared, *shown]:
            if variables[name].is_discrete:
                values[name] = range(name in compared, len(variables[name].labels))
            else:
                values[name] = places[name].quartiles if name in shown else [places[name].mean]
        sizes = {name: len(listed) for name, listed in values.items()}
        what = f"Showing the effect of {listing(compared)}"
        check_size(prod(sizes.values()), what, "Fit fewer interactions.", MOST_EFFECTS)
        grid = Table.full(list(values), sizes)
        columns = {name: np.array(values[name])[codes] for name, codes in grid.columns.items()}
        return cls(variables, Table(columns, grid.weights), shown)

    def contrast(self, name: str) -> list[str]:
        labels = self.variables[name].labels
        if not labels:
            return ["per unit"] * len(self.points)
        return [f"{labels[code]} vs {labels[0]}" for code in self.points.columns[name]]

    @property
    def where(self) -> list[str]:
        return cell_names(self.points, self.modifiers, self.variables)


def cell_names(cells: Table, names: Sequence[str], variables: Mapping[str, Variable]) -> list[str]:
    """Each row as "sex = male, age = 30"."""

    def shown(name: str, row: int) -> str:
        value, labels = cells.columns[name][row], variables[name].labels
        style = ".4g" if abs(value) < 1e4 else ".0f"
        return f"{name} = {labels[value] if labels else format(value, style)}"

    return [", ".join(shown(name, row) for name in names) for row in range(len(cells))]


def critical_value(level: float, df: float | None = None) -> float:
    if not isinstance(level, float) or not 0 < level < 1:
        raise ModelError(f"A confidence level lies between 0 and 1, such as 0.95, not {level!r}.")
    return float(ndtri((1 + level) / 2) if df is None else stdtrit(df, (1 + level) / 2))


def about(values: Floats, reach: Floats) -> Limits:
    return values - reach, values + reach


def effect_rows(labels: Sequence[object], values: Floats, limits: Limits) -> pd.DataFrame:
    """Rows of `effects()`. The last label is the measure, and a ratio comes on the log scale."""
    figures = np.array([values, *limits])
    if str(labels[-1]).endswith("ratio"):
        with np.errstate(over="ignore"):
            figures = np.exp(figures)
    return pd.DataFrame(dict(zip(COLUMNS + FIGURES, [*labels, *figures], strict=True)))


def joined(frames: Sequence[pd.DataFrame]) -> pd.DataFrame:
    if filled := [frame for frame in frames if len(frame)]:
        return pd.concat(filled, ignore_index=True)
    return pd.DataFrame(columns=COLUMNS + FIGURES)


def per_step(effects: pd.DataFrame, places: Mapping[str, Location]) -> pd.DataFrame:
    """Effects per unit as those of a round step near the variable's standard deviation."""
    found = effects.copy()
    columns = [name for name in found.columns if name.removeprefix("crude_") in FIGURES]
    found[columns] = found[columns].astype(float)
    for name, place in places.items():
        own = (found["variable"] == name) & (found["contrast"] == "per unit")
        if own.any() and place.spread:
            power = 10.0 ** floor(log10(place.spread))
            step = min((1, 2, 5, 10), key=lambda k: abs(log10(k * power / place.spread))) * power
            ratios = own & found["measure"].str.endswith("ratio")
            with np.errstate(over="ignore"):
                found.loc[ratios, columns] **= step
            found.loc[own & ~ratios, columns] *= step
            found.loc[own, "contrast"] = f"per {step:,g}"
    return found


def readable(effects: pd.DataFrame) -> Iterator[str | pd.DataFrame]:
    """For each response, a caption that says what its rows share and a table of the rest."""
    for response, own in effects.groupby("response", sort=False):
        table = own[["outcome", "variable", "contrast", "where"]].copy()
        heading = own["measure"].iloc[0] if own["measure"].nunique() == 1 else "change in mean"
        table[[heading, "95% interval"]] = [interval(*row) for row in own[FIGURES].to_numpy()]
        caption = f"Effects on {response}"
        if table["outcome"].nunique() == 1 and (outcome := table.pop("outcome").iloc[0]):
            caption += f": {outcome}"
        if not any(table["where"]):
            del table["where"]
        yield from (caption, table)
