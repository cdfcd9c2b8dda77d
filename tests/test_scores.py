"""The scores of every family are the gradient of its log density, which a sandwich trusts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import slow
from hypothesis import given, settings

import chaingraph as cg
from chaingraph.families.completing import layout_of, scopes_of
from chaingraph.families.dashed.copula import normal_factors
from chaingraph.families.dashed.normal import NormalPart
from chaingraph.families.interaction import loglinear
from chaingraph.families.interaction.linked import LinkedPieces
from chaingraph.families.interaction.mixed import Density
from chaingraph.families.latent.estimation import Parameters
from chaingraph.families.latent.part import LatentPart
from chaingraph.families.regression.part import RegressionPart
from chaingraph.numerics.distributions.factors import Modelled
from chaingraph.numerics.distributions.mixture import Normal
from chaingraph.numerics.distributions.propagation import log_density
from chaingraph.numerics.tables.table import Table
from chaingraph.numerics.underlying.probits import correlation_matrix
from chaingraph.structure.terms import variance_groups

RING = "[a b][b c][c d][d a]"
# The model, its options, and the kind of part that it must reach.
CASES = {
    "linear": ("y ~ x*a", {}, RegressionPart),
    "transformed": ("log(w) ~ x + k", {}, RegressionPart),
    "logit": ("a ~ x + k", {}, RegressionPart),
    "probit": ("a ~ x + k", {"link": "probit"}, RegressionPart),
    "identity": ("a ~ b + c", {"link": "identity"}, RegressionPart),
    "nominal": ("k ~ x + a", {}, RegressionPart),
    "ordinal": ("r ~ x + a", {}, RegressionPart),
    "offset": ("a ~ x + offset(z/4)", {}, RegressionPart),
    "spline": ("y ~ spline(x, 3) + score(r) + offset(z)", {}, RegressionPart),
    "poisson": ("visits ~ x + a + offset(log(w))", {"family": "poisson"}, RegressionPart),
    "negbin": ("visits ~ x + a", {"family": "negbin"}, RegressionPart),
    "gamma": ("w ~ x + k", {"family": "gamma"}, RegressionPart),
    "two-part": ("spent ~ x + b", {"family": "two-part"}, RegressionPart),
    "saturated": ("[a k]", {}, loglinear.Saturated),
    "log-linear": (RING, {}, loglinear.Explicit),
    "conditional log-linear": ("[a b][a x][b k]", {"given": "x, k"}, loglinear.Explicit),
    "association": ("[k score(r)][score(k) r]", {}, loglinear.Explicit),
    "conditional association": ("[r][score(k) score(r)]", {"given": "k"}, loglinear.Explicit),
    "scaled": (RING, {}, loglinear.Scaled),
    "conditional and scaled": (RING, {"given": "a, c"}, loglinear.Scaled),
    "gaussian": ("[x y][y z][z w][w x]", {}, LinkedPieces),
    "mixed": ("[a x y][k y]", {"variance": "heterogeneous"}, LinkedPieces),
    "conditional mixed": ("[a y][a x][x y]", {"given": "x"}, LinkedPieces),
    "latent normal": (cg.LatentNormal("a, r, y, z"), {"given": "x"}, LatentPart),
    "dashed lines": (["y ~ x + k", "z ~ a", "y ~~ z", "z ~~ w"], {}, NormalPart),
    "regressions by EM": (["x ~ 1", "u ~ x", "a ~ u"], {"missing": "em"}, RegressionPart),
    "blocks by EM": (["[a m][m u][u x]"], {"missing": "em"}, LinkedPieces),
}


def people(rng, n=120):
    x, (b, c, d) = rng.normal(3, 2, n), rng.integers(0, 2, (3, n))
    frame = pd.DataFrame({"x": x, "b": b, "c": c, "d": d, "k": rng.integers(0, 3, n)})
    frame = frame.assign(
        a=rng.logistic(0.3 * x - 1) > 0,
        y=rng.normal(x + b),
        z=rng.normal(-0.3 * x),
        w=rng.lognormal(0.1 * x),
        r=pd.Categorical(np.digitize(rng.logistic(0.4 * x), [0.5, 2]), ordered=True),
        u=np.where(rng.random(n) < 0.25, np.nan, rng.normal(0.5 * x)),
        m=np.where(rng.random(n) < 0.25, None, rng.choice(["p", "q"], n)),
    )
    frame["visits"] = rng.negative_binomial(2, 0.3, n)
    return cg.read(frame.assign(spent=frame["w"] * frame["c"]))


def factors_at(fit, part, values):
    """The distribution that these values of a part's parameters stand for."""
    if isinstance(part, RegressionPart):
        width = len(part.equation.estimate.values)
        estimate = replace(part.equation.estimate, values=values[:width])
        response = part.equation.response
        if response.is_normal:
            stretch = np.exp(values[-1] - part.estimate.values[-1])
            response = replace(response, dispersion=response.dispersion * stretch)
        continuous = frozenset(n for n, v in fit.variables.items() if not v.is_discrete)
        equation = replace(part.equation, estimate=estimate, response=response)
        return [equation.factor(fit.model, continuous)]
    if isinstance(part, NormalPart):
        own = {}
        for name, regression in part.regressions.items():
            estimate = replace(regression.equation.estimate, values=values[part.places[name]])
            equation = replace(regression.equation, estimate=estimate)
            own[name] = equation.factor(fit.model.regression_of(name), frozenset())
        covariance = part.entries.matrix(values[-len(part.entries.first) :])
        return normal_factors(fit.model, own, covariance)
    if isinstance(part, LatentPart):
        old = part.result.parameters
        entries, *blocks = np.split(values, part.starts[1:-1])
        cuts = [block[: len(own)] for block, own in zip(blocks, old.thresholds, strict=False)]
        discrete = [
            np.append(0, block[len(own) :]) for block, own in zip(blocks, cuts, strict=False)
        ]
        means = np.column_stack([*discrete, *(block[:-1] for block in blocks[len(cuts) :])])
        spreads = np.append(np.ones(len(cuts)), [block[-1] for block in blocks[len(cuts) :]])
        parameters = Parameters(correlation_matrix(entries, len(blocks)), cuts, means, spreads)
        return replace(part.underlying, parameters=parameters).factors
    piece, estimate = part.piece, replace(part.estimate, values=values)
    cells = Table.full(sorted(piece.variables - piece.given - piece.continuous), part.sizes)
    if isinstance(part, loglinear.Saturated):
        shares = np.exp(values) / np.exp(values).sum()
        return [Modelled(part.table, piece.given, lambda rows: np.tile(shares, (len(rows), 1)))]
    if not piece.normals:
        coding = part._parameters[1] if isinstance(part, loglinear.Scaled) else part.coding
        rule = loglinear.LogOdds(estimate, coding, cells, fit.estimates.zeros)
        return [Modelled(cells, piece.given, rule)]
    split, zeros = variance_groups(piece.terms, piece.normals), fit.estimates.zeros
    density = Density(piece.normals, split, part.coding, estimate, cells, (), zeros)
    normal = Normal(piece.variables.difference(piece.normals), piece.normals, density)
    return [Modelled(cells, piece.given, density.probabilities), normal][not cells.columns :]


def gradient(function, point, step=1e-5):
    steps = step * np.eye(len(point))
    return np.column_stack([(function(point + s) - function(point - s)) / 2 / step for s in steps])


def parts_of(fit):
    return fit.estimates.density.parts if isinstance(fit, cg.InteractionFit) else [fit.part]


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=3)
@given(rng=slow.seeds)
def test_scores_are_the_gradient_of_the_log_density(name, rng):
    (model, options, kind), data = CASES[name], people(rng)
    with pytest.MonkeyPatch.context() as patch:
        if kind is loglinear.Scaled:
            patch.setattr(loglinear, "_tree_to_fit_on", lambda piece, _: loglinear.Tree.of(piece))
        fit = cg.fit(model, data, **options)
    rows = data.table.select(fit.variables).take(slice(25))
    pairs = [(step, part) for step in getattr(fit, "steps", [fit]) for part in parts_of(step)]
    assert any(isinstance(part, kind) for _, part in pairs)
    if not fit.em:
        for step, part in pairs:
            slope = gradient(
                lambda values, at=(step, part): log_density(factors_at(*at, values), rows),
                part.estimate.values,
            )
            np.testing.assert_allclose(part.scores(rows), slope, rtol=1e-4, atol=1e-6)
        return
    whole = fit.errors.observations.whole
    blocks, information = whole.information.blocks, whole.information

    def observed_log_density(errors):
        factors = [f for step in fit.steps if not step.em for f in step.factors]
        for block in blocks:
            values = block.estimate.values + information.root_of([block]) @ errors
            factors += factors_at(fit.steps[block.step], block.part, values)
        nested = [[factor] for factor in factors]
        layout = layout_of(rows, data.sizes, scopes_of(factors, len(rows)), nested)
        return layout.expected(nested, whole.refinements).posterior.loglik

    slope = gradient(observed_log_density, whole.estimate.values, 1e-4)
    np.testing.assert_allclose(whole.scores(rows), slope, rtol=1e-3, atol=1e-5)


@settings(max_examples=3)
@given(slow.seeds)
def test_pairwise_influences_are_the_derivatives_of_the_estimates_by_each_persons_weight(rng):
    data = people(rng).complete(["a", "r", "y", "z", "x"])
    model = cg.LatentNormal("a, r, y, z", method="pairwise")

    def estimates(extra):
        weights = 1 + np.pad(extra, (0, len(data.table) - len(extra)))
        fit = cg.fit(model, replace(data, table=data.table.with_frequencies(weights)), given="x")
        return np.r_[fit.correlation.to_numpy().ravel(), fit.params]

    fit = cg.fit(model, data, given="x")
    influence = fit.part.scores(data.table.take(slice(3)))
    slopes = gradient(estimates, np.zeros(3), 1e-2)
    correlations = [correlation_matrix(row[:6], 4) - np.eye(4) for row in influence]
    np.testing.assert_allclose(np.reshape(correlations, (3, -1)).T, slopes[:16], atol=2e-5)
    coefficients = np.vstack([block.estimands.gradients[0].dense for block in fit.coefficients])
    np.testing.assert_allclose(coefficients @ influence.T, slopes[16:], atol=2e-5)
