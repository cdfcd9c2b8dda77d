"""Simulated data sets that are fitted together have the figures of those fitted one by one."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import chaingraph as cg
from chaingraph.families.workspace import Workspace
from chaingraph.fitting.scoring import components_of
from chaingraph.inference.batches import Batch, copies
from chaingraph.inference.binary_bootstrap import BinaryRegressions
from chaingraph.inference.regression_variances import GroupedRegression
from chaingraph.numerics.exact.shuffling import shuffled


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.normal(1e4, [1, 10, 0.01], (60, 3)), columns=list("xyz"))
    return numbers.assign(g=np.arange(60) % 3, h=np.arange(60) // 30)


def with_new_responses(data, count):
    rows, rng = copies(data.table, count), np.random.default_rng(1)
    return rows.with_columns({name: rng.permutation(rows.columns[name]) for name in "yz"})


@pytest.mark.parametrize("variance", ["homogeneous", "heterogeneous"])
@pytest.mark.parametrize("text", ["[g y z][h][x]", "[g x y z][h]", "[g h y][y z][x]"])
def test_normal_pieces_have_the_log_likelihoods_of_their_fits(frame, text, variance):
    data = cg.read(frame, discrete="g, h")
    model = cg.fit(text, data, given="g, h, x", variance=variance).model
    batch = Batch(with_new_responses(data, 3), 3)
    apart = [cg.fit(model, data.with_rows(batch.table(index))).loglik for index in range(3)]
    assert_allclose(batch.logliks(components_of(model, data), data), apart, rtol=1e-8)


def test_a_singular_data_set_is_left_to_the_ordinary_fit(frame):
    data = cg.read(frame[list("gyz")], discrete="g")
    model = cg.fit("[g y z]", data, given="g", variance="heterogeneous").model
    rows = with_new_responses(data, 2)
    rows.columns["y"][:60:3] = 1e4
    logliks = Batch(rows, 2).logliks(components_of(model, data), data)
    assert np.isnan(logliks).tolist() == [True, False]


def test_each_shuffled_table_keeps_the_margins(frame):
    data = cg.read(frame[list("gh")], discrete="g, h")
    start, *margins = (copies(data.table.margin(names), 20) for names in ("", "g", "h"))
    batch = Batch(shuffled(start, margins, np.random.default_rng(0), 20), 20)
    tables = np.array([batch.table(index).dense("gh", data.sizes) for index in range(20)])
    assert (tables.sum(axis=1) == 30).all()
    assert (tables.sum(axis=2) == 20).all()
    assert len(np.unique(tables, axis=0)) > 10


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_binary_samples_reach_their_suprema_even_if_separated(link):
    rng = np.random.default_rng(0)
    predictors = pd.DataFrame({"x": np.sort(rng.normal(size=12)), "g": np.arange(12) % 2})
    events = np.vstack([rng.random((12, 12)) < 0.4, np.arange(12) > 5, np.arange(12) % 4 == 0])
    events = events[events.any(axis=1)]
    data = cg.read(predictors.assign(y=events[0]), continuous="x")
    model = cg.fit("y ~ x + g", data, link=link).model
    logliks, _ = BinaryRegressions.of(model, Workspace(data), data.table).fit(events * 1.0)
    apart = [cg.fit(model, cg.read(predictors.assign(y=y), continuous="x")).loglik for y in events]
    assert_allclose(logliks, apart, atol=1e-8)


def test_ratios_of_variances_are_those_of_a_general_optimiser():
    rng, group = np.random.default_rng(0), np.repeat([0, 1, 2], [20, 10, 6])
    columns = np.column_stack([np.ones(36), group == 1, rng.normal(size=36)])
    model_matrix = 6 * np.linalg.qr(columns).Q
    responses = rng.normal(size=(36, 3)) * (1 + group[:, None])

    def least(response, cell):
        def loss(values):
            law = stats.norm.logpdf(response, model_matrix @ values[:3], np.exp(values[3:])[cell])
            return -2 * law.sum()

        return optimize.minimize(loss, np.zeros(6)).fun

    slow = [least(response, 0 * group) - least(response, group) for response in responses.T]
    ratios = GroupedRegression.of(model_matrix, np.ones(36), group).ratios_of(responses)
    assert_allclose(ratios, slow, atol=1e-6)


def test_draws_from_rotated_rows_are_like_those_from_normal_people():
    rng, group = np.random.default_rng(0), np.repeat([0, 1], [20, 4])
    model_matrix = np.column_stack([np.ones(24), group, rng.normal(size=24)])
    regression = GroupedRegression.of(model_matrix, np.ones(24), group)
    rotated = [value for value, _ in islice(regression.normal_draws(rng), 3000)]
    people = regression.ratios_of(rng.normal(size=(24, 3000)))
    assert stats.ks_2samp(rotated, people).pvalue > 0.01


def test_a_tiny_group_among_thousands_has_its_variance_tested_under_normality():
    rng, g = np.random.default_rng(0), np.repeat([0, 1], [6000, 5])
    y = rng.normal(size=6005)
    test = cg.equal_variances("y ~ g", pd.DataFrame({"g": g, "y": y}), vcov="model")
    sizes = np.array([6000, 5])
    variances = rng.chisquare(sizes - 1, (20_000, 2)) / sizes
    exact = 6005 * np.log(variances @ sizes / 6005) - np.log(variances) @ sizes
    assert test.method == "bootstrap"
    assert test.p_value == pytest.approx((exact >= test.statistic).mean(), rel=0.3)
