"""Effects as people read them: for a round step, and in tables."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import floor, log10

import pandas as pd

from chaingraph.analysis.crude import Adjustment
from chaingraph.families.effects import COLUMNS, Effect, EffectMeasure, PerStep, Portion
from chaingraph.numerics.tables.table import Location
from chaingraph.report.document import Block, Caption
from chaingraph.report.numbers import interval, number


def per_step(effect: Effect, places: Mapping[str, Location]) -> Effect:
    """Return an effect per unit as that of a round step near the variable's standard deviation."""
    key = effect.key
    if (
        not isinstance(key.contrast, PerStep)
        or not (place := places.get(key.variable))
        or not place.spread
        or any(held.name == key.variable for held in key.where)  # a curve leaves its tangent
    ):
        return effect
    power = 10.0 ** floor(log10(place.spread))
    step = min((1, 2, 5, 10), key=lambda k: abs(log10(k * power / place.spread))) * power
    value, se, low, high = (step * figure for figure in effect[1:5])
    return Effect(key._replace(contrast=PerStep(step)), value, se, low, high, *effect[5:])


def adjustment_per_step(row: Adjustment, places: Mapping[str, Location]) -> Adjustment:
    crude = row.crude and per_step(row.crude, places)
    return row._replace(adjusted=per_step(row.adjusted, places), crude=crude)


def effect_tables(
    effects: Sequence[Effect], crude: Sequence[Effect | None] = ()
) -> Iterator[Block]:
    """Yield, for each response, a caption that says what its rows share and a table of the rest."""
    places: dict[tuple[str, bool, bool], list[int]] = defaultdict(list)
    for place, effect in enumerate(effects):
        is_line = effect.key.measure is EffectMeasure.RESIDUAL_CORRELATION
        places[effect.key.label, effect.key.outcome is Portion.ANY, is_line].append(place)
    alone = [other.figures[0] if other else math.nan for other in crude]
    for (response, _, is_line), rows in places.items():
        shown = [effects[place] for place in rows]
        table = pd.DataFrame([effect.key.texts for effect in shown], columns=COLUMNS)
        heading = table["measure"].iloc[0] if table["measure"].nunique() == 1 else "change in mean"
        table = table.drop(columns=["response", "measure"])
        table[[heading, "95% interval"]] = [interval(*effect.figures) for effect in shown]
        caption = f"Dashed lines of {response}" if is_line else f"Effects on {response}"
        if table["outcome"].nunique() == 1 and (outcome := table.pop("outcome").iloc[0]):
            caption += f": {outcome}"
        if not any(table["where"]):
            del table["where"]
        if is_line and not any(table["contrast"]):
            del table["contrast"]
        if crude:
            table["crude"] = [number(alone[place]) for place in rows]
        yield from (Caption(caption), table)
    if any(
        map(math.isnan, [*alone, *(x for effect in effects for x in (effect.value, effect.low))])
    ):
        yield "A dash is a figure that the data do not determine."


def adjustment_tables(paired: Sequence[Adjustment]) -> Iterator[Block]:
    """Yield the adjusted effects beside the crude ones."""
    return effect_tables([row.adjusted for row in paired], [row.crude for row in paired])
