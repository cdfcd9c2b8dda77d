"""One table, saved in every form, gives one and the same fit."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import chaingraph as cg

PAIN = ["none", "mild", "severe"]
MODEL = ["[région][age]", "income ~ région + age", "pain ~ income"]


def table():
    rng = np.random.default_rng(0)
    income = rng.normal(2000, 900, 60).round(2)
    frame = pd.DataFrame(
        {
            "région": rng.choice(["Süd", "Nord"], 60),
            "age": rng.integers(20, 70, 60),
            "income": income,
        }
    )
    frame["pain"] = np.array(PAIN)[np.digitize(income + rng.normal(0, 900, 60), [1500, 2500])]
    frame.loc[[3, 7], "income"] = np.nan
    return frame


def ordered():
    return table().astype({"pain": pd.CategoricalDtype(PAIN, True)})


def coded(missing):
    frame = table()
    codes = {
        "région": frame["région"].map({"Nord": 1, "Süd": 2}),
        "pain": frame["pain"].map(PAIN.index),
    }
    return frame.assign(
        **codes,
        income=frame["income"].astype(type(missing) if missing == -9.0 else object).fillna(missing),
    )


LABELS = {"région": {1: "Nord", 2: "Süd"}, "pain": dict(enumerate(PAIN))}
CSV = table().to_csv(index=False)
TOTALS = f"Total,{table()['age'].sum()},{table()['income'].sum():.2f},\n"


def grouped(delimiter, marks):
    frame = table()
    texts = frame["income"].map(
        lambda x: f"{x:,.2f}".translate(str.maketrans(",.", marks)), "ignore"
    )
    return frame.assign(income=texts).to_csv(index=False, sep=delimiter)


TEXTS = {
    "semicolons": table().to_csv(index=False, sep=";", decimal=","),
    "tabs": table().to_csv(index=False, sep="\t"),
    "spaces": table().to_csv(index=False, sep=" ", na_rep="NA"),
    "thousands": grouped(",", ",."),
    "german thousands": grouped(";", ".,"),
    "french thousands": grouped(";", "\u202f,"),
    "title": "Pain study, wave 1\nExported: today\n\n" + CSV,
    "padded title": "Pain study,,,\n,,,\n" + CSV,
    "sep line": "sep=;\n" + table().to_csv(index=False, sep=";"),
    "blank rows and columns": "\n".join(
        "," + line.replace(",", ",,", 1) + ",\n,,," for line in CSV.splitlines()
    ),
    "stray spaces": CSV.replace(",", " , ").replace("\n", " \r\n"),
    "totals": CSV + TOTALS,
    "footnote": CSV + TOTALS + "\nSource: the clinic\n",
    "fence": f"```csv\n{CSV}```\n",
    "row names": table().rename(index=lambda k: k + 1).to_csv(na_rep="NA", quoting=2),
    "row names with no cell": table().to_csv(index_label=False),
    "case": CSV.replace("Nord", "NORD", 2).replace("mild", "Mild", 1),
}


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("inner/data.csv", content)
    return file.getvalue()


BYTES = {
    **{f"{name}.csv": text.encode() for name, text in TEXTS.items()},
    **{f"{name}.txt": CSV.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    "a.csv.gz": gzip.compress(CSV.encode()),
    "a.csv.bz2": bz2.compress(CSV.encode()),
    "a.csv.xz": lzma.compress(CSV.encode()),
    "a.zip": zipped(CSV),
}
WRITERS = {
    "a.xlsx": lambda path: table().to_excel(path, index=False, startrow=2, startcol=1),
    "a.ods": lambda path: table().to_excel(path, engine="odf"),
    "a.dta": lambda path: pyreadstat.write_dta(
        coded("a"), path, variable_value_labels=LABELS, missing_user_values={"income": ["a"]}
    ),
    "a.xpt": lambda path: pyreadstat.write_xport(
        table().rename(columns={"région": "region"}), path
    ),
}
ORDERED_WRITERS = {
    "a.parquet": lambda path: ordered().to_parquet(path),
    "b.parquet": lambda path: (
        pl.from_pandas(table()).cast({"pain": pl.Enum(PAIN)}).write_parquet(path)
    ),
    "a.sav": lambda path: pyreadstat.write_sav(
        coded(-9.0),
        path,
        variable_value_labels=LABELS,
        missing_ranges={"income": [-9]},
        variable_measure={"pain": "ordinal"},
    ),
}


def assert_same_fit(data, model=MODEL):
    fit, clean = cg.fit(model, data), cg.fit(MODEL, ordered())
    assert (fit.n, fit.loglik) == (clean.n, pytest.approx(clean.loglik, abs=1e-8))
    np.testing.assert_allclose(fit.effects()["estimate"], clean.effects()["estimate"], 1e-8)
    assert list(fit.effects()["contrast"]) == list(clean.effects()["contrast"])
    assert len(data.variables) == 4


@pytest.mark.parametrize("name", BYTES)
def test_text_in_every_form(name, tmp_path):
    (tmp_path / name).write_bytes(BYTES[name])
    assert_same_fit(cg.read(tmp_path / name, ordinal={"pain": PAIN}))


@pytest.mark.parametrize("name", [*WRITERS, *ORDERED_WRITERS])
def test_the_files_of_other_programs(name, tmp_path):
    (WRITERS | ORDERED_WRITERS)[name](tmp_path / name)
    data = cg.read(tmp_path / name, ordinal={"pain": PAIN} if name in WRITERS else None)
    assert_same_fit(data, [step.replace("é", "e") for step in MODEL] if name == "a.xpt" else MODEL)
    codes = [note.code for note in data.remarks]
    assert ("declared missing" in codes) == (name in ("a.sav", "a.dta"))


@pytest.mark.parametrize(
    "make",
    [
        lambda: ordered().convert_dtypes(),
        lambda: ordered().astype({"age": "int64[pyarrow]", "income": "double[pyarrow]"}),
        lambda: pa.Table.from_pandas(ordered()),
        lambda: pl.from_pandas(table()).cast({"pain": pl.Enum(PAIN), "région": pl.Categorical}),
        lambda: pl.from_pandas(table()).cast({"pain": pl.Enum(PAIN)}).lazy(),
    ],
)
def test_frames_of_every_library(make):
    assert_same_fit(cg.read(make()))


def test_tables_of_counts_in_every_shape():
    frame = ordered()[["région", "pain"]]
    crossed = pd.crosstab(frame["région"], frame["pain"])
    sources = [
        cg.read(crossed),
        cg.read(pd.crosstab(frame["région"], frame["pain"], margins=True), ordinal={"pain": PAIN}),
        cg.read(frame.value_counts()),
        cg.read(crossed.to_numpy(), levels={"région": ["Nord", "Süd"]}, ordinal={"pain": PAIN}),
    ]
    for data in sources:
        pd.testing.assert_frame_equal(
            *(cg.fit("pain ~ région", own).effects() for own in (data, frame))
        )
    with pytest.raises(cg.DataError, match=r"shape \(2, 3\)"):
        cg.read(crossed.to_numpy())
    with pytest.raises(cg.DataError, match="whole numbers"):
        cg.read(crossed / 7)


def test_standard_input_and_a_closed_pipe():
    command = [sys.executable, "-m", "chaingraph", "fit", "-", "income ~ age"]
    done = subprocess.run(command, input=CSV.encode(), capture_output=True, check=True)
    assert b"Left out 2 of 60" in done.stdout
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as process:
        process.stdout.close()
        process.stdin.write(CSV.encode())
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_large_file_is_read_as_a_small_one_is(tmp_path, monkeypatch):
    monkeypatch.setattr("chaingraph.data.files.delimited._SMALL", 0)
    monkeypatch.setattr("chaingraph.data.files.delimited._CELLS_AT_ONCE", 100)
    for name in TEXTS:
        test_text_in_every_form(f"{name}.csv", tmp_path)


def test_what_is_left_out_is_said(csv):
    data = cg.read(csv(TEXTS["title"] + TOTALS + "\nSource: the clinic\n"))
    figures = {note.code: note.figures for note in data.remarks}
    assert figures["rows above the names"]["first"].startswith("Pain study")
    assert figures["row of totals"] == {"end": "last"}
    assert figures["line below the table"] == {"text": "Source: the clinic"}


def test_a_row_of_units_stops_with_the_option_that_settles_it(csv):
    head, rest = CSV.split("\n", 1)
    path = csv(f"{head}\n,years,EUR,\n{rest}Mean,44,2000,\n")
    with pytest.raises(cg.DataError, match="skip=2"):
        cg.read(path)
    assert_same_fit(cg.read(path, skip=[2, -1], ordinal={"pain": PAIN}))


def test_a_workbook_with_several_sheets_asks_which(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as writer:
        table().head(5).to_excel(writer, sheet_name="pilot")
        table().to_excel(writer, sheet_name="main")
    with pytest.raises(cg.DataError, match="'pilot' and 'main'"):
        cg.read(path)
    assert cg.read(path, sheet="main").n == cg.read(path, sheet=2).n == 60


def test_value_labels_on_measurements_and_on_the_ends_of_a_scale(tmp_path):
    frame = pd.DataFrame({"age": [*range(20, 39), 999], "mood": [1, 2, 3, 4, 5] * 4})
    labels = {"age": {999: "refused"}, "mood": {1: "sad", 5: "glad"}}
    pyreadstat.write_sav(frame, path := tmp_path / "a.sav", variable_value_labels=labels)
    assert cg.read(path).missing("age") == 1
    doubtful = {"age": {999: "see notes"}}
    pyreadstat.write_sav(frame, other := tmp_path / "b.sav", variable_value_labels=doubtful)
    with pytest.raises(cg.DataError, match="999 as 'see notes'"):
        cg.fit("age ~ mood", other)
    for code in (999, "refused"):
        data = cg.read(path, na={"age": [code]})
        assert (data.missing("age"), data.levels) == (1, {"mood": ["sad", 2, 3, 4, "glad"]})
    assert cg.read(path, continuous="age, mood").to_frame()["mood"].sum() == 60


@pytest.mark.parametrize(
    "column",
    [
        {"visit": ["2020-01-05", "2020-02-05"] * 30},
        {"visit": ["5 Jan 2020", "March 3, 2021"] * 30},
        {"visit": pd.date_range("2020-01-01", periods=60).strftime("%Y%m%d").astype(int)},
        {"Subject": np.arange(60) * 7},
        {"patient_id": np.arange(60) // 3},
        {"X": np.arange(1, 61)},
    ],
)
def test_dates_and_identifiers_are_set_aside(column):
    data = cg.read(table().assign(**column), cluster=False)
    assert list(data.set_aside) == list(column) == [data.remarks[-1].figures["column"]]
    assert data.remarks[-1].code in ("dates", "identifier", "named like an identifier")


@pytest.mark.parametrize(
    "name", [*WRITERS, *ORDERED_WRITERS, "a.csv.gz", "a.zip", "a.sas7bdat", "a.xls"]
)
def test_a_damaged_file_is_refused(name, tmp_path):
    path = tmp_path / name
    (WRITERS | ORDERED_WRITERS).get(name, lambda p: p.write_bytes(BYTES.get(name, b"x" * 999)))(
        path
    )
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(cg.DataError, match=name):
        cg.read(path)


CELLS = [
    "a",
    "b",
    "A",
    "n",
    "1",
    "2",
    "0",
    "1.5",
    "1,5",
    "1.000",
    "-",
    "NA",
    "",
    " ",
    "Total",
    "1e999",
    "é",
    '"',
    "\0",
    "2020-01-01",
    "```",
]


@settings(max_examples=300)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=4), max_size=7),
    st.sampled_from([",", ";", "\t", " "]),
    st.sampled_from(
        [{}, {}, {"skip": -1}, {"skip": 1}, {"decimal": ","}, {"discrete": "a"}, {"count": "b"}]
    ),
)
def test_any_text_gives_data_or_an_error(rows, delimiter, options):
    try:
        data = cg.read(io.StringIO("\n".join(map(delimiter.join, rows))), **options)
    except cg.Error:
        return
    assert 0 < len(data.table) < len(rows)
    assert str(data.n) in str(data).replace(",", "")


@given(
    st.binary(max_size=60), st.sampled_from(["csv", "xlsx", "sav", "dta", "parquet", "gz", "zip"])
)
def test_any_bytes_give_data_or_an_error(content, ending):
    file = io.BytesIO(content)
    file.name = f"a.{ending}"
    try:
        assert cg.read(file).n > 0
    except cg.Error:
        return


@given(
    st.integers(0, 10_000), st.integers(2, 5), st.integers(3, 30), st.sampled_from([",", ";", "\t"])
)
def test_a_clean_file_gives_what_its_frame_gives(seed, width, n, delimiter):
    rng = np.random.default_rng(seed)
    kinds = [
        lambda: rng.choice(["yes", "no", "don't know", "a, b; c"], n),
        lambda: rng.integers(0, rng.choice([2, 5, 500]), n),
        lambda: rng.normal(size=n).round(4),
    ]
    frame = pd.DataFrame({f"v{j}": kinds[rng.integers(3)]() for j in range(width)})
    frame = frame.mask((rng.random(frame.shape) < 0.15) & (np.arange(width) > 0))
    found, expected = (
        cg.read(own).to_frame()
        for own in (io.StringIO(frame.to_csv(index=False, sep=delimiter)), frame)
    )
    pd.testing.assert_frame_equal(found, expected)


def from_text(text, **options):
    return cg.read(io.StringIO(text.replace(" / ", "\n") + "\n"), **options)


def test_a_delimiter_at_the_end_of_each_row_of_data_shifts_nothing():
    data = from_text("x,y,z / 1.5,7.2,3.3, / 2.5,9.1,4.4, / 3.5,8.3,6.1, / 4.5,12.9,7.7,")
    assert data.to_frame().iloc[0].to_dict() == {"x": 1.5, "y": 7.2, "z": 3.3}


CELLS = "m,y,3 / m,n,4 / f,y,10 / f,n,9"


@pytest.mark.parametrize(
    "rows",
    [
        f"{CELLS} / Total (N),,26",
        f"{CELLS} / Total,-,26",
        f"Total,,26 / {CELLS}",
        f"{CELLS} /  / Source: Smith, Jones",
        f"{CELLS} / (4 rows)",
    ],
)
def test_what_sums_up_a_table_is_not_counted(rows):
    assert from_text(f"sex,smoke,count / {rows}").n == 26


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age,weight / 20,60,0 / 21,61,1 / 25,70,5", "3 cells, but there are 2 names"),
        (f"sex,smoke,count / m,Subtotal,7 / f,Subtotal,19 / {CELLS}", "count everyone twice"),
        (f"sex,smoke,count / {CELLS} / Both,y,13 / Both,n,13", "count everyone twice"),
        (",yes,no / m,30,10 / f,20,25", "cross table"),
        (f"sex,smoke,len / {CELLS}", "Is len the number"),
        ("g\tcount / a\t1.000 / b\t2.000 / c\t350", "decimals or thousands"),
        ('a,b,c / u,v,w / "u,v,w / u,v,w / "u,v,w / u,v,w', "runs over whole rows"),
        ("23,170,65 / 30,171,66 / 31,172,67", "look like data"),
        ("A,B / A,b / a,B / a,b", "header=1"),
    ],
)
def test_doubtful_layouts_are_named(text, message):
    with pytest.raises(cg.DataError, match=message):
        from_text(text)


def test_a_column_without_a_name_is_set_aside():
    data = from_text("who,,y / p0,0,0.5 / p1,3,1.5 / p2,4,2.5 / p3,9,7.5")
    assert "Column 2 has values but no name" in data.faults["(column 2)"]


def test_what_only_looks_like_a_header_or_a_total_is_kept():
    assert from_text("A,B / A,b / a,B / a,b", header=1, discrete="A, B").n == 3
    assert from_text("visits,g / 1,a / 0,b / 2,a / 0,b / 1,a / 4,").n == 6
    assert from_text("eats,g,count / all,a,7 / all,b,3 / some,a,3 / some,b,7").n == 20


def test_cells_merged_downwards_hold_in_each_row(tmp_path):
    frame = from_text(f"sex,smoke,count / {CELLS}").to_frame()
    frame.set_index(["sex", "smoke"]).to_excel(tmp_path / "merged.xlsx")
    assert cg.read(tmp_path / "merged.xlsx").to_frame().equals(frame)
    frame.set_index(["sex", "smoke"]).to_excel(tmp_path / "merged.ods", engine="odf")
    with pytest.raises(cg.DataError, match="merged downwards"):
        cg.read(tmp_path / "merged.ods")


def test_people_in_wide_form_are_not_taken_for_counts():
    wide = pd.DataFrame(np.arange(80).reshape(40, 2) % 5).rename_axis(index="id", columns="item")
    with pytest.raises(cg.DataError, match="count=False"):
        cg.read(wide)


def test_an_arrow_dictionary_keeps_its_order():
    pain = pa.DictionaryArray.from_arrays([0, 2, 1, 0], PAIN, ordered=True)
    data = cg.read(pa.table({"pain": pain}).to_pandas(types_mapper=pd.ArrowDtype))
    assert (data.ordinal, data.levels) == (["pain"], {"pain": PAIN})


def test_dates_with_a_stray_word_are_set_aside():
    days = [f"2020-01-{day:02}" for day in range(1, 11)] + ["unknown"]
    assert cg.read({"day": days * 4, "y": [0, 1] * 22}).discrete == ["y"]
