"""Effects as people read them, in a table for each response."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import pandas as pd

from chaingraph.analysis.crude import Adjustment
from chaingraph.families.effects import COLUMNS, Effect, EffectMeasure, Portion
from chaingraph.report.document import Block, Caption
from chaingraph.report.numbers import interval, number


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
