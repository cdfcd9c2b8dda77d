"""A response against one variable, averaged over the rest."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from chaingraph.analysis.by_regressions import AdaptiveAnalysis
from chaingraph.data.dataset import Data
from chaingraph.data.reading import Source
from chaingraph.families.base import Fit
from chaingraph.families.effects import FIGURES
from chaingraph.keywords import checks_keywords
from chaingraph.report.figures import PALETTE, axes, finished, wrapped
from chaingraph.report.plots.choosing import data_for, fit_of, naming
from chaingraph.results import Axes


@checks_keywords
def averages(
    fit: Any,
    variable: str,
    data: Source | None = None,
    response: str | None = None,
    *,
    by_level: bool = False,
    level: float = 0.95,
    labels: Mapping[str, str] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the average of a response when one variable is set for everyone, with its band.

    The response is by default the last that depends on the variable. See `average_predictions`.
    An analysis gives the curve of its fully adjusted regression, whose band holds after the search.

    Args:
        fit: A fit or an analysis.
        variable: The variable that is set to each of its values in turn.
        data: The people to average over. An analysis has its own.
        response: The response to plot.
        by_level: For an ordinal response, plot the chance of each level and not the mean score.
        level: The confidence level of the band.
        labels: What to call each variable, in place of its name.
        ax: The axes to draw on. By default a new figure is made.

    Returns:
        The matplotlib axes.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("nhefs")
        >>> ax = cg.plots.averages(cg.fit("gain ~ spline(age, 3) + sex", data), "age", data)
    """
    source = data_for(fit, data)
    called, fitted = naming(labels, source), fit_of(fit)
    if isinstance(fit, AdaptiveAnalysis) and (adjusted := _adjusted(fit, variable, response)):
        fitted, source = adjusted[0], adjusted[1] if data is None else source
    table = fitted.average_predictions(source, variable, response, by_level=by_level, level=level)
    ax, (label, outcome) = axes(ax, (6.4, 4)), table.iloc[0, :2]
    variables, curves = fitted.variables, list(table.groupby("outcome", sort=False))
    for place, (name, curve) in enumerate(curves):
        style: dict[str, Any] = {"color": PALETTE[place % len(PALETTE)]}
        estimates, lower, upper = curve[FIGURES].to_numpy(float).T
        if variables[variable].is_discrete:
            x = np.arange(len(curve)) + (place - (len(curves) - 1) / 2) * 0.5 / len(curves)
            ax.vlines(x, lower, upper, lw=1.8, **style)
            ax.plot(x, estimates, "osD^v<>"[place % 7], label=wrapped(name, 24), **style)
            ticks = [wrapped(value, max(8, 70 // len(curve))) for value in curve["value"]]
            ax.set_xticks(range(len(curve)), ticks, rotation=90 if len(curve) > 10 else 0)
            ax.set_xlim(-0.5, len(curve) - 0.5)
        else:
            x = curve["value"].to_numpy(float)
            ax.fill_between(x, lower, upper, alpha=0.2, lw=0, **style)
            ax.plot(
                x, estimates, ["-", "--", ":", "-."][place % 4], label=wrapped(name, 24), **style
            )
    if len(curves) > 1:
        ax.legend(frameon=False, fontsize=8, loc="upper left", bbox_to_anchor=(1, 1))
        meaning = f"probability of each level of {called(label)}"
    elif label in variables and len(levels := variables[label].labels) == 2:
        meaning = f"probability of {called(label)} = {levels[1]}"
    else:
        meaning = f"{outcome or 'mean'} of {called(label)}"
    ax.set(xlabel=wrapped(called(variable), 60), ylabel=wrapped(meaning, 40))
    title = f"Averaged over the other variables, with {level:.0%} intervals"
    ax.set_title(title, fontsize=9, loc="left")
    return finished(ax)


def _adjusted(
    analysis: AdaptiveAnalysis, variable: str, response: str | None
) -> tuple[Fit[Any], Data] | None:
    """Return the fully adjusted regression behind an edge, and its people, if there is one."""
    depending = [
        model.variable.name
        for step in analysis.fit.own_steps
        for model in step.mean_models()
        if variable in model.predictors and response in (None, model.variable.name)
    ]
    if not depending:
        return None
    source = analysis.selection.adjusted[depending[-1]]
    fit = dict(source.by_level([variable])).get(variable)
    return (fit, source.rows(fit.model).data.first_copy()) if fit else None
