"""Effects that come from other regressions than the fit's own, as records."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import starmap

import numpy as np

from chaingraph import schema
from chaingraph.families.effects import (
    EffectKey,
    EffectMeasure,
    EffectWalds,
    Higher,
    Outcome,
    PerStep,
    Portion,
    Setting,
    Versus,
)
from chaingraph.families.intervals import Wald
from chaingraph.families.records.arrays import record_array, restore_array


@dataclass(frozen=True)
class Recorded:
    """Effects that are known already, in the form in which a fit asks for them."""

    effects: EffectWalds

    def __call__(self) -> EffectWalds:
        return self.effects


def record_effects(effects: EffectWalds) -> list[schema.EffectsRecord]:
    return [
        {
            "keys": list(map(_record_key, keys)),
            "figures": _record_wald(wald),
            "pseudo_figures": _record_wald(wald.pseudo) if wald.pseudo else None,
        }
        for keys, wald in effects
    ]


def restore_effects(records: Iterable[schema.EffectsRecord]) -> Recorded:
    def wald(record: schema.EffectsRecord) -> Wald:
        pseudo = record["pseudo_figures"]
        return replace(_restore_wald(record["figures"]), pseudo=pseudo and _restore_wald(pseudo))

    return Recorded([(list(map(_restore_key, record["keys"])), wald(record)) for record in records])


def _record_wald(wald: Wald) -> schema.ArrayRecord:
    rows = wald.values, wald.se, wald.df, wald.stretch, wald.model_se
    return record_array(np.array([np.broadcast_to(row, len(wald.values)) for row in rows]))


def _restore_wald(record: schema.ArrayRecord) -> Wald:
    values, se, df, stretch, model_se = restore_array(record)
    return Wald(values, se, df, stretch, model_se=model_se)


def _record_key(key: EffectKey) -> schema.EffectKeyRecord:
    outcome, contrast = key.outcome, key.contrast
    text = None if outcome is None else str(outcome)
    return {
        "response": key.response,
        "outcome": list(outcome) if isinstance(outcome, Versus) else text,
        "variable": key.variable,
        "contrast": list(contrast) if isinstance(contrast, Versus) else None,
        "at": [(name, value, continuous) for name, value, continuous in key.where],
        "measure": key.measure.value,
    }


def _restore_key(record: schema.EffectKeyRecord) -> EffectKey:
    outcome, contrast = record["outcome"], record["contrast"]
    named: dict[str | None, Outcome] = {str(each): each for each in (Higher(), *Portion)}
    return EffectKey(
        record["response"],
        record["response"],
        Versus(*outcome) if isinstance(outcome, list) else named.get(outcome),
        record["variable"],
        Versus(*contrast) if contrast else PerStep(),
        tuple(starmap(Setting, record["at"])),
        EffectMeasure(record["measure"]),
    )
