import numpy as np
import pandas as pd
import polars as pl
import pytest

import chaingraph as cg


def figures_of(result, code):
    """The figures of each note that has this code."""
    return [note.figures for note in result.remarks if note.code == code]


def test_the_typing_rule():
    eight = np.arange(8)
    columns = {"seven": eight % 7, "eight": eight, "two": eight % 2 + 0.5, "three": eight % 3 + 0.5}
    columns |= {"text": list("abababab"), "flag": eight > 3, "coded": pd.Categorical(eight)}
    data = cg.read(columns)
    assert data.continuous == ["eight", "three"]
    assert cg.read(columns, discrete="eight", continuous=["two"]).continuous == ["two", "three"]


def test_levels_are_sorted_and_whole_numbers_stay_integers(csv):
    data = cg.read(csv("a,b,c\n10,None,x\n,b,y\n2.0,A,x\n"))
    assert data.levels == {"a": [2, 10], "b": ["A", "b", "None"], "c": ["x", "y"]}
    assert type(data.levels["a"][0]) is int
    assert data.ordinal == []


def test_an_order_comes_from_a_declaration_or_the_source():
    order = ["low", "mid", "high"]
    values = ["high", "low", "mid"]
    sources = [
        pd.DataFrame({"a": pd.Categorical(values, order, True)}),
        pl.DataFrame({"a": values}, {"a": pl.Enum(order)}),
    ]
    for data in [*map(cg.read, sources), cg.read({"a": values}, ordinal={"a": order})]:
        assert (data.levels["a"], data.ordinal) == (order, ["a"])
    assert cg.read({"a": values}, levels={"a": order}).ordinal == []


def test_a_level_that_nobody_has_is_named_and_adds_no_parameter():
    data = cg.read({"a": ["x", "y", "x", "y"]}, levels={"a": ["w", "x", "y"]})
    assert figures_of(data, "empty levels") == [{"levels": ["w"]}]
    assert cg.fit("[a]", data).n_params == 1


def test_missing_values(csv):
    path = csv("region,score\nNA,1.5\nEU,n/a\nUS,-99\nEU,2.5\nUS,4\n")
    data = cg.read(path, na=[-99])
    assert data.to_dict()["missing"] == {"region": 1, "score": 2}
    assert {"codes": ["NA"], "people": 1} in figures_of(data, "read as missing")
    assert cg.read(path, na=[]).levels["region"] == ["EU", "NA", "US"]
    assert figures_of(cg.read(path), "codes as missing") == [{"codes": [[-99, None]], "people": 1}]
    assert cg.fit("[region]", data).n == 4


def test_a_count_column_is_found_and_announced(csv):
    data = cg.read(csv("a,b,Freq\nx,u,3\nx,v,0\ny,u,4\n"))
    assert (data.n, data.discrete) == (7, ["a", "b"])
    assert figures_of(data, "column of counts") == [{"column": "Freq"}]
    assert cg.read(csv("a,b,Freq\nx,u,3\nx,v,0\ny,u,4\n"), columns=["a"]).n == 7


@pytest.mark.parametrize(
    "content", ["a,n\nx,3\nx,4\n", "a,n\n1.5,3\n2.5,4\n3.5,1\n", "a,n\nx,0.5\ny,1\n"]
)
def test_a_doubtful_count_column_stops_with_a_question(csv, content):
    with pytest.raises(cg.DataError, match="Is n the number of people"):
        cg.read(csv(content))
    assert "n" in cg.read(csv(content), count=False).variables
    assert "n" in cg.read(csv(content), continuous=["n"]).continuous


@pytest.mark.parametrize("count", ["2.5", "-1", ""])
def test_a_bad_count_names_its_row(csv, count):
    with pytest.raises(cg.DataError, match="Row 2 of w"):
        cg.read(csv(f"a,w\nx,1\ny,{count}\n"), count="w")


CLEAN = "größe,x\nklein,1.5\ngroß,2.25\nklein,3\n"


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN, "cp1252"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace(",", "\t"), "utf-8"),
        (CLEAN.replace(",", ";").replace(".", ","), "utf-8"),
        (CLEAN.replace(",", " , ") + "\n,\n", "utf-8"),
        ('"","größe","x"\n"1","klein",1.5\n"2","groß",2.25\n"3","klein",3\n', "utf-8"),
    ],
)
def test_files_as_people_save_them(csv, content, encoding):
    clean = cg.read(csv(CLEAN)).to_frame()
    pd.testing.assert_frame_equal(cg.read(csv(content, encoding)).to_frame(), clean)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,a\n1,2\n", "named 'a'"),
        ("a,b\n1,2\n3,4\n1,2,3\n", "beyond the last name"),
        ("a,b\n1,2\n3,4\n1,2,3,4\n", "line 4"),
        ("1.5,x\n2.5,y\n3.5,x\n", "look like data"),
        ("w,h\nkg,cm\n60,170\n70,180\n80,190\n", "skip=1 or skip=2"),
        ("a,x\n1,1\n2,2\n3,1\n4,2\nrefused,1\n", "a should hold numbers, but holds 'refused'"),
        ("g\nAA\nAa\naa\n", "differ only in case"),
        ("a,b,n\nx,u,1\nx,v,2\nx,Sum,3\ny,u,2\ny,v,2\ny,Sum,4\n", "count everyone twice"),
        ("a,b\n", "no rows"),
        ("x\n1.5\n2.5\n3.5\nunknown\n", "x should hold numbers, but holds 'unknown'"),
        ('x,y\n"1,200",1\n"2,500",2\n900,3\n', "decimals or thousands"),
        ("x\n1.5\ninf\n", "infinite"),
        ("a,k\nx,1\ny,2\nTotal,4\n", "row of totals"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(csv, content, message):
    with pytest.raises(cg.DataError, match=message):
        cg.fit(f"[{content[0]}]", csv(content))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"discrete": ["X"]}, "Did you mean 'x'"),
        ({"continuous": ["g"]}, "g should hold numbers"),
        ({"discrete": ["x"], "continuous": ["x"]}, "both"),
        ({"levels": {"g": ["a", "b"]}}, "g holds 'c'"),
        ({"levels": ["g"]}, "levels in order"),
        ({"ordinal": ["g"]}, "no order of their own"),
        ({"structural_zeros": [{"g": "a", "h": "p"}]}, "declared impossible"),
        ({"encoding": "utf-8"}, "does not apply"),
    ],
)
def test_a_wrong_declaration_says_why(people, options, message):
    with pytest.raises(cg.DataError, match=message):
        cg.read(people, **options)


def test_identifiers_and_dates_are_set_aside(people):
    data = cg.read(people.assign(id=range(300), day=pd.date_range("2020-01-01", periods=300)))
    assert list(data.variables) == list(people)
    with pytest.raises(cg.Error, match="day holds dates"):
        cg.fit("y ~ day", data)


ROW = np.arange(300)


@pytest.mark.parametrize(
    "column",
    [
        {"id": ROW // 3},
        {"person": ROW % 50},
        {"Subject": pd.Categorical([f"M{row // 4}" for row in ROW])},
        {"nr": 17.0 * (ROW // 2)},
        {"householdID": [f"h{row // 5}" for row in ROW]},
    ],
)
def test_an_identifier_that_repeats_is_the_cluster(people, column):
    [name], frame = column, people.assign(**column)
    fit = cg.fit("y ~ 1", cg.read(frame, columns=["y"]))
    assert fit.se.equals(cg.fit("y ~ 1", cg.read(frame, cluster=name)).se)
    assert any(name in note and "cluster=False" in note for note in fit.notes)
    assert cg.read(frame, cluster=False).design is None
    assert name in cg.read(frame, discrete=[name]).discrete
    with pytest.raises(cg.DataError, match="cluster=False"):
        cg.test(cg.read(frame), "z", "g", method="exact")
    with pytest.raises(cg.Error, match="taken as the cluster"):
        cg.fit(f"y ~ {name}", frame)


@pytest.mark.parametrize(
    ("columns", "options", "note"),
    [
        ({"id": ROW.clip(0, 297)}, {}, "few repeats"),
        ({"id": np.where(ROW == 9, np.nan, ROW // 3)}, {}, "repeats with blanks"),
        ({"id": np.where(ROW == 9, -9, ROW // 3)}, {"na": [-9]}, "repeats with blanks"),
        ({"id": ROW // 3, "people": 2}, {"count": "people"}, "repeats among counts"),
        ({"id": ROW % 30, "site": ROW // 30}, {"strata": "site"}, None),
        ({"pid": ROW % 7}, {}, None),
        ({"id_score": ROW % 40 / 8}, {}, None),
        ({"subject": ["ab"[row % 2] * (1 + row % 11) for row in ROW]}, {}, None),
        ({"ind_code": ROW % 12, "lipid": ROW % 40}, {}, None),
    ],
)
def test_other_repeats_make_no_cluster(people, columns, options, note):
    data = cg.read(people.assign(**columns), **options)
    assert data.design is None or "cluster" not in data.design.columns
    assert [each.code for each in data.remarks if "repeats" in each.code] == (
        [note] if note else []
    )


def test_the_cluster_is_the_widest_unit_that_holds_each_person(people):
    frame = people.assign(item_id=ROW % 100, subject=ROW // 10, school_id=ROW // 20)
    data = cg.read(frame)
    assert data.design.columns == {"cluster": "school_id"}
    assert figures_of(data, "other repeats") == [{"column": "item_id"}]
    assert cg.read(frame.drop(columns="school_id")).design.columns == {"cluster": "subject"}


def test_levels_that_differ_only_in_case_are_one_unless_case_may_be_meant():
    frame = pd.DataFrame({"a": ["Male", "male", "male ", "female", "Fe male.", "female"]})
    data = cg.read(frame)
    assert data.levels["a"] == ["female", "male"]
    assert {each["kept"] for each in figures_of(data, "levels merged")} == {"female", "male"}
    assert cg.fit("[a]", data).impute(frame)["a"].value_counts().tolist() == [3, 3]
    genes = {"g": ["AA", "Aa", "aa"]}
    assert cg.read(genes, discrete="g").levels == genes
    assert cg.read(genes, levels={"g": ["AA"]}).levels == {"g": ["AA"]}


def test_a_long_file_is_read_in_chunks(csv, people, monkeypatch):
    people.loc[:120, "h"] = None
    monkeypatch.setattr("chaingraph.data.files.delimited._CELLS_AT_ONCE", 600)
    pd.testing.assert_frame_equal(
        cg.read(csv(people.to_csv(index=False))).to_frame(), cg.read(people).to_frame()
    )


def test_the_examples():
    sizes = {"admissions": 4526, "nhefs": 1629, "pain": 58, "titanic": 2201, "weck": 2026}
    assert {name: cg.example(name).n for name in sizes} == sizes


def test_an_empty_column_is_set_aside(csv):
    data = cg.read(csv("a,b,notes\nx,y,\nz,w,\n"))
    assert data.discrete == ["a", "b"]
    assert figures_of(data, "no values") == [{"column": "notes"}]


def test_codes_declared_discrete_keep_their_spelling(csv):
    path = csv("code\n" + "".join(f"{k}.1\n{k}.10\n" for k in range(40)))
    assert len(cg.read(path, discrete="code").levels["code"]) == 80
    merged = figures_of(cg.read(csv("a\n1.1\n1.10\n2\n")), "spellings merged")
    assert merged == [{"spellings": ["1.1", "1.10"]}]


def test_a_point_that_may_mark_thousands_stops_with_a_question(csv):
    path = csv("a;count\nx;1.000\ny;250\n")
    with pytest.raises(cg.DataError, match="decimals or thousands"):
        cg.read(path)
    assert cg.read(path, decimal=",").n == 1250
    assert cg.read(csv('x\n"1,200.5"\n2\n3\n'), decimal=".").to_frame()["x"][0] == 1200.5


def test_tables_made_with_pandas(people, csv):
    sizes = people.groupby(["g", "h"]).size()
    assert cg.fit("[g h]", sizes.to_frame("n")).loglik == pytest.approx(
        cg.fit("[g h]", people).loglik
    )
    doubts = figures_of(cg.read(sizes.reset_index(name="size")), "possible counts")
    assert doubts == [{"column": "size"}]
    assert (
        cg.read(sizes.unstack()).n
        == cg.read(csv(sizes.to_frame("n").to_csv() + ",,300\n")).n
        == 300
    )


def test_structural_zeros_survive_reading_fewer_columns():
    assert cg.example("titanic", columns="class, survived").discrete == ["class", "survived"]
    assert cg.fit("[class][age]", cg.example("titanic", columns="class, age")).df == 2


def test_an_accent_is_one_level_however_it_is_encoded():
    data = cg.read(pd.DataFrame({"place": ["caf\u00e9", "cafe\u0301", "bar", "bar"]}))
    assert (data.levels["place"], data.notes) == (["bar", "caf\u00e9"], [])


def test_a_fifth_variable_is_not_taken_for_a_survey_weight():
    frame = pd.DataFrame(
        {"v004": [1, 2, 1, 2], "v005": ["a", "b", "b", "a"], "hv005": [1, 2, 3, 4]}
    )
    assert len(cg.read(frame).variables) == 3
    with pytest.raises(cg.DataError, match="weights='v005'"):
        cg.read(frame.assign(v005=[1_200_000, 800_000, 950_000, 1_050_000]))
