"""Plots that set fitted values against the data."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source, as_data
from chaingraph.errors import ModelError, check_choice, listing
from chaingraph.families.design_effects import effective_sizes
from chaingraph.families.intervals import critical_value
from chaingraph.families.protocol import FitSettings
from chaingraph.families.regression import REGRESSION, SeveralRegressions
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.resolve import FitOptions, resolve
from chaingraph.keywords import checks_keywords
from chaingraph.numerics.arrays import Floats, Ints
from chaingraph.numerics.groups import group_means, sums
from chaingraph.numerics.tables.table import Table
from chaingraph.report.figures import (
    BLUE,
    GREEN,
    GREY,
    INK,
    PALETTE,
    VERMILION,
    axes,
    finished,
    legend_above,
    wrapped,
)
from chaingraph.report.numbers import statistic
from chaingraph.report.plots.choosing import step_of
from chaingraph.results import Axes
from chaingraph.structure.regression import LINKS, Regression

_STYLES = {
    "logit": (BLUE, "-", "s"),
    "probit": (VERMILION, "--", "x"),
    "identity": (GREEN, ":", "^"),
}
_MOST_POINTS_AS_SHAPES = 500


@checks_keywords
def curves(
    model: Any,
    data: Source,
    x: str | None = None,
    *,
    links: Iterable[str] = LINKS,
    ax: Axes | None = None,
) -> Axes:
    """Plot the observed proportions of a binary response against `x`, with each link's fit.

    `model` is a regression, its text or its fit. If it has other predictors, there is no one
    curve, and marks show the mean fitted probabilities of the same groups of people.
    """
    data = as_data(data, with_design=True)
    [regression] = resolve([model], data, FitOptions())
    if (
        not isinstance(regression, Regression)
        or len(data.variables[name := min(regression.responses)].labels) != 2
    ):
        raise ModelError("Curves are for a regression of a binary response, as in 'died ~ age'.")
    if not (numeric := [n for n in data.continuous if n in regression.predictors]):
        raise ModelError(f"A curve needs a continuous predictor, and {regression} has none.")
    check_choice("continuous predictor", x := numeric[0] if x is None else x, numeric)
    for link in (links := [links] if isinstance(links, str) else list(links)):
        check_choice("link", link, LINKS)
    rows = data.complete(regression.variables)
    values, counts = rows.table.columns[x], rows.table.frequencies
    group, alone = _groups(values, counts, 12), regression.predictors == {x}
    people, centres = sums(group, counts, 0), group_means(values, group, counts)
    events = 1.0 * rows.table.columns[name]
    shares, z = group_means(events, group, counts), critical_value(0.95)
    if rows.design:
        people = effective_sizes(events, group, rows.design)
        z = critical_value(0.95, rows.design.size.df)
    ax = axes(ax, (6.4, 4))
    # Wilson's interval, which keeps its width at 0 and 1.
    middle = (people * shares + z**2 / 2) / (people + z**2)
    half_width = z * np.sqrt(people * shares * (1 - shares) + z**2 / 4) / (people + z**2)
    ax.vlines(centres, middle - half_width, middle + half_width, color=GREY, lw=1)
    ax.plot(
        centres,
        shares,
        "o",
        color=INK,
        ms=4.5,
        label="observed, with 95% interval",
        zorder=3,
        clip_on=False,
    )
    for link in links:
        linked = Regression.from_terms(regression.response, regression.terms, link)
        fit = REGRESSION.fit(linked, Workspace(rows), FitSettings(for_test=True))
        grid = np.linspace(values.min(), values.max(), 200) if alone else centres
        fitted = fit.equation.predict(Table({x: grid}, grid * 0 + 1) if alone else rows.table)[:, 1]
        colour, style, marker = _STYLES[link]
        label = "linear" if link == "identity" else link
        label += "" if fit.aic is None else f": AIC {statistic(fit.aic)}"
        if alone:
            ax.plot(grid, fitted, style, color=colour, lw=2, label=label)
        else:
            ax.plot(
                grid,
                group_means(fitted, group, counts),
                marker,
                color=colour,
                mfc="none",
                ms=9,
                mew=1.4,
                label=label,
            )
    if not alone:
        others = listing(regression.predictors - {x}, 4)
        ax.set_title(
            wrapped(f"Marks are the mean fit of each group, at its own values of {others}", 80),
            fontsize=9,
            loc="left",
        )
    ax.set(xlabel=wrapped(x, 60), ylabel=wrapped(f"share with {name} = {rows.levels[name][1]}", 40))
    ax.set_ylim(max(-0.02, ax.get_ylim()[0]), min(1.02, ax.get_ylim()[1]))
    ax.legend(frameon=False, fontsize=8.5, ncols=2, loc="upper center", bbox_to_anchor=(0.5, -0.17))
    return finished(ax)


@checks_keywords
def residuals(
    fit: Any, data: Source | None = None, response: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Plot Pearson residuals against fitted values.

    They are by cell if all variables are discrete, and otherwise of one response, by default the
    last. Those of a discrete response are pooled in groups of people, so that most should lie
    within ±2.
    """
    step, name = step_of(fit, response)
    step = step.regressions[name] if isinstance(step, SeveralRegressions) else step
    source = data_for(fit, data)
    ax, levels = axes(ax, (6.4, 3.6)), step.variables[name].labels
    ax.axhspan(-2, 2, color="#eef1f4", lw=0, zorder=0)
    ax.axhline(0, color=GREY, lw=0.8)
    if all(variable.is_discrete for variable in step.variables.values()):
        _by_cell(step, source, ax)
        return finished(ax)
    rows = step.residuals_by_response(source).loc[name].dropna()
    observed, fitted, pearson, counts = (
        rows[["observed", "expected", "pearson", "count"]].to_numpy(float).T
    )
    if not len(rows):
        raise ModelError(f"The fit determines no residual of {name}. Choose another `response`.")
    group = _groups(
        fitted, counts, int(np.clip(np.sqrt(counts.sum()) * (1 if levels else 0.4), 3, 40))
    )
    centres = group_means(fitted, group, counts)
    if len(levels) > 2:
        chances = _chances(step, source, name)
        ax.set(
            xlabel=wrapped(f"fitted probability of each level of {name}", 60),
            ylabel="pooled residual",
        )
        for code, (seen, probabilities, people) in enumerate(chances):
            _pooled(
                ax,
                seen,
                probabilities,
                people,
                marker="os^vD<>"[code % 7],
                color=PALETTE[code % len(PALETTE)],
            )
        ax.legend(
            ax.lines[-len(chances) :],
            [wrapped(level, 24) for level in levels],
            frameon=False,
            fontsize=8,
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
    elif levels:
        _pooled(ax, observed, fitted, counts, marker="o", color=BLUE)
        ax.set(
            xlabel=wrapped(f"fitted probability of {name} = {levels[-1]}", 60),
            ylabel="pooled residual",
        )
    else:
        many = len(rows) > _MOST_POINTS_AS_SHAPES
        ax.plot(
            fitted,
            pearson,
            "o",
            color=BLUE,
            ms=2.5 if many else 4,
            alpha=0.35 if many else 0.6,
            mew=0,
            rasterized=many,
        )
        ax.plot(
            centres,
            group_means(pearson, group, counts),
            "s-",
            color=VERMILION,
            ms=4,
            lw=1.5,
            label="mean of each group",
        )
        label = getattr(getattr(step.model, "response", None), "label", name)
        ax.set(xlabel=wrapped(f"fitted {label}", 60), ylabel="standardised residual")
        legend_above(ax)
    return finished(ax)


def data_for(fit: Any, data: Source | None) -> Data:
    if data is None and not hasattr(fit, "data"):
        raise ModelError("A fit holds no rows. Pass the data too.")
    return as_data(fit.data if data is None else data, with_design=True)


def _by_cell(step: Any, data: Data, ax: Axes) -> None:
    cells = step.residuals(data, list(step.observed)).query("expected > 0")
    ax.plot(
        cells["expected"],
        cells["pearson"],
        "o",
        color=BLUE,
        ms=4,
        alpha=0.7,
        mew=0,
        rasterized=len(cells) > _MOST_POINTS_AS_SHAPES,
    )
    ax.set(xlabel="fitted count of the cell", ylabel="Pearson residual")
    if (
        len(cells)
        and (worst := cells.iloc[int(cells["pearson"].abs().argmax())])["pearson"] ** 2 > 4
    ):
        levels = worst.name if isinstance(worst.name, tuple) else (worst.name,)
        cell = ", ".join(
            f"{n} = {level}" for n, level in zip(cells.index.names, levels, strict=True)
        )
        ax.plot(
            worst["expected"],
            worst["pearson"],
            "D",
            color=VERMILION,
            ms=6,
            label=wrapped(f"furthest: {cell}", 80),
        )
        legend_above(ax)


def _chances(step: Any, data: Data, name: str) -> list[tuple[Floats, Floats, Floats]]:
    """Return, for each level, which rows have it, its fitted probabilities, and the counts."""
    rows = data.complete(step.observed)
    predicted = step.predict(rows, name)
    known, seen = predicted.notna().all(axis="columns").to_numpy(), rows.to_frame()[name]
    return [
        (
            (seen == level).to_numpy(float)[known],
            predicted[level].to_numpy()[known],
            rows.table.frequencies[known],
        )
        for level in predicted
    ]


def _pooled(ax: Axes, events: Floats, chances: Floats, counts: Floats, **style: Any) -> None:
    group = _groups(chances, counts, int(np.clip(np.sqrt(counts.sum()) / 2, 3, 30)))
    gaps, variances = (
        sums(group, counts * term, 0) for term in (events - chances, chances * (1 - chances))
    )
    ax.plot(
        group_means(chances, group, counts),
        gaps / np.sqrt(np.maximum(variances, 1e-12)),
        ls="",
        ms=5,
        **style,
    )


def _groups(values: Floats, counts: Floats, most: int) -> Ints:
    """Number the rows by ordered groups of about equal size. Equal values stay together."""
    distinct, place = np.unique(values, return_inverse=True)
    if len(distinct) <= 2 * most and counts.sum() >= 5 * len(distinct):
        return place
    people = sums(place, counts, 0)
    most = int(min(most, max(2, counts.sum() // 8)))
    midranks = (people.cumsum() - people / 2) / people.sum()
    return np.unique((midranks * most).astype(np.intp), return_inverse=True)[1][place]
