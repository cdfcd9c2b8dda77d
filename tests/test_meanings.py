"""What a column means: its missing codes, its unit, the order of its words, and its faults."""

import json
import shlex

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import chaingraph as cg
from chaingraph.cli.options import Reading
from chaingraph.report.page.methods import _command
from chaingraph.report.summaries.leading import leading

N = 300
RNG = np.random.default_rng(0)
COLUMNS = {
    "age": RNG.integers(18, 65, N),
    "old": RNG.integers(18, 90, N),
    "item": RNG.integers(1, 6, N),
    "flag": RNG.integers(0, 2, N),
    "eleven": RNG.integers(0, 11, N),
    "score": RNG.normal(size=N).round(3),
    "income": RNG.lognormal(10, 0.6, N).round(),
    "profit": RNG.normal(0, 2000, N).round(),
}
AGREE = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]


def planted(column, values):
    """The column with one of these values in every tenth row, beside two clean ones."""
    cells = list(COLUMNS[column] if isinstance(column, str) else column)
    cells[3::10] = [values[turn % len(values)] for turn in range(N // 10)]
    return pd.DataFrame({"x": cells, "y": COLUMNS["score"] + COLUMNS["item"], "g": COLUMNS["flag"]})


def drawn(levels):
    return pd.DataFrame({"x": [levels[k] for k in np.arange(N) % len(levels)]})


def spss(folder, frame, labels=None, measure="unknown", **more):
    path, labels = str(folder / "data.sav"), {"x": labels} if labels else None
    pyreadstat.write_sav(
        frame, path, variable_value_labels=labels, variable_measure={"x": measure}, **more
    )
    return path


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        ("age", [998, 999]),
        ("age", [888]),
        ("age", [-7, -8, -9]),
        ("old", [777, 999]),
        ("item", [97, 98, 99]),
        ("item", [77, 99]),
        ("item", [-9]),
        ("flag", [99]),
        ("eleven", [88, 99]),
        ("score", [-99]),
        ("score", [999.9, -999]),
        ("income", [-9]),
        ("income", [-99, 9999999]),
    ],
    ids=str,
)
def test_plain_codes_are_missing_unless_that_is_undone(tmp_path, column, codes):
    frame, clean = planted(column, codes), cg.read(planted(column, [np.nan])).to_frame()
    frame.to_parquet(path := tmp_path / "data.parquet")
    for source in (frame, frame.astype(str)):
        pd.testing.assert_frame_equal(cg.read(source).to_frame(), clean)
    assert cg.read(path, lazy=True).missing("x") == 30
    for na in ([], {"x": []}):
        assert cg.read(frame, na=na).to_frame()["x"].tolist() == frame["x"].tolist()


@pytest.mark.parametrize(
    ("column", "codes"),
    [
        ("age", [99]),
        ("old", [98, 99]),
        ("age", [-1]),
        ("item", [9]),
        ("item", [7, 9]),
        ("item", [8, 9]),
        ("item", [-2, -1]),
        ("item", [-5, -3, -1]),
        ("eleven", [-1]),
        ("eleven", [-2, -1]),
        ("eleven", [-5, -3, -1]),
        (COLUMNS["flag"] + 1, [-1]),
        (COLUMNS["age"] + 1940, [999]),
        ("age", [77, 99]),
        ("eleven", [-9, -1]),
        ("score", [-9]),
        ("profit", [-999]),
    ],
    ids=lambda given: str(given)[:20],
)
def test_doubtful_codes_are_asked_about_when_their_column_is_used(column, codes):
    frame = planted(column, codes)
    assert cg.fit("y ~ g", frame).n == N
    with pytest.raises(cg.DataError, match="stands apart") as question:
        cg.fit("y ~ x", frame)
    assert f"na={{'x': {codes}}}" in str(question.value)
    assert cg.read(frame, na={"x": codes}).missing("x") == 30
    assert cg.read(frame, na={"x": []}).missing("x") == 0


@pytest.mark.parametrize(
    "values",
    [
        [*range(60, 101), *[99] * 30],
        [*range(-9, 12)] * 5,
        [-1, 0, 0, 1] * 20,
        [-2, -1, 1, 2, 2] * 20,
        [-1, -1, -1, 0, 0, 0, 0, *[*range(1, 20)] * 9],
        [-3, -2, -1, 1, 1, 2, 3] * 9,
        [1, 2, 3, 4, 7, 7] * 20,
        [1, 2, 3, 9] * 20,
        [92, 95, 99, 99] * 20,
        [9, 19, 19, 99] * 20,
        [*[0] * 50, *[1] * 9, 2, 2, 6, 9],
        [*[0] * 200, *[1] * 80, *[2, 3, 4, 5, 8] * 6],
        [*range(40), 88],
        [-10, -9, -8, -8, -7, -6, -5, 8] * 9,
    ],
    ids=lambda values: str(sorted(set(values))[-4:]),
)
def test_real_values_in_the_form_of_codes_are_kept(values):
    assert cg.read({"x": values}).to_frame()["x"].tolist() == values


def test_a_code_among_the_given_levels_is_kept():
    assert cg.read(planted("flag", [99]), levels={"x": [0, 1, 99]}).missing("x") == 0


@pytest.mark.parametrize("mark", [".", ".b", "#N/A", "#DIV/0!", "#NULL!", "#WERT!", "-99"])
def test_marks_are_missing_among_numbers_and_among_words(mark):
    for column in ("age", ["f", "m"] * 150):
        assert cg.read(planted(column, [mark])).missing("x") == 30


@pytest.mark.parametrize("codes", [["-1"], ["-7", "-8"], ["98", "99"]], ids=str)
def test_the_only_numbers_among_words_are_codes(codes):
    data = cg.read(planted(["no", "yes"] * 150, codes))
    assert (data.levels["x"], data.missing("x")) == (["no", "yes"], 30)
    assert cg.read(drawn(["-1", "0", "1", "other"])).missing("x") == 0


@pytest.mark.parametrize(
    "labels",
    [{-9: "Proxy"}, {9: "Left early"}, {**dict(enumerate(AGREE, 1)), -99: "Not shown"}],
    ids=["negative", "above numbers", "beside a scale"],
)
def test_a_code_with_a_label_of_its_own_is_asked_about(tmp_path, labels):
    code, label = [*labels.items()][-1]
    path = spss(tmp_path, planted("item", [code]), labels)
    with pytest.raises(cg.DataError, match=f"labels {code} as {label!r}"):
        cg.fit("y ~ x", path)
    assert cg.read(path, na={"x": [code]}).missing("x") == 30


def test_each_summary_leads_with_the_codes(tmp_path):
    data = cg.read(planted("age", [999]))
    fit, analysis = cg.fit("y ~ x", data), cg.analyse(data, order="g, x < y", resamples=0)
    results = [
        data,
        fit,
        analysis,
        cg.fit(["x ~ g", "y ~ g"], data),
        cg.select(data),
        cg.test(data, "x", "y"),
        cg.correlation(data, "x", "y"),
        cg.compare("y ~ x", "y ~ x + g", data),
        cg.equal_variances("y ~ x + g", data),
        cg.effect(data, "x", "y", order="g < x < y"),
        cg.compare_groups(data, "g"),
        cg.diagnose(fit, data),
        cg.stability(data, resamples=2, jobs=1),
    ]
    sentence = "In x, 999 was read as missing (30 values)."
    for result in results:
        for summary in (result.summary(), result.brief()):
            assert summary.sections[0].blocks[0].lines[0].startswith(sentence), type(result)
    assert str(fit).count("999") == 1
    assert "999" not in str(cg.fit("y ~ g", data))
    fit.save(tmp_path / "fit.json")
    assert str(cg.load(tmp_path / "fit.json")) == str(fit)
    analysis.save(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert page.index(sentence) < page.index('id="findings"')


def test_the_codes_of_many_variables_take_one_sentence():
    frame = pd.DataFrame({name: planted("age", [999])["x"] for name in "abcd"})
    [line] = cg.read(frame).summary().sections[0].blocks[0].lines
    assert line.startswith("In a, b, c and d, 999 was read as missing (120 values)")


def test_na_among_the_codes_of_places_names_the_remedy():
    frame = drawn(["NA", "EU", "APAC"]).assign(size=[*range(10, N + 9), "NA"])
    assert "na={'x': []}" in cg.read(frame).summary().sections[0].blocks[0].lines[0]
    assert cg.read(frame, na=[]).to_dict()["missing"] == {"x": 0, "size": 1}


@pytest.mark.parametrize(
    ("flags", "missing"),
    [
        (["x=3"], "x == 3"),
        (["2,3"], "x in (2, 3)"),
        (["2", "x=3, 4"], "x in (2, 3, 4)"),
        (["2", "x="], "x < 0"),
        ([""], "x < 0"),
    ],
)
def test_each_form_of_the_flag_works_and_is_repeated_by_the_report(tmp_path, flags, missing):
    frame = planted("item", [1])
    frame.to_csv(path := tmp_path / "data.csv", index=False)
    data = Reading(na=flags).read(str(path))
    assert data.missing("x") == len(frame.query(missing))
    words = shlex.split(_command(cg.analyse(data, order="g < y", resamples=0), "out.html", {}))
    again = [words[k + 1] for k, word in enumerate(words) if word == "--na"]
    assert Reading(na=again).read(str(path)).to_frame().equals(data.to_frame())


UNIT = np.random.default_rng(1).integers(0, 12, N)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("school", 1101 + UNIT),
        ("School", 1101 + np.minimum(UNIT, UNIT[::-1])),
        ("clinic", 1 + UNIT),
        ("state", 1 + 5 * UNIT + UNIT % 3),
        ("firm", 1 + UNIT),
        ("centre", 11 + UNIT),
        ("cluster", UNIT),
        ("practice_code", 1 + UNIT),
        ("statefip", 1 + UNIT**2),
        ("county", 3.0 * UNIT),
        ("study_site", 10 + UNIT),
        ("hospitalCode", 2 + UNIT),
    ],
)
def test_codes_of_units_are_labels(name, values, tmp_path):
    frame = pd.DataFrame({name: values, "y": COLUMNS["score"]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.to_parquet(tmp_path / "a.parquet")
    stored = cg.read(tmp_path / "a.parquet", lazy=True)
    for data in (cg.read(frame), cg.read(tmp_path / "a.csv"), stored):
        assert data.levels == {name: sorted(set(values))}
        assert data.variables[name].nominal
        assert data.remarks[0].code == "codes of units"
    assert cg.read(frame, continuous=[name]).discrete == []


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("school", 8 + UNIT),  # years
        ("school", np.random.default_rng(2).binomial(17, 0.6, N).clip(1)),
        ("clinic", np.random.default_rng(2).geometric(0.2, N)),  # visits
        ("state", (45 + 9 * COLUMNS["score"]).round()),  # anxiety
        ("family", COLUMNS["income"]),
        ("county", COLUMNS["score"]),
        ("Class", np.random.default_rng(2).integers(15, 36, N)),  # sizes
        ("practice", np.random.default_rng(2).integers(1, 21, N)),  # hours
        ("hospital", 50 * np.random.default_rng(2).integers(2, 40, N)),  # costs
        ("center", np.random.default_rng(2).normal(50, 10, N).round()),
        ("firm", np.random.default_rng(3).normal(50, 10, N).round()),
        ("county_size", 1101 + UNIT),
        ("miles_to_school", 1 + UNIT),
    ],
)
def test_a_quantity_that_is_named_after_a_unit_stays_a_number(name, values):
    assert cg.read({name: values}).continuous == [name]


@pytest.mark.parametrize("name", ["school", "district"])
def test_codes_of_units_with_one_row_each_are_set_aside(name):
    data = cg.read({name: 1101 + np.arange(N), "y": COLUMNS["score"]})
    assert [(note.code, note.figures) for note in data.remarks] == [
        ("identifier", {"column": name})
    ]


def test_a_code_that_matches_nothing_is_reported():
    fit = cg.fit("y ~ g", cg.read(planted("age", ["refused"]), na=["refused", "refusd"]))
    unmatched = [note.figures for note in fit.data_remarks if note.code == "unmatched codes"]
    assert unmatched == [{"codes": ["refusd"]}]


@pytest.mark.parametrize(
    ("column", "labels", "missing"),
    [
        ("age", {99: "Refused"}, 30),
        ("eleven", {11: "Don\u2019t know / No answer"}, 30),
        ("item", {**dict(enumerate(AGREE, 1)), 6: "Not applicable"}, 30),
        ("flag", {0: "No", 1: "Yes", 2: "Refused"}, 30),
        ("flag", {0: "Pending", 1: "Approved", 2: "Refused"}, 0),
        ("flag", {0: "Own", 1: "Rent", 99: "Other"}, 0),
        ("age", {65: "65 or older"}, 0),
    ],
)
def test_a_label_says_whether_its_code_is_an_answer(tmp_path, column, labels, missing):
    path = spss(tmp_path, planted(column, [max(labels)]), labels)
    assert cg.read(path).missing("x") == missing
    assert cg.read(path, na=[]).missing("x") == 0


@pytest.mark.parametrize(
    ("column", "measure", "kind"),
    [
        ("eleven", "nominal", "discrete"),
        ("eleven", "ordinal", "ordinal"),
        ("item", "scale", "continuous"),
        ("flag", "scale", "discrete"),
        ("score", "nominal", "continuous"),
    ],
)
def test_a_measure_is_obeyed_unless_the_values_belie_it(tmp_path, column, measure, kind):
    path = spss(tmp_path, pd.DataFrame({"x": COLUMNS[column]}), measure=measure)
    assert cg.read(path).variables["x"].kind == kind


def test_the_search_does_not_order_codes_that_spss_calls_nominal(tmp_path):
    path = spss(tmp_path, planted("item", [1]), measure="nominal")
    assert not cg.select(path, order="y < x").variables["x"].ordinal


@pytest.mark.parametrize("form", ["QYR8", "MOYR8", "WKYR10"])
def test_a_date_that_is_stored_as_a_number_is_set_aside(tmp_path, form):
    frame = planted("age", [20]).eval("x = 1.3e10 + 86400 * x")
    assert (
        "holds dates" in cg.read(spss(tmp_path, frame, variable_format={"x": form})).set_aside["x"]
    )


def test_the_codes_behind_labels_are_the_scores(tmp_path):
    frame = planted(np.array([0, 0.5, 2, 10, 50])[COLUMNS["item"] - 1], [0])
    path = spss(tmp_path, frame, {dose: f"{dose} mg" for dose in (0, 0.5, 2, 10, 50)})
    fit = cg.fit("y ~ score(x)", path)
    assert fit.params.iloc[1] == pytest.approx(np.polyfit(frame["x"], frame["y"], 1)[0])
    trend = cg.test(path, "g", "x", method="trend").statistic
    assert trend == pytest.approx((N - 1) * frame["x"].corr(frame["g"]) ** 2)
    fit.save(tmp_path / "fit.json")
    assert cg.load(tmp_path / "fit.json").variables["x"].scores == (0, 0.5, 2, 10, 50)


@pytest.mark.parametrize(
    "form", ["{}%", "{} %", "{}kg", "{} mg/dL", "${:,}", "£{:,}.00", "{} €", "{} years", "USD {}"]
)
def test_one_unit_throughout_is_numbers(form):
    values = COLUMNS["age"] * 50
    data = cg.read({"x": [form.format(value) for value in values]})
    assert data.to_frame()["x"].tolist() == values.tolist()
    assert data.remarks[0].code == "numbers in a unit"


@pytest.mark.parametrize("form", ["{} IU", "{} U/L", "{}m", "{} Jahre", "{} years old", "${}k"])
def test_any_unit_of_many_values_is_a_unit(form):
    data = cg.read({"x": [form.format(value) for value in COLUMNS["age"]]})
    assert data.to_frame()["x"].tolist() == COLUMNS["age"].tolist()


def test_a_code_may_be_listed_as_it_is_written():
    data = cg.read({"x": ["5 kg", "6 kg", "0 kg", "refused"]}, na=["0 kg", "refused"])
    assert (data.levels["x"], data.missing("x")) == ([5, 6], 2)


def test_losses_keep_their_sign():
    amounts = {"x": ["-$1,200.50", "($3.25)", "$-2.00", "$4.00", "0"]}
    assert cg.read(amounts).to_frame()["x"].tolist() == [-1200.5, -3.25, -2, 4, 0]


@pytest.mark.parametrize(
    "levels",
    [
        ["<20", "20-50", ">50"],
        ["Under 18", "18 to 24", "25\u201334", "65 and over"],
        ["Less than $10,000", "$10,000 - $49,999", "$50,000 - $99,999", "$100,000 or more"],
        ["1-5 cups", "6-10 cups", "11+ cups"],
        ["<5k", "5k-20k", "20k+"],
        ["(-5,0]", "(0,5]", "(5,100]", "(100,200]"],
        ["None", "1-2 times", "3-9 times", "10+ times"],
        ["< 1 year", "1 year", "2 years", "10+ years"],
        ["2 days", "1 week", "3 months", "1 year"],
        [*"0123456789", "10+"],
        ["1 - Not at all", "2", "3", "4", "5 - Fully"],
        AGREE,
        [f"{k} = {word}" for k, word in enumerate(AGREE, 1)],
        ["Very dissatisfied", "Somewhat dissatisfied", "Neutral", "Somewhat satisfied"],
        ["not", "notvery", "somewhat", "very"],
        ["Never", "Rarely", "Sometimes", "Often", "Always"],
        ["Not at all useful", "Slightly useful", "Very useful", "Extremely useful"],
        ["Poor", "Fair", "Good", "Very good", "Excellent"],
    ],
    ids=lambda levels: levels[0],
)
def test_bands_and_scales_are_in_order(levels):
    data = cg.read(drawn(levels[::-1]))
    assert (data.levels["x"], data.ordinal) == (levels, ["x"])
    assert (data.remarks[-1].code, data.remarks[-1].figures) == (
        "order of words",
        {"levels": levels},
    )
    assert cg.read(drawn(levels), discrete="x").ordinal == []
    assert cg.read(drawn(levels), levels={"x": levels[::-1]}).levels["x"] == levels[::-1]


@pytest.mark.parametrize(
    "levels",
    [
        ["1-0", "2-1", "3-1"],
        ["g1", "g2", "g3"],
        ["1a", "2a", "3a"],
        [f"{decade}s" for decade in range(1850, 2020, 10)],
        ["0-10", "5-15", "9-20"],
        ["1", "2", "3", "K"],
    ],
    ids=str,
)
def test_other_words_have_no_order(levels):
    data = cg.read(drawn(levels))
    assert (data.levels["x"], data.ordinal) == (levels, [])


def test_too_little_comes_before_about_right_and_too_much():
    levels = ["Too little", "About right", "Too much"]
    data = cg.read(drawn(levels[::-1]))
    assert (data.levels["x"], data.ordinal) == (levels, ["x"])


def test_no_answer_is_missing_on_a_scale_and_a_level_elsewhere():
    data = cg.read(drawn([*AGREE, "Don't know"]))
    assert (data.levels["x"], data.missing("x")) == (AGREE, 50)
    for levels in (["Don't know", "No", "Yes"], ["5-9", "10+", "Do not know"]):
        assert cg.read(drawn(levels)).levels["x"] == levels


def test_the_case_is_the_event(tmp_path):
    labelled = spss(tmp_path, drawn([1, 2]), {1: "Case", 2: "Control"})
    for source in (drawn(["Case", "Control"]), labelled):
        data = cg.read(source)
        assert data.levels["x"] == ["Control", "Case"]
        assert data.remarks[0].code == "event by its word"


@pytest.mark.parametrize("levels", [["Unchecked", "Checked"], ["healthy control", "case"]], ids=str)
def test_other_words_that_name_the_event(levels):
    assert cg.read(drawn(levels)).levels["x"] == levels


def test_apostrophes_do_not_split_a_level():
    assert cg.read(drawn(["Master's", "Master\u2019s", "PhD"])).levels["x"] == ["Master's", "PhD"]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (planted("age", ["Ann Smith"])["x"].astype(str), "holds 'Ann Smith'"),
        (planted([f"${pay:,.0f}" for pay in COLUMNS["income"]], ["ask"])["x"], "holds 'ask'"),
        (planted([f"{kg} kg" for kg in COLUMNS["age"]], ["160 lb"])["x"], "units: kg and lb"),
        (planted("score", [np.inf])["x"], "infinite"),
        (["AA", "Aa", "aa"] * 100, "differ only in case"),
        ([[1, 2]] * N, "lists or records"),
    ],
    ids=["word", "word among amounts", "two units", "infinity", "case", "lists"],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_fault_waits_until_its_column_is_used(tmp_path, column, message, lazy):
    planted("age", [20]).assign(x=column).to_parquet(path := tmp_path / "data.parquet")
    data = cg.read(path, lazy=lazy)
    assert cg.fit("y ~ g", data).n == N
    for use in (
        lambda: cg.fit("y ~ x", data),
        lambda: cg.select(data, order="x < y"),
        lambda: cg.read(path, lazy=lazy, columns=["x", "y"]),
    ):
        with pytest.raises(cg.DataError, match=message):
            use()


def test_an_analysis_of_every_column_names_the_one_that_it_lacks(tmp_path):
    analysis = cg.analyse(planted("age", ["Ann Smith"]), resamples=0)
    [line] = analysis.summary().sections[0].blocks[0].lines
    assert line.startswith("x is set aside")
    assert "`na`" in line
    analysis.fit.save(tmp_path / "fit.json")
    assert "Smith" not in json.dumps(json.loads((tmp_path / "fit.json").read_text()))


def cells(name, **levels):
    table = pd.MultiIndex.from_product([*map(list, levels.values())], names=list(levels)).to_frame(
        index=False
    )
    return table.assign(**{name: np.arange(len(table)) % 7 + 1})


@pytest.mark.parametrize(
    "table",
    [
        cells("Freq", sex="fm", age=range(20, 40)),
        cells("n", a="xy", b="uv").assign(rownames=[1, 2, 3, 4]),
        cells("count", a="wxyz", b="tuv").assign(id=range(1, 13)),
    ],
    ids=["by age", "row names", "numbered cells"],
)
def test_a_list_of_cells_has_its_count(table):
    data = cg.read(table)
    assert data.n == table.filter(["Freq", "n", "count"]).sum().item()
    assert not data.variables.keys() & {"rownames", "id"}


@pytest.mark.parametrize(
    "columns",
    [
        {"count": COLUMNS["item"], "id": range(N), "g": COLUMNS["flag"]},
        {"count": COLUMNS["eleven"], "y": COLUMNS["score"], "z": COLUMNS["income"]},
        {"N": COLUMNS["flag"], "y": COLUMNS["score"]},
        {"n": COLUMNS["age"], "ill": COLUMNS["age"] // 3},
        {"freq": COLUMNS["profit"], "g": COLUMNS["flag"]},
        {"n": planted("item", [np.nan])["x"], "y": COLUMNS["score"], "z": COLUMNS["income"]},
        {"n": COLUMNS["age"] + 0.125, "y": COLUMNS["score"] + np.arange(N)},
    ],
    ids=["people", "zeros", "binary", "trials", "negative", "blanks", "fractions"],
)
def test_what_cannot_be_the_count_is_a_variable(columns):
    data = cg.read(columns)
    assert (data.n, next(iter(columns)) in data.variables) == (N, True)


def test_a_rating_beside_other_ratings_is_asked_about():
    ratings = np.random.default_rng(0).integers(1, 6, (100, 10))
    with pytest.raises(cg.DataError, match="looks like a rating"):
        cg.read(pd.DataFrame(ratings, columns=[*"abcdefghi", "frequency"]))


def test_the_numbers_of_the_rows_are_set_aside_but_a_trend_is_not():
    numbers = dict.fromkeys(["rownames", "HouseNum", "t", "week_no"], range(1, N + 1))
    assert cg.read(numbers).continuous == ["t", "week_no"]


@pytest.mark.parametrize("criterion", [{}, {"criterion": "bic"}])
def test_a_search_of_every_column_names_the_one_that_it_lacks(criterion):
    data = cg.read(planted("age", ["Ann Smith"]))
    [line] = leading(data)
    assert leading(cg.select(data, **criterion)) == [line]
    assert leading(cg.select(data, order=[list(data.variables)], **criterion)) == []
