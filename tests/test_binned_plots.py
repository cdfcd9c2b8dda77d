"""No plot has a mark for a person or a small cell, and every plot can show labels."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from scipy.stats import norm

import chaingraph as cg
from chaingraph.report.figures import captions, rendered
from chaingraph.report.plots.bins import bins


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def line(n):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    return pd.DataFrame({"x": x, "y": rng.normal(x), "w": rng.uniform(0.1, 3, n)})


@pytest.mark.parametrize("seed", range(20))
def test_bins_are_ordered_keep_ties_together_and_have_ten_people(seed):
    rng = np.random.default_rng(seed)
    values = np.sort(rng.exponential(size=rng.integers(10, 300)).round(rng.integers(3)))
    people = rng.geometric(rng.choice([0.2, 1]), len(values)).astype(float)
    group = bins(values, people, 12)
    assert np.bincount(group, people).min() >= 10
    assert set(np.diff(group)) <= {0, 1}
    assert not np.diff(group)[np.diff(values) == 0].any()


def test_the_bands_of_normal_residuals_are_near_the_normal_quantiles():
    frame = line(20_000)
    fit = cg.fit("y ~ x", frame)
    ax = cg.plots.residuals(fit, frame)
    for band, share in zip(ax.collections, (0.9, 0.75), strict=True):
        ends = np.array(band.get_segments())[:, :, 1]
        assert len(ends) == 20
        # The mean of a normal variable between two of its quantiles.
        mean = -np.diff(norm.pdf(norm.ppf([share - 0.1, share + 0.1])))[0] / 0.2
        np.testing.assert_allclose(ends.mean(axis=0), [-mean, mean], atol=0.03)
    assert b"<image" not in rendered(lambda ax: cg.plots.residuals(fit, frame, ax=ax), "svg")


@pytest.mark.parametrize("weights", [None, "w"])
def test_few_people_make_few_groups_and_no_mark_is_anyones_residual(weights):
    data = cg.read(line(25), weights=weights)
    fit = cg.fit("y ~ x", data)
    ax, own = cg.plots.residuals(fit, data), fit.residuals(data)
    [band] = ax.collections
    marks = np.array(band.get_segments())[:, :, 1]
    assert len(marks) == 2
    assert np.abs(marks.reshape(-1, 1) - own["pearson"].to_numpy()).min() > 1e-6
    assert own["count"].sum() == pytest.approx(25)


def test_fewer_than_ten_people_are_not_plotted():
    with pytest.raises(cg.DataError, match="10 people or more"):
        cg.plots.residuals(cg.fit("y ~ x", line(9)), line(9))


def table(small):
    cells = {"a": list("pppqqq"), "b": list("uvwuvw"), "n": [small, 20 - small, 80, 70, 30, 50]}
    return cg.read(pd.DataFrame(cells), count="n")


def test_a_mosaic_is_the_same_however_a_small_cell_and_its_neighbour_share_their_people():
    def areas(data):
        patches = cg.plots.mosaic(cg.fit("[a b]", data), data).patches
        return [(p.get_width() * p.get_height(), bool(p.get_hatch())) for p in patches]

    assert areas(table(1)) == areas(table(4))
    assert [hatched for _, hatched in areas(table(1))] == [True, True] + [False] * 4
    assert not any(hatched for _, hatched in areas(table(10)))


def test_a_small_cell_is_pooled_with_the_cell_of_the_next_fitted_count():
    fit = cg.fit("[a][b]", data := table(2))
    alone, pooled = cg.plots.residuals(fit, data).lines[1:3]
    assert len(alone.get_xdata()) == 4
    ordered = fit.residuals(data).sort_values("expected")
    place = list(ordered.index).index(("p", "u"))
    cells = ordered.iloc[place : place + 2].sum()
    expected = (cells["observed"] - cells["expected"]) / np.sqrt(cells["expected"])
    assert pooled.get_ydata() == pytest.approx([expected])


def test_labels_that_are_cut_or_shared_follow_their_names():
    short = captions({"a": "Age", "b": "Same", "c": "Same", "d": "word " * 40 + "end"}, 30)
    assert [short[name] for name in "abc"] == ["Age", "b: Same", "c: Same"]
    assert (short["d"][:7], short["d"][-3:], len(short["d"]) <= 31) == ("d: word", "end", True)


def test_every_plot_shows_the_labels_of_the_data_or_those_given():
    data = cg.example("nhefs", labels={"age": "Years lived", "sex": "Recorded sex"})
    analysis = cg.analyse(data, order="sex, age < weight", resamples=2)
    plots, cells, normal = cg.plots, cg.fit("[sex][quit]", data), cg.fit("[age gain]", data)
    for draw, label in [
        (analysis.plot, b"Years lived"),
        (lambda **given: plots.effects(analysis, "weight", **given), b"Recorded sex"),
        (lambda **given: plots.stability(analysis, **given), b"Recorded sex"),
        (lambda **given: plots.averages(analysis, "sex", **given), b"Recorded sex"),
        (lambda **given: plots.curves("died ~ age", data, **given), b"Years lived"),
        (lambda **given: plots.mosaic(cells, data, **given), b"Recorded sex"),
        (lambda **given: plots.residuals(normal, data, "age", **given), b"Years lived"),
    ]:
        assert label in rendered(lambda ax, draw=draw: draw(ax=ax), "svg")
        assert label not in rendered(lambda ax, draw=draw: draw(ax=ax, labels={}), "svg")
    ticks = plots.correlations(normal, labels=data.labels).get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["Years lived"]
