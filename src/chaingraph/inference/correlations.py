"""`correlation`: the underlying normal correlation of two variables."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.errors import DataError, ModelError, check_choice
from chaingraph.families.covariance import Spread, settled_vcov
from chaingraph.families.intervals import Wald
from chaingraph.families.latent import LATENT_NORMAL, Sampling
from chaingraph.families.parts import Estimands
from chaingraph.families.protocol import FitSettings
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.resolve import columns_of
from chaingraph.keywords import checks_keywords
from chaingraph.notes import Note, caution, inform
from chaingraph.numerics.groups import group_means
from chaingraph.numerics.tables.table import Location, Table
from chaingraph.numerics.underlying.rectangles import density
from chaingraph.progress import shown
from chaingraph.results import Noted, Result, plain
from chaingraph.structure.latent import LatentNormal
from chaingraph.structure.names import read_names
from chaingraph.theory import DichotomisedNormal, biserial_variance

_METHODS = ("ml", "two-step", "biserial", "median-split")


@dataclass(frozen=True, repr=False)
class Correlation(Result, Noted):
    """This is a tetrachoric, polychoric, biserial, polyserial or Pearson correlation (`kind`)."""

    names: tuple[str, str]
    kind: str
    method: str
    n: int
    estimate: float
    se: float | None  # None on the boundary
    thresholds: dict[str, list[float]]
    groups: pd.DataFrame | None  # observed and implied moments, if only one is discrete
    remarks: Sequence[Note]
    sandwich: bool  # whether the standard error is one
    design_df: float | None = None

    def conf_int(self, level: float = 0.95) -> tuple[float, float]:
        """Return a confidence interval, found on Fisher's scale.

        Args:
            level: The confidence level.

        Returns:
            The lower and the upper limit.

        Examples:
            >>> import chaingraph as cg
            >>> correlation = cg.correlation(cg.example("admissions"), "gender", "admission")
            >>> [round(limit, 2) for limit in correlation.conf_int()]
            [0.18, 0.27]
        """
        estimands = Estimands((), np.array([self.estimate]), [])
        estimands = Sampling(self.n, 1, pairwise=False, robust=self.sandwich).of_correlations(
            estimands
        )
        variance = np.array([np.nan if self.se is None else self.se**2])
        lower, upper = Wald.of(
            estimands, Spread(variance, np.asarray(self.design_df or estimands.df))
        ).limits(level)
        return float(lower[0]), float(upper[0])

    def to_dict(self) -> dict[str, Any]:
        names = ("names", "kind", "method", "n", "estimate", "se", "thresholds", "notes")
        groups = None if self.groups is None else self.groups.reset_index()
        return self._plain(*names) | plain(groups=groups)


@checks_keywords
@shown("Correlating")
def correlation(
    data: Source,
    x: str,
    y: str,
    *,
    method: str = "ml",
    correction: float = 0.0,
    vcov: str | None = None,
) -> Correlation:
    """Estimate the correlation of the normal variables that underlie `x` and `y`.

    Args:
        data: `Data`, a path or a dataframe.
        x: A binary, ordered or continuous variable.
        y: Another.
        method: "ml" or "two-step"; for a binary and a continuous variable also "biserial" or
            "median-split".
        correction: A count, such as 0.5, to put in each empty cell of a table.
        vcov: "robust" for a sandwich standard error, or "model" for the textbook one. By default it
            is robust if both variables are continuous.

    Returns:
        A `Correlation`, with its `kind`, the `estimate`, its `se` and any `thresholds`.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("nhefs")
        >>> cg.correlation(data, "quit", "weight").kind
        'biserial'
    """
    check_choice("method", method, [*_METHODS, "pairwise"])
    method = "two-step" if method == "pairwise" else method  # its name in `LatentNormal`
    if not (isinstance(correction, Real) and 0 <= correction <= 1):
        raise ModelError(f"A correction lies between 0 and 1, such as 0.5, not {correction!r}.")
    data = as_data(data, with_design=True)
    model = LatentNormal(
        read_names([x, y], columns_of(data)), method=method if method == "two-step" else "ml"
    )
    if correction or method in ("biserial", "median-split"):
        data.check_has_no_design("A correction" if correction else f"method={method!r}")
    design_df: float | None = None
    rows, vcov, sandwich = data.complete([x, y]), settled_vcov(vcov, data), False
    sizes, notes = sorted(rows.sizes.values()), rows.all_remarks
    kinds = [
        "Pearson",
        "biserial" if sizes == [2] else "polyserial",
        "tetrachoric" if sizes == [2, 2] else "polychoric",
    ]
    if method in ("biserial", "median-split"):
        if sizes != [2]:
            raise ModelError(
                f"method={method!r} needs one binary and one continuous variable. Use 'ml'."
            )
        if vcov == "robust":
            raise ModelError(
                f"method={method!r} has Soper's error. For a robust one use 'two-step'."
            )
        estimate, se, thresholds = _biserial(rows, method == "median-split")
        least = rows.table.margin(rows.discrete).frequencies.min() / rows.n
        if method == "median-split" and least < 0.3:
            notes.append(caution("uneven split", share=least))
        if abs(estimate) > 1:
            notes.append(caution("biserial beyond 1"))
    else:
        filled = _corrected(rows, correction, notes) if correction else rows
        fit = LATENT_NORMAL.fit(model, Workspace(filled), FitSettings(vcov=vcov, for_test=True))
        sandwich, design_df = fit.sampling.sandwich, fit.design and fit.design.df
        estimate, errors = float(fit.correlation.to_numpy()[0, 1]), fit.correlation_se
        se = np.nan if errors is None else float(errors.to_numpy()[0, 1])
        thresholds = {name: cuts.tolist() for name, cuts in fit.thresholds.items()}
        notes += [n for n in fit.remarks if n not in notes and n.code != "estimated by pairs"]
    if correction and len(sizes) < 2:
        raise ModelError(
            "`correction` applies only to a table of two discrete variables. Leave it out."
        )
    usable = len(sizes) == 1 and abs(estimate) <= 1 and np.isfinite(list(thresholds.values())).all()
    groups = _groups(rows, estimate, *thresholds.values()) if usable else None
    return Correlation(
        (x, y),
        kinds[len(sizes)],
        method,
        rows.n,
        estimate,
        se if np.isfinite(se) else None,
        thresholds,
        groups,
        notes,
        sandwich,
        design_df,
    )


def _biserial(data: Data, median_split: bool) -> tuple[float, float, dict[str, list[float]]]:
    [group], [name], table = data.discrete, data.continuous, data.table
    place = Location.of(table.columns[name], table.frequencies)
    if not place.spread:
        raise DataError(f"{name} is constant, so it has no correlations.")
    low, high = group_means(
        table.columns[name] - place.mean, table.columns[group], table.frequencies
    )
    share = float(np.average(table.columns[group], weights=table.frequencies))
    alpha, gap = -float(ndtri(share)), (high - low) / place.spread
    factor = share * (1 - share) / float(density(np.asarray(alpha)))
    shortcut = np.sqrt(np.pi / 8) / factor if median_split else 1
    se = np.sqrt(biserial_variance(gap * factor, alpha) / data.n)
    return float(gap * factor * shortcut), float(se * shortcut), {group: [alpha]}


def _corrected(data: Data, correction: float, notes: list[Note]) -> Data:
    if data.continuous:
        return data
    cells = Table.full(data.discrete, data.sizes)
    counts = data.table.margin(data.discrete).frequencies_at(cells)
    if empty := int((counts == 0).sum()):
        notes.append(inform("empty cells filled", correction=correction, cells=empty))
    return data.with_rows(cells.with_frequencies(np.where(counts > 0, counts, correction)))


def _groups(data: Data, rho: float, cuts: Sequence[float]) -> pd.DataFrame:
    [group], [name], table = data.discrete, data.continuous, data.table
    codes, values = table.columns[group], table.columns[name]
    place = Location.of(values, table.frequencies)
    means = group_means(values, codes, table.frequencies)
    second, third = (
        group_means((values - means[codes]) ** power, codes, table.frequencies) for power in (2, 3)
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        moments = {"mean": means, "variance": second, "skewness": third / second**1.5}
    implied = DichotomisedNormal(rho, cuts, place.mean, place.spread).groups()
    columns: dict[str, Any] = {"people": table.dense([group], data.sizes).astype(np.int64)}
    for moment, observed in moments.items():
        columns |= {moment: observed, f"implied {moment}": implied[moment].to_numpy()}
    return pd.DataFrame(columns, pd.Index(data.levels[group], name="level"))
