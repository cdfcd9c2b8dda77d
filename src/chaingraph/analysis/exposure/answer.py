"""`effect`: how large the effect of one exposure on one outcome is."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import repeat, starmap
from typing import Any, NamedTuple, Unpack, cast

import numpy as np
import pandas as pd

from chaingraph.analysis.exposure.doubts import (
    as_log_ratio,
    e_values,
    extrapolation_notes,
    overlap_notes,
)
from chaingraph.analysis.exposure.figures import Errors, Figures
from chaingraph.analysis.exposure.models import OutcomeModels
from chaingraph.analysis.exposure.paths import Group, Paths
from chaingraph.analysis.exposure.question import Question
from chaingraph.analysis.hiding import code_numbers, hidden_in, hiding, with_codes_numbered
from chaingraph.data.dataset import Data
from chaingraph.data.design import DesignSize
from chaingraph.data.reading import Source, as_data
from chaingraph.data.variable import Level, Variable
from chaingraph.errors import ModelError, checked_seed
from chaingraph.families.averages import Readout, effect_keys
from chaingraph.families.effects import Effect, EffectMeasure, effect_table, effects_of, locations
from chaingraph.notes import Note, Severity, caution, unsafe
from chaingraph.numerics.tables.table import Location
from chaingraph.progress import shown
from chaingraph.results import Noted, Result, plain
from chaingraph.search.adaptive.selection import AdaptiveSelection
from chaingraph.search.rules import RegressionOptions, Rules
from chaingraph.search.selection import at_hand
from chaingraph.structure.regression import Regression

PATHS = ("total", "direct", "indirect")
_BALANCE = 0.7  # of the skewness that two equally clear factors would give, which they seldom are
_FURTHEST = 0.6  # standard errors, by which an interval may be lengthened


class PathEffect(NamedTuple):
    """One effect, with its 95% interval. The `se` of a ratio is that of its logarithm."""

    estimate: float
    se: float
    lower: float
    upper: float
    p_value: float
    contrast: str
    outcome: str


class ExposureContrast(NamedTuple):
    """An effect along some path, for everyone or in one group."""

    path: str
    group: Level | None
    effect: Effect
    means: tuple[float, float]  # of the outcome, on the two sides of the contrast
    e_values: tuple[float, float] = (math.nan, math.nan)


@dataclass(frozen=True, repr=False)
class ExposureEffect(Result, Noted):
    """The effect of an exposure, in all and along its paths.

    If the exposure or the outcome has several contrasts, `total`, `direct` and `indirect` give the
    first, and `to_frame` has them all.

    Attributes:
        n: The people over whom the effect is averaged.
        p_interaction: With `by`, the p-value for the same total effect in every group.
    """

    question: Question
    found: Sequence[ExposureContrast]
    n: int
    p_interaction: float | None
    models: Sequence[Regression]
    exposure_spread: Location | None  # of a number whose effect is straight
    design: DesignSize | None
    variables: Mapping[str, Variable]
    labels: Mapping[str, str]
    remarks: Sequence[Note]
    reading_remarks: Sequence[Note]  # those of them that are about how the data were read
    row_word: str | None = None

    @classmethod
    def of(cls, selection: AdaptiveSelection, asked: Question) -> "ExposureEffect":
        question = asked.among(selection)
        models = OutcomeModels.of(selection, question)
        data, scale = models.population, question.scale
        # A rating has its mean score, even if its regression needed a slope for each level.
        outcome = data.variables[question.outcome]
        outcome = replace(
            outcome, ordinal=outcome.ordinal or outcome.name in selection.rules.disordered
        )
        readout = Readout.of(outcome, by_level=scale == "odds ratio")
        paths = Paths(question, models, readout)
        errors, groups = Errors(data, paths.fits, paths.blocks), _groups(data, question.by)
        found = [each for pair in groups.items() for each in _effects_by_path(paths, errors, *pair)]
        p_interaction = None
        if question.by:
            first, *others = (_totals(paths, rows, scale) for rows in list(groups.values())[1:])
            gaps = [a - b for totals in others for a, b in zip(totals, first, strict=True)]
            p_interaction = errors.p_value(gaps)
        return cls(
            question,
            found,
            data.n,
            p_interaction,
            [fit.model for fit in paths.fits],
            None
            if paths.is_curved
            else locations(data, [question.exposure]).get(question.exposure),
            data.design.size if data.design else None,
            data.variables,
            data.labels,
            list(dict.fromkeys(_remarks(selection, paths, found))),
            selection.data.remarks,
            selection.data.row_word,
        )

    @property
    def total(self) -> PathEffect:
        """The effect along all paths, adjusted for what comes before the exposure or beside it."""
        return _path_effect(self.found[0].effect)

    @property
    def direct(self) -> PathEffect | None:
        """The effect with the mediators as they would be at the reference level, or None."""
        return self._first("direct")

    @property
    def indirect(self) -> PathEffect | None:
        """The rest of the total effect, which passes through the mediators."""
        return self._first("indirect")

    @property
    def adjusted_for(self) -> list[str]:
        return list(self.question.confounders)

    @property
    def mediators(self) -> list[str]:
        return list(self.question.mediators)

    @property
    def e_value(self) -> float:
        """The risk ratio that a hidden confounder needs with both, to explain the total away."""
        return self.found[0].e_values[0]

    def to_frame(self) -> pd.DataFrame:
        """Return every path and contrast, for everyone and in each `group`.

        `reference_mean` and `exposed_mean` are the risks or means that the effect compares.

        Returns:
            A data frame with a row for each effect.

        Examples:
            >>> import chaingraph as cg
            >>> found = cg.effect(cg.example("nhefs"), "quit", "gain", order="age < quit < gain")
            >>> found.to_frame()["effect"].tolist()
            ['total']
        """
        table = effect_table(each.effect for each in self.found).drop(columns="where")
        table.insert(0, "effect", [each.path for each in self.found])
        table.insert(1, "group", pd.Series([each.group for each in self.found], dtype=object))
        table[["reference_mean", "exposed_mean"]] = [each.means for each in self.found]
        table[["e_value", "e_value_of_interval"]] = [each.e_values for each in self.found]
        return table

    def to_dict(self) -> dict[str, Any]:
        if numbers := code_numbers(self.variables):
            return with_codes_numbered(self, numbers).to_dict()
        question = self.question
        whole = (
            plain(exposure=question.exposure, outcome=question.outcome, by=question.by)
            | self._plain("n", "adjusted_for", "mediators", *PATHS, "e_value", "p_interaction")
            | plain(effects=self.to_frame(), models=list(map(str, self.models)), notes=self.notes)
        )
        return cast(dict[str, Any], hidden_in(whole, hiding(self.variables)))

    def _first(self, path: str) -> PathEffect | None:
        return next((_path_effect(each.effect) for each in self.found if each.path == path), None)


@shown("Finding the effect")
def effect(
    data: Source,
    exposure: str,
    outcome: str,
    *,
    scale: str = "difference",
    by: str | None = None,
    seed: int | None = None,
    **options: Unpack[RegressionOptions],
) -> ExposureEffect:
    """Estimate the effect of one exposure on one outcome, in all and through any mediators.

    The order decides what is adjusted for. Variables before the exposure, or in its block, are
    confounders. Those in blocks between the two are mediators.

    Args:
        data: `Data`, a path or a dataframe.
        exposure: Its levels are compared with the first. A number has its effect per unit.
        outcome: A variable of any kind, in a later block.
        scale: "difference", "ratio" or "odds ratio", of the averages over all the people.
        by: A discrete confounder, in each of whose groups the effects are also found.
        seed: Fixes the imputations. By default it is 0.
        order: Blocks of variables, the explanatory first, as in "sex, age < quit < gain".
        **options: `given`, `missing`, `family`, `shape` and `products`, as in `select`.

    Returns:
        An `ExposureEffect`, with the `total`, `direct` and `indirect` effects.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("nhefs")
        >>> found = cg.effect(data, "quit", "gain", order="sex, age, weight < quit < gain")
        >>> round(found.total.estimate)
        3
    """
    data = as_data(data, with_design=True)
    data, rules = at_hand(data, partial(Rules.by_regressions, options=options, what="`effect`"))
    question = Question.of(data, rules, exposure, outcome, by, scale)
    return ExposureEffect.of(AdaptiveSelection.run(data, rules, checked_seed(seed)), question)


def _path_effect(found: Effect) -> PathEffect:
    (estimate, lower, upper), (_, outcome, _, contrast, *_) = found.figures, found.key.texts
    return PathEffect(estimate, found.se, lower, upper, found.p_value, contrast, outcome)


def _groups(data: Data, by: str | None) -> dict[Level | None, Group]:
    levels = enumerate(data.levels[by] if by else ())
    return {None: Group(), **{level: Group(by, code) for code, level in levels}}


def _change(paths: Paths, before: Figures, after: Figures, scale: str) -> Figures:
    """Return a contrast on a scale. For a number it is per unit."""
    return (after.on(scale) - before.on(scale)) * float(paths.intervention.contrasts.max())


def _totals(paths: Paths, rows: Group, scale: str) -> list[Figures]:
    first, *others = paths.means(rows)
    return [_change(paths, first, other, scale) for other in others]


def _effects_by_path(
    paths: Paths, errors: Errors, group: Level | None, rows: Group
) -> Iterator[ExposureContrast]:
    outcome, scale, readout = paths.question.outcome, paths.question.scale, paths.readout
    first, *others = paths.means(rows)
    if scale == "odds ratio" and not readout.are_chances:
        raise ModelError(f"{outcome} is a number, and has no odds.", "Use another `scale`.")
    if scale == "ratio" and min(mean.values.min() for mean in (first, *others)) <= 0:
        raise ModelError(f"A ratio needs means of {outcome} above 0.", "Use scale='difference'.")
    sides = {"total": [(first, other) for other in others]}
    if paths.models.direct:
        between = [first + paths.direct(k, rows) for k in range(1, len(others) + 1)]
        sides["direct"] = [(first, middle) for middle in between]
        sides["indirect"] = list(zip(between, others, strict=True))
    keys = effect_keys(outcome, outcome, [paths.intervention], readout, scale)
    for path, pairs in sides.items():
        wald = errors.wald([_change(paths, *pair, scale) for pair in pairs])
        means = np.hstack([[before.values, after.values] for before, after in pairs]).T.tolist()
        bounds = _e_values(paths, errors, pairs) if path == "total" else repeat((math.nan,) * 2)
        for each, (before, after), e in zip(
            effects_of(keys, wald, 0.95), means, bounds, strict=False
        ):
            each = _as_product(each) if path == "indirect" else each
            if each.key.measure is EffectMeasure.RISK_DIFFERENCE and not paths.intervention.nudged:
                each = each._replace(low=max(each.low, -1), high=min(each.high, 1))
            if not math.isfinite(each.value):  # then neither are the means that it compares
                before = after = math.nan
            yield ExposureContrast(path, group, each, (before, after), e)


def _as_product(found: Effect) -> Effect:
    """Lengthen an interval away from no effect, as the skewness of a product calls for.

    An indirect effect that is underestimated has too small an error as well. With two equally
    clear factors, an interval on the scale of the square root ends t²/4z errors further out.
    """
    if not found.se > 0:
        return found
    errors = (found.high - found.low) / (2 * found.se)
    further = found.se * min(_BALANCE * errors**2 / (4 * abs(found.z) or 1), _FURTHEST)
    if found.value > 0:
        return found._replace(high=found.high + further)
    return found._replace(low=found.low - further)


def _e_values(
    paths: Paths, errors: Errors, pairs: Sequence[tuple[Figures, Figures]]
) -> Iterator[tuple[float, float]]:
    """Yield the E-values of each contrast. A number's are for a step of its standard deviation."""
    exposure, outcome = paths.question.exposure, paths.question.outcome
    rows = paths.models.population
    is_ratio = paths.readout.are_chances or paths.models.total.model.family
    wald = errors.wald(
        [_change(paths, *pair, "ratio" if is_ratio else "difference") for pair in pairs]
    )
    factor = rows.table.location(exposure).spread if paths.intervention.nudged else 1.0
    factor = math.nan if paths.is_curved else factor  # a curve leaves its tangent within that step
    if not is_ratio:
        factor *= as_log_ratio(_spread(rows, outcome))
    return starmap(e_values, (factor * np.array([wald.values, *wald.limits(0.95)])).T.tolist())


def _spread(data: Data, name: str) -> float:
    """Return the standard deviation of a number, or of the scores of a rating."""
    if name not in data.sizes:
        return data.table.location(name).spread
    scores = np.array(replace(data.variables[name], ordinal=True).scores, np.float64)
    return Location.of(scores, data.people(name)).spread


def _remarks(
    selection: AdaptiveSelection, paths: Paths, found: Sequence[ExposureContrast]
) -> Iterator[Note]:
    question, models = paths.question, paths.models
    if any(
        math.isfinite(each.effect.value) and not math.isfinite(each.effect.se) for each in found
    ):
        yield unsafe("effect without error", [question.exposure])
    if paths.is_curved:
        yield caution("curved effect", [question.exposure])
    data, everyone, names = models.population, selection.data.n, question.variables
    yield from overlap_notes(models.nodewise, question.exposure)
    yield from (note for note in selection.set_aside if note.severity is Severity.CAUTION)
    yield from selection.modelled.data.remarks_on(names)
    yield from data.losses
    yield from models.left_out
    yield from extrapolation_notes(data, question)
    lost = everyone - data.n - sum(note.figures["lost"] for note in models.left_out)
    if lost and not data.losses:
        yield caution("outside the population", lost=lost, n=everyone)
    for note in (models.direct or models.total).remarks:
        if note.code in ("dependent columns", "empty columns"):
            yield caution("effect not determined", [question.exposure])
        elif note not in data.losses:
            yield note
