"""Rows that stay in DuckDB or Spark give the answers of rows in memory."""

import json
import os
import shlex
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import chaingraph as cg
from chaingraph.cli import main
from chaingraph.data import sources
from chaingraph.data.stored import coding, designs, stores
from chaingraph.families import linearisation
from chaingraph.families.linearisation import linearised
from chaingraph.numerics.tables import streamed
from chaingraph.search import selection
from chaingraph.search.adaptive import sample

ODD = 'a"; DROP TABLE people; --`.b'
OPTIONS = {"ordinal": {"pain": ["none", "mild", "severe"]}, "na": {"dose": [-99]}}


def cohort(n=3000):
    rng = np.random.default_rng(1)
    sex, site = rng.integers(0, 2, n), rng.integers(0, 3, n)
    age = rng.normal(50 + 3 * sex, 10)
    smokes = rng.random(n) < expit((age - 50) / 10 + 0.8 * (site == 1))
    dose = np.exp(rng.normal(0.5 * smokes + age / 100, 0.4))
    pain = np.digitize(rng.logistic(dose - 2 + sex), [0, 1.5])
    return pd.DataFrame(
        {
            "id": np.arange(n),
            "sex": np.array(["f", "m"])[sex],
            "site": site + 1,
            "age": age,
            "smokes": smokes,
            "dose": np.where(rng.random(n) < 0.05, -99, dose),
            "pain": np.where(
                rng.random(n) < 0.05, None, np.array(["none", "mild", "severe"])[pain]
            ),
            "far": 1e9 + rng.normal(age / 10),
            "sure": (site == 2) | (rng.random(n) < 0.5),
            ODD: rng.random(n) < 0.3 + 0.3 * sex,
            "Sex": rng.integers(0, 2, n),
        }
    ).sort_values(["site", "smokes"], ignore_index=True)  # so that no batch is like the whole


def survey(n=900):
    """Some weights are 0, one stratum has one row, and labels of towns repeat across strata."""
    frame, rng = cohort(n).drop(columns=["id", ODD, "Sex"]), np.random.default_rng(2)
    region = np.where(
        np.arange(n) == 5, "isle", np.array(["n", "e", "s", "w"])[np.arange(n) // 230]
    )
    weights = rng.gamma(3, 100 + 100 * frame["smokes"]) * (rng.random(n) > 0.03)
    return frame.assign(w=weights, region=region, town=rng.integers(0, 9, n))


DESIGNS = {
    "clusters": {"weights": "w", "strata": "region", "cluster": "town"},
    "single rows": {"weights": "w", "strata": "region"},
}


@pytest.fixture(scope="module")
def in_memory():
    return cg.read(cohort(), **OPTIONS)


@pytest.fixture(scope="module", params=["duckdb", "duckdb with a sample"])
def on_disk(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("stored") / "it's [a] file*.parquet".replace(
        "*", "*" * (os.name != "nt")
    )
    cohort().to_parquet(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stores, "_ROWS_AT_ONCE", 700)
        if "sample" in request.param:
            patch.setattr(streamed, "_THINNED_ROWS", 350)
        yield cg.read(path, lazy=True, **OPTIONS)


@pytest.fixture(scope="module")
def to_spark():
    sql = pytest.importorskip("pyspark.sql")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        builder = sql.SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
        for setting in ("spark.driver.host", "spark.driver.bindAddress"):
            builder = builder.config(setting, "127.0.0.1")
        spark = builder.getOrCreate()

        def converted(frame):
            numbered = frame.set_axis([f"v{j}" for j in range(frame.shape[1])], axis="columns")
            rows = numbered.astype(object).where(numbered.notna(), None).to_numpy().tolist()
            return spark.createDataFrame(rows).cache().toDF(*frame.columns)

        yield converted
        spark.stop()


@pytest.fixture(scope="module", params=DESIGNS)
def surveys(request, tmp_path_factory):
    """The same survey on disk and in memory."""
    survey().to_parquet(path := tmp_path_factory.mktemp("stored") / "survey.parquet")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stores, "_ROWS_AT_ONCE", 400)
        patch.setattr(streamed, "_THINNED_ROWS", 110)
        options = OPTIONS | DESIGNS[request.param]
        yield cg.read(path, lazy=True, **options), cg.read(survey(), **options)


def assert_same_fit(found, wanted):
    assert (found.model, found.n, found.n_params, found.df) == (
        wanted.model,
        wanted.n,
        wanted.n_params,
        wanted.df,
    )
    assert (found.converged, found.notes) == (wanted.converged, wanted.notes)
    assert found.loglik == pytest.approx(wanted.loglik, abs=1e-4)
    assert found.deviance == pytest.approx(wanted.deviance, abs=1e-4)
    pd.testing.assert_frame_equal(found.effects(), wanted.effects(), rtol=1e-5, atol=1e-7)


def assert_same_test(found, wanted):
    assert (found.n, found.df, found.method) == (wanted.n, wanted.df, wanted.method)
    assert_allclose(
        [found.statistic, found.p_value], [wanted.statistic, wanted.p_value], 1e-5, 1e-6
    )


FITS = [
    ("[sex site][site smokes][smokes pain][pain sex]", {}),
    (f"[sex `{ODD.replace('`', '``')}`][Sex]", {}),
    ("[sex age][age far][sex dose]", {"variance": "heterogeneous"}),
    ("[sex age][age dose][dose smokes][smokes sex]", {}),
    ("[smokes age][smokes sex][sex dose]", {"given": "age, dose"}),
    ("[smokes age][smokes dose][age dose]", {"given": "age"}),
    ("smokes ~ age + site", {"link": "probit"}),
    ("pain ~ dose * sex", {}),
    ("site ~ age + smokes", {}),
    ("sure ~ site + age", {}),
    ("far ~ age + sex", {}),
    ("log(dose) ~ smokes * age + I(age**2)", {}),
    (["[sex age][site]", "smokes ~ age + site", "dose ~ smokes", "pain ~ dose"], {}),
]
COMPARISONS = [
    ("[sex][pain][site]", "[sex pain][site]", {}),
    ("smokes ~ age", "smokes ~ age + sex", {}),
    ("dose ~ age", "dose ~ age + site", {}),
    ("[sex age][far age]", "[sex age far]", {}),
    ("[smokes age][sex]", "[smokes age][smokes sex]", {"given": "age"}),
    ("[smokes age][dose age]", "[smokes age dose]", {"given": "age"}),
]
TESTS = [
    ("sex", "smokes", ["site"], None),
    ("smokes", "sex", ["age"], None),
    ("pain", "far", ["dose"], "score"),
    ("dose", "sex", ["age", "smokes"], None),
]
ORDERS = ["sex, site < smokes", "sex, age, site < smokes < dose < pain", "age < smokes, dose, sure"]


def test_the_data_are_read_alike(on_disk, in_memory):
    assert str(on_disk) == str(in_memory)
    for name in in_memory.continuous:
        assert on_disk.table.location(name).quartiles == in_memory.table.location(name).quartiles


@pytest.mark.parametrize(("model", "options"), FITS)
def test_fits(model, options, on_disk, in_memory):
    assert_same_fit(cg.fit(model, on_disk, **options), cg.fit(model, in_memory, **options))


@pytest.mark.parametrize(("smaller", "larger", "options"), COMPARISONS)
def test_comparisons(smaller, larger, options, on_disk, in_memory):
    assert_same_test(*(cg.compare(smaller, larger, own, **options) for own in (on_disk, in_memory)))


@pytest.mark.parametrize(("x", "y", "given", "method"), TESTS)
def test_tests(x, y, given, method, on_disk, in_memory):
    assert_same_test(*(cg.test(own, x, y, given, method=method) for own in (on_disk, in_memory)))


@pytest.mark.parametrize("order", ORDERS)
def test_searches(order, on_disk, in_memory):
    found, wanted = (cg.select(rows, order=order, criterion="bic") for rows in (on_disk, in_memory))
    assert_same_fit(found, wanted)


def test_spark_gives_the_same_answers(to_spark, in_memory):
    in_spark = cg.read(to_spark(cohort()), **OPTIONS)
    both = in_spark, in_memory
    assert str(in_spark) == str(in_memory)
    for model, options in FITS[1], FITS[5], FITS[9], FITS[-1]:
        assert_same_fit(*(cg.fit(model, own, **options) for own in both))
    assert_same_test(*(cg.compare(*COMPARISONS[1][:2], own) for own in both))
    assert_same_test(*(cg.test(own, *TESTS[3][:3]) for own in both))
    assert_same_fit(*(cg.select(own, order="sex, age < smokes", criterion="bic") for own in both))
    with pytest.raises(cg.DataError, match="no finite value"):
        cg.fit("far ~ log(age - 50)", in_spark)


def test_a_survey_is_read_alike(surveys):
    on_disk, in_memory = surveys
    assert not on_disk.table.in_memory
    assert str(on_disk) == str(in_memory)
    assert on_disk.design.size[1:] == pytest.approx(in_memory.design.size[1:])


@pytest.mark.parametrize(("model", "options"), [FITS[0], *FITS[2:]])
def test_fits_under_a_design(model, options, surveys):
    found, wanted = (cg.fit(model, own, **options) for own in surveys)
    assert_same_fit(found, wanted)
    assert_allclose(found.cov_params(), wanted.cov_params(), rtol=1e-4, atol=1e-7)


CHAINS = (
    ["smokes ~ age", "dose ~ age", "pain ~ age"],
    ["smokes ~ age + sex", "dose ~ age + sex", "pain ~ age + sex"],
    {},
)


@pytest.mark.parametrize(("smaller", "larger", "options"), [*COMPARISONS, CHAINS])
def test_comparisons_under_a_design(smaller, larger, options, surveys):
    assert_same_test(*(cg.compare(smaller, larger, own, **options) for own in surveys))


@pytest.mark.parametrize("arguments", [*(test[:3] for test in TESTS), ("pain", "site", ["sex"])])
def test_tests_under_a_design(arguments, surveys):
    found, wanted = (cg.test(own, *arguments) for own in surveys)
    assert_same_test(found, wanted)
    assert found.p_value == pytest.approx(wanted.p_value, rel=1e-4)


@pytest.mark.parametrize(
    "call",
    [
        lambda data: cg.fit(["[sex][site]", "smokes ~ sex"], data),
        lambda data: cg.fit("[sex age][smokes]", data, variance="heterogeneous"),
        lambda data: cg.equal_variances("dose ~ age + sex", data),
    ],
)
def test_tests_of_fit_and_of_variances_under_a_design(call, surveys):
    found, wanted = (call(own).p_value for own in surveys)
    assert 0 < found == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("order", ["sex, site < smokes", "sex, age < smokes < dose"])
def test_searches_under_a_design(order, surveys):
    assert_same_fit(*(cg.select(own, order=order, criterion="bic") for own in surveys))


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_spark_gives_the_same_answers_under_a_design(design, to_spark):
    both = [cg.read(source, **OPTIONS, **design) for source in (to_spark(survey()), survey())]
    found, wanted = (cg.fit(["smokes ~ age", "dose ~ smokes"], own) for own in both)
    assert_same_fit(found, wanted)
    assert_allclose(found.cov_params(), wanted.cov_params(), rtol=1e-4, atol=1e-7)
    assert_same_test(*(cg.test(own, "site", "smokes", "sex") for own in both))


@pytest.mark.parametrize("design", [{"cluster": "town"}, *DESIGNS.values()])
def test_counts_under_a_design(design, tmp_path, monkeypatch):
    monkeypatch.setattr(designs, "_PEOPLE_AT_ONCE", 250)
    frame = survey(300).assign(people=np.arange(300) % 4)
    frame.to_parquet(path := tmp_path / "a.parquet")
    both = [cg.read(path, lazy=lazy, count="people", **design) for lazy in (True, False)]
    assert_same_fit(*(cg.fit("far ~ age + sex", own) for own in both))


@pytest.mark.parametrize("model", ["far ~ age * smokes", "[sex site][site smokes]"])
def test_single_rows_are_clusters_of_one(model, monkeypatch):
    frame = survey(200).assign(row=range(200), region=np.arange(200) % 3)
    options = DESIGNS["single rows"]
    named = cg.fit(model, cg.read(frame, cluster="row", **options)).effects()
    pd.testing.assert_frame_equal(cg.fit(model, cg.read(frame, **options)).effects(), named)

    # Where the sums by cluster are too many to hold, the rows' leverages give nearly the same bias.
    def bias():
        fit = cg.fit(model, cg.read(frame, cluster="row", **options))
        groups = [block.estimands for block in fit.coefficients]
        return linearised(groups, fit.errors.observations).bias

    exact = bias()
    monkeypatch.setattr(linearisation, "_MOST_HELD", 0)
    assert_allclose(bias() - 1, exact - 1, atol=0.01)
    assert exact.max() > 1.03


def test_nothing_is_kept_for_each_stored_row(tmp_path):
    survey().to_parquet(path := tmp_path / "a.parquet")
    fit = cg.fit("far ~ age + sex", cg.read(path, lazy=True, **DESIGNS["single rows"]))
    errors = linearised([block.estimands for block in fit.coefficients], fit.errors.observations)
    assert errors.deviations.shape == (3, 3)
    assert_allclose(np.sqrt(errors.variances), fit.se)


def test_a_stored_identifier_that_repeats_is_the_cluster(tmp_path):
    frame = cohort(600).assign(id=np.arange(600) // 3, house_id=np.arange(600) // 6)
    frame.assign(item_id=[[1, 2]] * 600).to_parquet(path := tmp_path / "a.parquet")
    both = [cg.read(path, lazy=lazy, columns=["far", "age"]) for lazy in (True, False)]
    assert both[0].design.columns == {"cluster": "house_id"}
    assert_same_fit(*(cg.fit("far ~ age", own) for own in both))
    with pytest.raises(cg.DataError, match=r"lazy=False.*cluster=False"):
        cg.diagnose(cg.fit("far ~ age", both[0]), both[0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"w": -1.0}, "A row of w holds -1"),
        ({"w": 0.0}, "Every weight in w is 0"),
        ({"town": None}, "A row of town is empty"),
        ({"town": 1}, "Every level of region holds one cluster"),
        ({"town": 1, "region": "n"}, "all in one cluster"),
    ],
)
def test_a_faulty_design_is_refused_on_disk(change, message, tmp_path):
    survey(300).assign(**change).to_parquet(path := tmp_path / "a.parquet")
    with pytest.raises(cg.DataError, match=message):
        cg.read(path, lazy=True, **DESIGNS["clusters"])


def test_a_wide_table_is_counted_in_few_passes(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame((rng.random((4000, 30)) < 0.2).cumsum(axis=1) % 2).add_prefix("v")
    frame.to_parquet(tmp_path / "wide.parquet")
    data, passes, fold = cg.read(tmp_path / "wide.parquet", lazy=True), [], stores.Store.fold
    monkeypatch.setattr(stores.Store, "fold", lambda *given: passes.append(1) or fold(*given))
    model = "".join(f"[v{j} v{j + 1}]" for j in range(29))
    assert cg.fit(model, data).loglik == pytest.approx(cg.fit(model, frame).loglik)
    assert len(passes) <= 2
    assert cg.select(data).model == cg.select(frame).model


def test_a_folder_with_partitions_counts_and_categories(tmp_path):
    cells = cohort().value_counts(["site", "sex", "pain"]).rename("people").reset_index()
    cells["pain"] = pd.Categorical(cells["pain"], OPTIONS["ordinal"]["pain"], ordered=True)
    (folder := tmp_path / "year=2020" / "cells").mkdir(parents=True)
    cells.to_parquet(folder, partition_cols=["site"])
    (folder / "_SUCCESS").touch()
    wanted = cg.read(cells, count="people")
    for lazy in (True, False):
        data = cg.read(folder, count="people", lazy=lazy)
        assert (data.n, data.levels, data.ordinal) == (wanted.n, wanted.levels, ["pain"])
        assert cg.fit(".^2", data).deviance == pytest.approx(cg.fit(".^2", wanted).deviance)


def test_very_many_values_are_typed_from_their_ends(tmp_path, monkeypatch, in_memory):
    monkeypatch.setattr(coding, "_KEPT_AT_EACH_END", 50)
    cohort().to_parquet(tmp_path / "all.parquet")
    assert str(cg.read(tmp_path / "all.parquet", lazy=True, **OPTIONS)) == str(in_memory)


def test_a_saved_fit_needs_no_engine(on_disk, in_memory, tmp_path):
    model, options = FITS[5]
    cg.fit(model, on_disk, **options).save(tmp_path / "fit.json")
    assert_same_fit(cg.load(tmp_path / "fit.json"), cg.fit(model, in_memory, **options))


@pytest.mark.parametrize(
    "call",
    [
        lambda data: data.to_frame(),
        lambda data: cg.fit("[age dose]", data, missing="em"),
        lambda data: cg.test(data, "age", "sex", scores="rank"),
        lambda data: cg.correlation(data, "age", "pain"),
        lambda data: cg.analyse(data, order="sex < age", criterion="bic"),
        lambda data: cg.select(data, order="sex < dose", missing="impute"),
        lambda data: cg.compare_groups(data, "sex", order="age < dose"),
        lambda data: cg.diagnose(cg.fit("age ~ sex", data), data),
        lambda data: cg.fit("smokes ~ age", data, link="identity"),
    ],
)
def test_what_needs_the_rows_says_so(call, on_disk, monkeypatch):
    monkeypatch.setattr(selection, "MOST_LOADED", 0)
    with pytest.raises(cg.DataError, match="lazy=False"):
        call(on_disk)


def test_a_small_table_is_counted_for_the_methods_that_need_it(on_disk, in_memory):
    both = on_disk, in_memory
    assert_same_fit(*(cg.fit("[sex pain][site]", own, missing="em") for own in both))
    found, wanted = (cg.analyse(own, order="sex, site < pain", resamples=0) for own in both)
    assert (found.fit.model, found.fit.loglik) == (
        wanted.fit.model,
        pytest.approx(wanted.fit.loglik),
    )


ORDER = "sex, site < age < smokes, dose < pain"


@pytest.fixture
def too_many_to_load(monkeypatch):
    monkeypatch.setattr(selection, "MOST_LOADED", 0)
    monkeypatch.setattr(sample, "MOST_SAMPLED", 500)


def assert_same_analysis(found, wanted):
    assert (found.fit.model, found.warnings) == (wanted.fit.model, wanted.warnings)
    for part in ("present", "absent", "edges"):
        pd.testing.assert_frame_equal(getattr(found, part), getattr(wanted, part), rtol=5e-3)
    pd.testing.assert_frame_equal(found.nodes, wanted.nodes, rtol=1e-5)
    assert_allclose(*(own.average_effects()["estimate"] for own in (found, wanted)), 1e-4, 1e-8)
    assert_allclose(*(own.present["statistic"] for own in (found, wanted)), 1e-5)


@pytest.mark.usefixtures("too_many_to_load")
def test_an_analysis_of_stored_rows_is_that_in_memory(on_disk, in_memory, tmp_path):
    found = cg.analyse(on_disk, order=ORDER)
    assert not found.data.table.in_memory
    assert_same_analysis(found, wanted := cg.analyse(in_memory, order=ORDER, missing="drop"))
    pd.testing.assert_frame_equal(found.missing.patterns, wanted.missing.patterns)
    assert all(
        abs(found.stability.share(e) - wanted.stability.share(e)) < 0.25
        for e in found.selection.edges
    )
    found.save(tmp_path / "report.html")
    assert "smokes" in (tmp_path / "report.html").read_text()


@pytest.mark.usefixtures("too_many_to_load")
def test_so_it_is_under_a_design(surveys):
    assert_same_analysis(*(cg.analyse(own, order=ORDER, missing="drop") for own in surveys))


@pytest.mark.usefixtures("too_many_to_load")
def test_so_is_the_effect_of_an_exposure(surveys):
    options = {"order": "sex, age < smokes < dose < pain", "by": "sex", "missing": "drop"}
    found, wanted = (cg.effect(own, "smokes", "pain", **options) for own in surveys)
    pd.testing.assert_frame_equal(found.to_frame(), wanted.to_frame(), rtol=1e-4)
    assert found.p_interaction == pytest.approx(wanted.p_interaction, rel=1e-4)


def test_stored_rows_that_are_few_are_imputed_as_in_memory(surveys, monkeypatch):
    monkeypatch.setattr(selection, "MOST_LOADED", 2000)  # which would leave complete rows on disk
    found, wanted = (cg.analyse(own, order=ORDER, resamples=0) for own in surveys)
    assert found.imputations == wanted.imputations > 0
    assert_same_analysis(found, wanted)


@pytest.mark.usefixtures("too_many_to_load")
def test_an_analysis_takes_few_passes(tmp_path, monkeypatch):
    monkeypatch.setattr(streamed, "_THINNED_ROWS", 2000)
    cohort(20_000).to_parquet(path := tmp_path / "all.parquet")
    data, passes, fold = cg.read(path, lazy=True), [], stores.Store.fold
    monkeypatch.setattr(
        stores.Store, "fold", lambda *given: passes.append(given[0].rows) or fold(*given)
    )
    analysis = cg.analyse(data, order="sex, site < age < smokes, far")
    str(analysis)  # printing makes passes of its own
    assert analysis.fit.graph.has_edge("age", "smokes")
    assert 0 < passes.count(20_000) <= 20


@pytest.mark.usefixtures("too_many_to_load")
@pytest.mark.parametrize("lazy", [True, False])
def test_a_relation_that_holds_only_in_the_sample_sets_nothing_aside(lazy, tmp_path):
    frame = cohort()[["site", "age", "sex", "smokes"]].assign(
        other=np.random.default_rng(0).normal(size=3000)
    )
    frame = frame.assign(north=frame["site"] == 1, total=frame["age"] + frame["other"])
    order = "site, age, other < north, total < smokes"

    def modelled(rows):
        rows.to_parquet(path := tmp_path / "a.parquet")
        return set(cg.select(cg.read(path, lazy=lazy), order=order).variables)

    assert not modelled(frame) & {"north", "total"}
    outside = frame.index.difference(cg.read(frame).sample(500).index)
    frame.loc[outside[:3], "north"] = ~frame.loc[outside[:3], "north"]
    frame.loc[outside[3:6], "total"] += 20
    assert modelled(frame) >= {"north", "total"}


def test_an_error_in_a_shared_pass_reaches_only_its_own_task(on_disk):
    def attempt(model):
        try:
            return cg.fit(model, on_disk).n
        except cg.DataError as error:
            return str(error)

    tasks = [lambda: attempt("far ~ log(age - 50)"), lambda: attempt("far ~ log(age)")]
    refused, people = on_disk.table.together(tasks)
    assert "no finite value" in refused
    assert people == 3000


@pytest.mark.usefixtures("too_many_to_load")
def test_spark_gives_the_same_analysis(to_spark):
    frame, design = survey().assign(w=lambda rows: rows["w"] + 1), DESIGNS["clusters"]
    both = [cg.read(source, **OPTIONS, **design) for source in (to_spark(frame), frame)]
    assert [own.sample(200).index.tolist() for own in both[:1]] == [
        both[1].sample(200).index.tolist()
    ]
    assert_same_analysis(*(cg.analyse(own, order="sex < age < smokes") for own in both))


def test_a_file_that_changes_is_noticed(tmp_path):
    cohort().to_parquet(path := tmp_path / "all.parquet")
    data = cg.read(path, lazy=True)
    cohort(500).to_parquet(path)
    with pytest.raises(cg.DataError, match="changed or gone since it was read"):
        cg.fit("far ~ age", data)


def test_minus_zero_is_zero(tmp_path):
    pd.DataFrame({"v": [0.0, -0.0, 1.0, np.nan] * 5}).to_parquet(path := tmp_path / "zeros.parquet")
    assert cg.read(path, lazy=True).people("v").tolist() == [10, 5]


@pytest.mark.parametrize(
    ("column", "count", "message"),
    [
        ([0, 0, 0], "w", "add up to 0"),
        (pd.to_timedelta([0, 1, 2], unit="D"), None, "plain numbers"),
    ],
)
def test_what_is_refused_in_memory_is_refused_on_disk(column, count, message, tmp_path):
    pd.DataFrame({"v": list("abc"), "w": column}).to_parquet(path := tmp_path / "odd.parquet")
    for lazy in (False, True):
        with pytest.raises(cg.DataError, match=message):
            cg.fit("[w]", cg.read(path, count=count, lazy=lazy))


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command beside a survey in Parquet. Return its output, and its passes over the rows."""
    monkeypatch.chdir(tmp_path)
    survey().to_parquet("survey.parquet")
    passes, fold = [], stores.Store.fold
    monkeypatch.setattr(stores.Store, "fold", lambda *given: passes.append(1) or fold(*given))

    def run(text):
        passes.clear()
        main(shlex.split(text))
        return capsys.readouterr().out, len(passes)

    return run


@pytest.mark.usefixtures("too_many_to_load")
def test_the_command_line_analyses_stored_rows_as_it_does_those_in_memory(command, tmp_path):
    analyse = (
        "analyse survey.parquet --order 'sex < age < smokes' --resamples 0 --json "
        "--weights w --strata region --cluster town"
    )
    stored, passes = command(f"{analyse} --lazy --save fit.json --report report.html")
    loaded, no_passes = command(f"{analyse} --no-lazy")
    assert passes > no_passes == 0
    found, wanted = (pd.DataFrame(json.loads(out)["edges"]) for out in (stored, loaded))
    assert len(wanted) == 2
    pd.testing.assert_frame_equal(found, wanted, rtol=1e-4)
    assert "--lazy" in (tmp_path / "report.html").read_text()
    (tmp_path / "survey.parquet").unlink()
    assert json.loads(command("show fit.json --json")[0])["n"] == (survey()["w"] > 0).sum()


def test_the_command_line_leaves_a_large_file_on_disk_unless_told(command, monkeypatch, capsys):
    monkeypatch.setattr(sources, "MOST_IN_MEMORY", 1000)
    stored, passes = command("fit survey.parquet 'smokes ~ age + sex' --json")
    loaded, no_passes = command("fit survey.parquet 'smokes ~ age + sex' --json --no-lazy")
    assert passes > no_passes == 0
    assert json.loads(stored)["params"] == pytest.approx(json.loads(loaded)["params"])
    with pytest.raises(SystemExit, match="2"):
        command("diagnose survey.parquet 'smokes ~ age'")
    assert "--no-lazy" in capsys.readouterr().err


def test_files_that_differ_in_a_type_or_in_the_case_of_a_name_are_one_table(tmp_path):
    first = pd.DataFrame({"sex": pd.Categorical(["f", "m"]), "ward": [1, 2], "age": [30.5, 41.0]})
    second = pd.DataFrame({"sex": ["f", "x"], "ward": ["2", "3"], "Age": [52.5, 63.0]})
    first.to_parquet(tmp_path / "1.parquet")
    second.to_parquet(tmp_path / "2.parquet")
    data = cg.read(tmp_path, lazy=True)
    assert data.levels == {"sex": ["f", "m", "x"], "ward": [1, 2, 3]}
    assert (data.continuous, data.missing("age")) == (["age"], 0)
