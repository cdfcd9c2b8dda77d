"""Plots with a row for each effect or edge."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from chaingraph.analysis.crude import Adjustment, adjustment_table
from chaingraph.errors import ModelError
from chaingraph.families.effects import FIGURES, EffectKey, EffectMeasure, Versus
from chaingraph.keywords import checks_keywords
from chaingraph.report.figures import BLUE, GREY, INK, PALE, axes, finished, legend_above, wrapped
from chaingraph.report.numbers import interval
from chaingraph.report.plots.choosing import Naming, fit_of, naming, step_of
from chaingraph.results import Axes
from chaingraph.search.resampling import Stability

_MOST_ROWS = 60
_ON_THE_MEAN = {EffectMeasure.SLOPE, EffectMeasure.MEAN_DIFFERENCE}
_RATIO_TICKS = ((1, 1.1, 1.25, 1.5, 2, 3, 5), (1, 1.5, 2, 3, 5), (1, 2, 5), (1,))


@checks_keywords
def effects(
    fit: Any,
    response: str | None = None,
    *,
    level: float = 0.95,
    labels: Mapping[str, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the effects on one response, by default the last that has any, with intervals.

    A continuous variable's is for a round step near its standard deviation. For an analysis, the
    crude effects are shown too.

    Args:
        fit: A fit or an analysis.
        response: The response whose effects are plotted.
        level: The confidence level of the intervals.
        labels: What to call each variable, in place of its name.
        ax: The axes to draw on. By default a new figure is made.

    Returns:
        The matplotlib axes.

    Examples:
        >>> import chaingraph as cg
        >>> ax = cg.plots.effects(cg.fit("died ~ age + sex", cg.example("nhefs")))
    """
    whole, called = fit_of(fit), naming(labels, fit)
    listed = list(whole.each_effect(level))
    name = listed[-1].key.response if response is None and listed else step_of(whole, response)[1]
    if not (listed := [effect for effect in listed if effect.key.response == name]):
        raise ModelError(f"The fit lists no effect on {name}. Choose another `response`.")
    alone = {row.adjusted.key: row.crude for row in getattr(fit, "adjustments", None) or ()}
    paired = (Adjustment(effect, alone.get(effect.key)) for effect in listed)
    stepped = [row.per_step(whole.locations) for row in paired]
    table = adjustment_table(stepped)
    label, shown, many = listed[0].key.label, table.head(_MOST_ROWS), table["outcome"].nunique() > 1
    keys = [row.adjusted.key for row in stepped[:_MOST_ROWS]]
    ax = _rows(ax, [_label(key, called, with_outcome=many) for key in keys])
    measures = list(dict.fromkeys(key.measure for key in keys))
    ratio, places = all(effect.key.measure.is_ratio for effect in listed), np.arange(len(shown))
    values, lower, upper = shown[FIGURES].to_numpy(float).T
    known = np.isfinite(values) & ((values > 0) | (not ratio))
    bounded = known & np.isfinite(upper - lower) & ((lower > 0) | (not ratio))
    ax.axvline(1 if ratio else 0, color=GREY, lw=0.8)
    ax.hlines(places[bounded], lower[bounded], upper[bounded], color=BLUE, lw=1.8)
    ax.plot(values[known], places[known], "s", color=BLUE, ms=5.5, label="adjusted", zorder=3)
    if alone:
        crude = shown["crude_estimate"].to_numpy(float)
        seen = np.isfinite(crude) & ((crude > 0) | (not ratio)) & ~np.isclose(crude, values, 1e-6)
        if seen.any():
            ax.plot(
                crude[seen],
                places[seen] + 0.25,
                "o",
                mfc="white",
                color=GREY,
                ms=4.5,
                label="crude",
            )
            legend_above(ax, ncols=2, handletextpad=0.1)
    for place, figures in enumerate(zip(values, lower, upper, strict=True)):
        estimate, limits = interval(*figures)
        text = f"{estimate} ({limits})" if np.isfinite(figures[2] - figures[1]) else estimate
        ax.annotate(
            text,
            (1, place),
            (6, 0),
            ("axes fraction", "data"),
            "offset points",
            va="center",
            fontsize=8.5,
            color=INK,
        )
    for place in np.flatnonzero(~known & ~np.isnan(values)).tolist():  # it runs off the axis
        end = float(values[place] > 1)
        ax.plot(
            end,
            place,
            ">" if end else "<",
            color=BLUE,
            transform=ax.get_yaxis_transform(),
            clip_on=False,
        )
    if ratio:
        _ratio_axis(ax)
    measure = "change in mean" if set(measures) <= _ON_THE_MEAN else " or ".join(measures)
    outcome = "" if many or not shown["outcome"].iloc[0] else f" ({shown['outcome'].iloc[0]})"
    cut = f", the first {len(shown)} of {len(table):,}" if len(table) > len(shown) else ""
    ax.set_xlabel(
        wrapped(f"{called(label)}{outcome}: {measure}, with {level:.0%} interval{cut}", 62)
    )
    return finished(ax)


@checks_keywords
def stability(
    result: Any, *, labels: Mapping[str, str] | None = None, ax: Axes | None = None
) -> Axes:
    """Plot the share of resamples that gave each edge, from `stability` or `analyse`.

    Args:
        result: The result of `stability`, or an analysis.
        labels: What to call each variable, in place of its name.
        ax: The axes to draw on. By default a new figure is made.

    Returns:
        The matplotlib axes.

    Examples:
        >>> import chaingraph as cg
        >>> ax = cg.plots.stability(cg.stability(cg.example("admissions"), resamples=5))
    """
    if not isinstance(resampled := getattr(result, "stability", result), Stability):
        raise ModelError(
            "This plot takes a result of `stability`, or an analysis with `resamples`."
        )
    if (edges := resampled.edges).empty:
        raise ModelError("No resample had an edge, so there is nothing to plot.")
    # The doubtful edges are those worth the room.
    doubt = (edges["share"] - edges["chosen"]).abs()
    shown = edges.loc[doubt.nlargest(_MOST_ROWS * 2 // 3).index].sort_index()
    called, pairs = naming(labels, result, 40), shown[["x", "y"]].to_numpy()
    ax = _rows(ax, [wrapped(f"{called(x)} – {called(y)}", 44) for x, y in pairs], 0.22)
    places, chosen = np.arange(len(shown)), shown["chosen"].to_numpy(bool)
    for bars, colour, label in ((chosen, BLUE, "in the model"), (~chosen, PALE, "not in it")):
        if bars.any():
            ax.barh(places[bars], 100 * shown["share"][bars], 0.7, color=colour, label=label)
    cut = ""
    if len(edges) > len(shown):
        cut = f"\n(the {len(shown)} most doubtful of {len(edges):,} edges)"
    ax.set(xlim=(0, 100), xlabel=f"% of {resampled.resamples:,} resamples that found the edge{cut}")
    legend_above(ax, ncols=2)
    return finished(ax)


def _label(key: EffectKey, called: Naming, with_outcome: bool) -> str:
    _, outcome, _, contrast, *_ = key.texts
    variable = called(key.variable)
    where = ", ".join(str(held._replace(name=called(held.name))) for held in key.where)
    parts = [
        f"{variable}: {contrast}" if isinstance(key.contrast, Versus) else f"{variable} {contrast}"
    ]
    if with_outcome and outcome:
        parts.append(f"for {outcome}")
    if where:
        parts.append(f"where {where}")
    return wrapped(", ".join(parts), 44)


def _rows(ax: Axes | None, labels: list[str], rise: float = 0.3) -> Axes:
    lines = max(label.count("\n") + 1 for label in labels)
    ax = axes(ax, (7.2, 1 + len(labels) * max(rise, 0.17 * lines + 0.05)))
    ax.set_yticks(range(len(labels)), labels, fontsize=9)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return ax


def _ratio_axis(ax: Axes) -> None:
    """Give the x axis a log scale, with plain numbers that lie alike on both sides of 1."""
    ax.set_xscale("log")
    low, high = ax.get_xlim()
    decades = range(math.ceil(math.log10(max(high, 1 / low))) + 1)
    for steps in _RATIO_TICKS:
        above = [step * 10.0**power for power in decades for step in steps]
        ticks = sorted(
            {
                tick
                for ratio in above
                for tick in (ratio, float(f"{1 / ratio:.2g}"))
                if low <= tick <= high
            }
        )
        if len(ticks) <= 7:
            break
    ticks = ticks[:: math.ceil(len(ticks) / 7)]
    ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    ax.set_xticks([], minor=True)
