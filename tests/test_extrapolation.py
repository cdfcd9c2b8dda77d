"""Effects where a variable is never observed at one end of a number."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import chaingraph as cg
from chaingraph.analysis.exposure.figures import Errors

ORDER = "age < treated < pay"
CODES = {"outside the range", "effect extrapolated", "effect without error"}


def people(fading: str | None = "pay", n: int = 1500) -> pd.DataFrame:
    """The effect on pay is 2 + age / 20. One variable fades out from 50, and is gone by 70."""
    rng = np.random.default_rng(0)
    age, treated = rng.integers(20, 96, n) + 0.0, rng.integers(2, size=n)
    skill = rng.normal(size=n)
    pay = 20 - ((age - 50) / 15) ** 2 + treated * (2 + age / 20) + skill + rng.normal(size=n)
    frame = pd.DataFrame({"age": age, "treated": treated, "skill": skill, "pay": pay})
    if fading:
        frame.loc[rng.random(n) < 0.3 + (age - 50).clip(0) * 0.035, fading] = np.nan
    return frame


def codes(found) -> set[str]:
    return {note.code for note in found.remarks} & {*CODES, "outside the population"}


@pytest.mark.parametrize("sign", [1, -1])
def test_the_effect_is_for_the_ages_at_which_the_outcome_is_seen(sign):
    frame = people()
    within = frame[frame.age <= frame.dropna().age.max()]
    found = cg.effect(frame.assign(age=sign * frame.age), "treated", "pay", order=ORDER)
    assert found.n == len(within)
    assert codes(found) == {"outside the range"}
    assert found.total.lower < 2 + within.age.mean() / 20 < found.total.upper
    assert found.total.se < 0.2


def test_people_whose_imputed_age_is_outside_are_left_out_whole():
    frame = people()
    outside = (frame.age > frame.dropna().age.max())[frame.index % 10 > 0].sum()
    frame.loc[::10, "age"] = np.nan
    found = cg.effect(frame, "treated", "pay", order=ORDER)
    assert len(frame) - outside - 150 <= found.n < len(frame) - outside
    assert found.total.estimate == pytest.approx(4.2, abs=0.3)


def test_a_few_extreme_people_who_lack_the_outcome_stay():
    frame = people(None)
    frame.loc[::3, "pay"] = np.nan
    frame.loc[[0, 3, 6, 9, 12, 15], "age"] = 105
    found = cg.effect(frame, "treated", "pay", order=ORDER)
    assert found.n == len(frame)
    assert not codes(found)


def test_a_mediator_that_is_imputed_far_from_its_values_is_warned_of():
    found = cg.effect(people("skill"), "treated", "pay", order="age < treated < skill < pay")
    assert found.n == 1500
    assert codes(found) == {"effect extrapolated"}


def test_an_estimate_without_an_error_is_warned_of(monkeypatch):
    wald = Errors.wald

    def without_errors(self, listed):
        found = wald(self, listed)
        return replace(found, se=found.se * np.nan)

    monkeypatch.setattr(Errors, "wald", without_errors)
    found = cg.effect(people(None, 200), "treated", "pay", order=ORDER)
    assert codes(found) == {"effect without error"}


def test_a_finding_is_judged_among_those_who_have_the_response():
    rng = np.random.default_rng(0)
    age, skill = rng.integers(20, 96, 4000) + 0.0, rng.normal(size=4000)
    mean = np.exp(2 + skill * (0.3 + 0.2 * np.sin(age / 5)) + 0.5 * np.sin(age / 4))
    pay = np.where(rng.random(4000) < (age - 30) / 25, np.nan, mean * rng.gamma(8, 1 / 8, 4000))
    frame = pd.DataFrame({"age": age, "skill": skill, "pay": pay})
    found = cg.analyse(frame, order="age, skill < pay").typical(frozenset(["skill", "pay"]))
    contrast, slopes = found.effect.key.contrast, 0.3 + 0.2 * np.sin(age / 5)
    change = np.exp(slopes * contrast.level) - np.exp(slopes * contrast.reference)
    truth = (np.exp(2 + 0.5 * np.sin(age / 4)) * change)[~np.isnan(pay)].mean()
    assert found.effect.value == pytest.approx(truth, abs=3 * found.effect.se)
