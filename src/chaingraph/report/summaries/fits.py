"""Summaries of fits."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.errors import Error, listing
from chaingraph.families.base import Fit
from chaingraph.families.dashed import CovarianceGraphFit
from chaingraph.families.effects import Effect, EffectMeasure, effect_table
from chaingraph.families.interaction import InteractionFit
from chaingraph.families.latent import LatentFit
from chaingraph.families.network import NetworkFit
from chaingraph.families.regression import RegressionFit, SeveralRegressions
from chaingraph.fitting.chains import ChainFit, step_name
from chaingraph.report.document import Block, Caption, Facts, Notes, Section, notes_section
from chaingraph.report.effects import effect_tables
from chaingraph.report.numbers import number, p_text, statistic
from chaingraph.report.summaries.data import design_text, rows_heading, rows_text
from chaingraph.report.summaries.structure import joint_form
from chaingraph.report.summaries.variables import variable_facts
from chaingraph.report.summary import Summary
from chaingraph.results import worded

_EFFECTS_SHOWN = 60
_MOST_SUMMARISED = 1500  # parameters of a mixed model, past which effects take seconds
_MOST_COLUMNS_SHOWN = 12
_MOST_WITH_ERRORS = 6


def fit_summary(fit: Fit[Any]) -> Summary:
    return Summary(f"Fit of {_model_text(fit)}", Section("", *step_blocks(fit)), *_closing(fit))


def chain_summary(fit: ChainFit) -> Summary:
    steps = (
        Section(f"Step {place}: {step_name(step)}", *step_blocks(step))
        for place, step in enumerate(fit.steps, start=1)
    )
    sections = Section("", *chain_blocks(fit)), *steps, joint_form(fit.model), *_closing(fit)
    return Summary(f"Fit of the chain {fit.model}", *sections)


def step_blocks(fit: Fit[Any], effects: tuple[Block, ...] | None = None) -> tuple[Block, ...]:
    """Return one step's part of a summary, with other `effects` in place of its own."""
    model = Facts({"Model": f"{_model_text(fit)}  ({fit.kind})", **_facts(fit)})
    estimates = _profile_blocks(fit) or effects or _estimate_blocks(fit)
    return (model, *_regression_blocks(fit), *estimates, Notes(worded(fit.own_remarks)))


def _model_text(fit: Fit[Any]) -> str:
    """Return the model, but only the responses of a block whose regressions are listed apart."""
    if isinstance(fit, NetworkFit):
        return f"network({', '.join(fit.regressions)})"
    if isinstance(fit, CovarianceGraphFit):
        return f"joint responses {', '.join(fit.regressions)}"
    return str(fit.model)


def _regression_blocks(fit: Fit[Any]) -> tuple[Block, ...]:
    if not isinstance(fit, SeveralRegressions):
        return ()
    lines = [
        f"{own.model}  ({own.kind}{'' if own.n == fit.n else ', ' + rows_text(own.n, own.design)})"
        for own in fit.regressions.values()
    ]
    if isinstance(fit, CovarianceGraphFit):
        lines.append(f"Dashed lines: {listing(fit.model.line_texts, 40) or 'none'}")
    return (Notes(lines),)


def chain_blocks(fit: ChainFit) -> tuple[Block, ...]:
    """Return what a summary says of all the steps together."""
    notes = Notes(worded(fit.own_remarks))
    return (Facts(_facts(fit)), by_step(fit), *_profile_blocks(fit), notes)


def _closing(fit: Fit[Any]) -> tuple[Section, ...]:
    return (
        Section("Variables", variable_facts(fit.variables, fit.model.given)),
        *notes_section(worded(fit.data_remarks), "Notes on the data"),
    )


def _facts(fit: Fit[Any]) -> dict[str, object]:
    kind = "pseudo log likelihood" if fit.design else "log likelihood"
    figures = {kind: fit.loglik, "AIC": fit.aic, "BIC": fit.bic}
    likelihood = [f"{label} {statistic(x)}" for label, x in figures.items() if x is not None]
    facts: dict[str, object] = {
        rows_heading(fit.design): fit.n,
        "Design": fit.design and design_text(fit.design),
        "Parameters": fit.n_params,
        "Likelihood": ", ".join(likelihood) or None,
        "Test of fit": _test_of_fit(fit),
    }
    if isinstance(fit, RegressionFit) and fit.r_squared is not None:
        spread = number(fit.residual_sd)
        whole = "variance" if fit.equation.model_matrix.has_constant else "uncentred sum of squares"
        facts["Explained"] = f"{fit.r_squared:.1%} of the {whole}; residual sd {spread}"
    if isinstance(fit, RegressionFit) and fit.model.family and fit.dispersion is not None:
        facts["Dispersion"] = number(fit.dispersion)
    return facts | {"Standard errors": _kind_of_errors(fit)}


def _kind_of_errors(fit: Fit[Any]) -> str | None:
    """Say which errors are robust, unless no response is a number and none was asked for."""
    numeric = {name for name in fit.model.responses if not fit.variables[name].is_discrete}
    robust = fit.robust_responses
    if isinstance(fit, ChainFit) or not (numeric or robust or fit.design):
        return None
    if not robust:
        return "model-based, which ignores the design" if fit.design else "model-based"
    if fit.design:
        return f"by linearisation{_design_effect(fit)}"
    return "robust" if robust == fit.model.responses else f"robust for {listing(robust, 6)}"


def _design_effect(fit: Fit[Any]) -> str:
    """Say how far the design multiplies the variances of the effects that a summary shows."""
    if fit.n_params > _MOST_SUMMARISED:
        return ""
    try:
        shown = list(islice(fit.each_effect(), _EFFECTS_SHOWN))
    except Error:
        return ""
    ratios = [(e.model_z / e.z) ** 2 for e in shown if e.z and math.isfinite(e.model_z / e.z)]
    return f"; the median design effect is {np.median(ratios):.2g}" if ratios else ""


def _test_of_fit(fit: Fit[Any]) -> str | None:
    if fit.test is None:
        return None
    nominal = f" ({fit.df_nominal:,} nominal)" if fit.df != fit.df_nominal else ""
    if fit.df == 0:
        return f"0 df{nominal}, so nothing can be tested"
    method = " (Rao-Scott)" if fit.design else ""
    parts = [f"deviance {statistic(fit.deviance)} on {fit.df:,} df{nominal}"]
    parts += [] if fit.p_value is None else [p_text(fit.p_value) + method]
    parts += [] if fit.pearson is None else [f"Pearson {statistic(fit.pearson)}"]
    return ", ".join(parts)


def _estimate_blocks(fit: Fit[Any]) -> tuple[Block, ...]:
    if isinstance(fit, LatentFit):
        return _latent_blocks(fit)
    if isinstance(fit, InteractionFit) and fit.model.continuous and fit.n_params > _MOST_SUMMARISED:
        return ("For the effects see `effects()`, or --json.",)
    return _effect_blocks(fit.each_effect())


def _effect_blocks(effects: Iterable[Effect]) -> tuple[Block, ...]:
    listed, rest = list[Effect](), ""
    try:
        for effect in effects:
            if len(listed) == _EFFECTS_SHOWN:
                rest = "There are more effects: see `effects()`, or --json."
                break
            listed.append(effect)
    except Error as error:
        rest = str(error)
    return (*effect_tables(listed), rest)


def _profile_blocks(fit: Fit[Any]) -> tuple[Block, ...]:
    profiles = fit.em.profiles if fit.em else None
    return () if profiles is None else tuple(profile_blocks(profiles))


def by_step(fit: ChainFit) -> pd.DataFrame:
    rows = [
        {
            "step": step_name(step),
            rows_heading(fit.design).lower(): step.n,
            "parameters": step.n_params,
            "log likelihood": statistic(step.loglik),
            "deviance": statistic(step.deviance),
            "df": step.df,
            "test of fit": None if step.p_value is None else p_text(step.p_value),
        }
        for step in fit.steps
    ]
    return pd.DataFrame(rows, dtype=object).dropna(axis="columns", how="all")


def profile_blocks(profiles: pd.DataFrame) -> Iterator[Block]:
    """Yield a caption for each latent variable, and a table with a column for each class."""
    for latent, profile in profiles.groupby("latent", sort=False):
        rows: dict[tuple[str, str], dict[str, str]] = {}
        for row in profile.to_dict("records"):
            label = (
                ("size", "")
                if row["variable"] == latent
                else (row["variable"], "mean" if row["level"] is None else str(row["level"]))
            )
            shown = (
                number if row["level"] is None else lambda x: "–" if math.isnan(x) else f"{x:.3f}"
            )
            rows.setdefault(label, {})[f"class {row['class']}"] = (
                f"{shown(row['estimate'])} ({shown(row['se'])})"
            )
        yield Caption(f"The classes of {latent}: shares and means, with standard errors")
        yield pd.DataFrame(
            [{"variable": name, "level": level, **cells} for (name, level), cells in rows.items()]
        )


def _latent_blocks(fit: LatentFit) -> tuple[Block, ...]:
    blocks: list[Block] = []
    if len(fit.correlation) <= _MOST_COLUMNS_SHOWN:
        wide = len(fit.correlation) > _MOST_WITH_ERRORS
        errors = (None, None) if wide else (fit.correlation_se, fit.partial_correlation_se)
        captions = (
            "Correlations",
            "Partial correlations, given all the other underlying variables",
        )
        for caption, values, se in zip(
            captions, (fit.correlation, fit.partial_correlation), errors, strict=True
        ):
            if values is not None and (not blocks or len(values) > 2):
                name = caption if se is None else f"{caption} (standard errors)"
                blocks += [Caption(name), _triangle(values, se)]
        if wide and fit.correlation_se is not None:
            largest = np.nanmax(fit.correlation_se.to_numpy())
            blocks.append(f"The correlations have standard errors of up to {largest:.2f}.")
    else:
        blocks += [
            "The strongest correlations; for them all see `.correlation`, or --json.",
            _strongest(fit),
        ]
    cuts = [f"{name}: {', '.join(map(_two_places, cuts))}" for name, cuts in fit.thresholds.items()]
    blocks += ["Thresholds", Notes(cuts)] if cuts else []
    return (
        *blocks,
        *(
            _effect_blocks(
                e for e in fit.each_effect() if e.key.measure is not EffectMeasure.CORRELATION
            )
            if fit.model.given
            else ()
        ),
    )


def _strongest(fit: LatentFit) -> pd.DataFrame:
    effects = effect_table(
        e for e in fit.each_effect() if e.key.measure is EffectMeasure.CORRELATION
    )
    top = effects.loc[effects["estimate"].abs().nlargest(20).index]
    return top[["variable", "response", "estimate", "lower", "upper"]].set_axis(
        ["first", "second", "correlation", "lower 95%", "upper 95%"], axis="columns"
    )


def _two_places(value: float) -> str:
    return "–" if np.isnan(value) else f"{value:.2f}"


def _triangle(values: pd.DataFrame, errors: pd.DataFrame | None) -> pd.DataFrame:
    def cell(i: int, j: int) -> str:
        error = np.nan if errors is None else errors.to_numpy()[i, j]
        return f"{values.to_numpy()[i, j]:.2f}" + (f" ({error:.2f})" if error > 1e-9 else "")

    labels = [f"{number} {name}" for number, name in enumerate(values.index, start=1)]
    before = range(len(values) - 1)
    rows = [
        [label, *(cell(i, j) if j < i else "" for j in before)] for i, label in enumerate(labels)
    ]
    return pd.DataFrame(rows, columns=["", *(str(j + 1) for j in before)])
