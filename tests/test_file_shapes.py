"""Exports, broken rows and odd folders: no row is lost, shifted or revived in silence."""

import bz2
import csv
import gzip
import io
import json
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import chaingraph as cg
from chaingraph.cli import main
from chaingraph.data.files import delimited, extents


def people(n=60):
    rng = np.random.default_rng(0)
    columns = {"sex": rng.choice(["f", "m"], n), "age": rng.integers(18, 65, n)}
    return pd.DataFrame(columns | {"y": rng.normal(size=n).round(3)})


def rows_of(frame):
    return [list(frame), *frame.to_numpy(dtype=object).tolist()]


def saved(folder, rows, ending="csv"):
    path = folder / f"data.{ending}"
    if ending == "csv":
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    else:
        engine = "odf" if ending == "ods" else None
        pd.DataFrame(rows).to_excel(path, header=False, index=False, engine=engine)
    return path


def from_lines(lines, **options):
    return cg.read(io.StringIO("\n".join(lines) + "\n"), **options)


def lines_of(frame):
    return frame.to_csv(index=False).splitlines()


@pytest.mark.parametrize("write", ["write_sav", "write_dta", "write_xport"])
def test_labels_come_from_the_file_unless_they_are_given(tmp_path, write):
    path = tmp_path / f"a.{write[-3:].replace('ort', 'xpt')}"
    getattr(pyreadstat, write)(people(), path, column_labels={"age": "Age now", "y": "Score"})
    assert cg.read(path).labels == {"age": "Age now", "y": "Score"}
    data = cg.read(path, labels={"sex": "Sex at birth", "age": "Years", "y": ""})
    assert data.labels == {"sex": "Sex at birth", "age": "Years"}
    assert data.subset(data.to_frame()["age"] > 30).labels == data.labels
    assert data.complete(["age", "y"]).labels == {"age": "Years"}
    with pytest.raises(cg.DataError, match="Did you mean 'age'"):
        cg.read(path, labels={"Age": "Years"})


def test_stored_rows_keep_their_labels(tmp_path):
    people().to_parquet(path := tmp_path / "a.parquet")
    data = cg.read(path, lazy=True, labels={"sex": "Sex", "y": "Score"})
    assert data.in_memory(["sex"]).labels == data.complete(["sex"]).labels == {"sex": "Sex"}


def test_the_command_line_takes_labels(tmp_path, capsys):
    path = str(saved(tmp_path, rows_of(people())))
    with pytest.raises(SystemExit):
        main(["fit", path, "y ~ age", "--label", "y=Score, in all", "--label", "agee=Years"])
    assert "'agee', named in `labels`" in capsys.readouterr().err


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("kept", [(0, 1, 2), (0, 1), (0, 2)], ids=str)
def test_qualtrics(tmp_path, ending, kept):
    frame = people().set_axis(["Q1", "Q2", "Q3"], axis="columns")
    names = ["StartDate", "IPAddress", *frame]
    header = [
        names,
        ["Start Date", "IP Address", "Your sex?", "Your age,\nin years?", "Score"],
        [json.dumps({"ImportId": name}) for name in names],
    ]
    body = [["2024-03-01", f"192.0.2.{k}", *row] for k, row in enumerate(rows_of(frame)[1:])]
    data = cg.read(saved(tmp_path, [*(header[k] for k in kept), *body], ending))
    assert_frame_equal(data.to_frame(), cg.read(frame).to_frame())
    assert data.labels.get("Q2") == ("Your age, in years?" if 1 in kept else None)
    assert "who answered" in data.set_aside["IPAddress"]


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("start", [0, 1], ids=["with an identifier", "without"])
def test_survey_monkey(tmp_path, ending, start):
    first = ["Respondent ID", "Sex?", "Age?", "Rate these", "", ""]
    second = ["", "Response", "Open-Ended Response", "Speed", "Price", "Help"]
    body = [[11400000 + k, *row, k % 2, k % 3] for k, row in enumerate(rows_of(people())[1:])]
    data = cg.read(saved(tmp_path, [row[start:] for row in (first, second, *body)], ending))
    parts = [f"Rate these - {part}" for part in second[3:]]
    assert (data.n, list(data.variables)) == (60, ["Sex?", "Age?", *parts])
    assert data.to_frame()[parts[0]].tolist() == people()["y"].tolist()


def test_a_first_patient_who_responds_is_no_header():
    lines = ["week 4,week 8", "Response,Response", *["Stable,Response", "Response,Stable"] * 9]
    assert from_lines(lines).n == 19


def test_redcap_numbers_the_wording_that_repeats(tmp_path):
    rows = [[k, *row, "Complete", "Unverified"] for k, row in enumerate(rows_of(people())[1:])]
    names = ["Record ID", "Sex", "Score", "Score", "Complete?", "Complete?"]
    frame = cg.read(saved(tmp_path, [names, *rows])).to_frame()
    assert frame["Score (2)"].tolist() == people()["y"].tolist()


@pytest.mark.parametrize("ending", ["csv", "xlsx"])
@pytest.mark.parametrize("name", ["", "sex"])
def test_a_badly_named_column_matters_only_if_it_is_used(tmp_path, ending, name):
    frame = people().assign(other=[f"street {k}" for k in range(60)], who=[*"ab"] * 30)
    path = saved(tmp_path, [["sex", "age", "y", name, "who"], *rows_of(frame)[1:]], ending)
    found = cg.read(path, columns=["age", "y"]).to_frame()
    assert_frame_equal(found, cg.read(frame[["age", "y"]]).to_frame())
    with pytest.raises(cg.DataError, match="named 'sex'" if name else "Column 4 has values"):
        cg.read(path, columns=[name or "(column 4)"])


def test_a_row_of_dashes_is_nobody_and_padding_makes_no_level():
    names, first, *rest = lines_of(people())
    data = from_lines([names, ",-,-", first.replace(",", "\0,", 1), *rest])
    assert_frame_equal(data.to_frame(), cg.read(people()).to_frame())


def test_no_person_becomes_the_header():
    rows = [f"p{k},{row.sex},{row.age}" for k, row in enumerate(people().itertuples())]
    with pytest.raises(cg.DataError, match="look like data"):
        from_lines(rows)
    for names in ("name,sex,2020", "name,sex,age"):
        assert from_lines([names, *rows]).n == 60


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("lost", [0, 1])
@pytest.mark.parametrize("rows", [[11], [11, 21, 31, 41]], ids=str)
def test_a_row_that_lacks_a_cell_is_named(lost, rows, large, monkeypatch):
    monkeypatch.setattr(delimited, "_SMALL", 0 if large else 10**6)
    lines = ["A title", "", *lines_of(people())]
    for row in rows:
        cells = lines[row - 1].split(",")
        lines[row - 1] = ",".join(cells[:lost] + cells[lost + 1 :])
    with pytest.raises(cg.DataError, match=r"Row 11 has 2 of the 3 cells.*skip=\[11"):
        from_lines(lines)
    rest = people().drop(index=[row - 4 for row in rows]).reset_index(drop=True)
    assert_frame_equal(from_lines(lines, skip=rows).to_frame(), cg.read(rest).to_frame())


def test_rows_may_leave_off_their_empty_cells_where_that_is_plain():
    items = pd.DataFrame(np.random.default_rng(0).integers(1, 6, (60, 3)), columns=[*"abc"])
    for frame, gaps, plain in [
        (people(), [5], True),
        (items, [5, 9, 20], True),
        (items, [5], False),
    ]:
        frame = frame.astype(object)
        frame.iloc[gaps, -1] = None
        lines = [line.rstrip(",") for line in lines_of(frame)]
        if plain:
            data = from_lines(lines)
            assert_frame_equal(data.to_frame(), from_lines(lines_of(frame)).to_frame())
            assert (data.remarks[0].code, data.remarks[0].figures["first"]) == ("short rows", 7)
        else:
            with pytest.raises(cg.DataError, match="Row 7"):
                from_lines(lines)


@pytest.mark.parametrize("closing", ['m,40,1,5 ft 2"', '"m",40,1,ok', "m,40,1,ok"])
@pytest.mark.parametrize("opening", ['f,30,1,"oops', '"f,30,1,ok'])
@pytest.mark.parametrize("gap", [1, 20])
def test_a_stray_quote_is_named(opening, closing, gap):
    lines = lines_of(people().assign(remark="ok"))
    lines[11], lines[11 + gap] = opening, closing
    with pytest.raises(cg.DataError, match=r"(?i)row 12|line 12"):
        from_lines(lines, columns=["age", "y"])


@pytest.mark.parametrize("large", [False, True])
def test_clusters_that_look_like_decimals_keep_their_spelling(large, monkeypatch):
    monkeypatch.setattr(delimited, "_SMALL", 0 if large else 10**6)
    homes = [f"{street}.{number}" for street in range(1, 8) for number in range(1, 13)]
    lines = ["home,y", *(f"{home},{k % 3}" for k, home in enumerate(homes * 2))]
    assert from_lines(lines, cluster="home").design.size.clusters == 84  # 1.1 is not 1.10


@pytest.mark.parametrize("large", [False, True])
def test_parsed_measurements_settle_the_decimal_mark_as_their_text_does(large, monkeypatch):
    monkeypatch.setattr(delimited, "_SMALL", 0 if large else 10**6)
    values = np.random.default_rng(0).normal(size=400).round(2)
    lines = ["x,pay", *(f'{x},"{1 + k % 40},500"' for k, x in enumerate(values))]
    found = from_lines(lines)
    monkeypatch.setattr(delimited, "are_plain_measurements", lambda _: False)
    wanted = from_lines(lines)
    assert found.to_frame()["pay"].max() == 40_500
    assert found.notes == wanted.notes
    assert_frame_equal(found.to_frame(), wanted.to_frame())


@pytest.mark.parametrize("last", ["1,2,3", "1,,NA", "1,2.5,3", '"1", 2,3', "Total,,"])
def test_whole_numbers_in_a_large_file_are_read_as_in_a_small_one(last, monkeypatch):
    lines = ["A title", "", "u,v,w", *["1,2,10", "0,,2", "", "1,3,2"] * 200, last]
    wanted = from_lines(lines)
    monkeypatch.setattr(delimited, "_SMALL", 0)
    monkeypatch.setattr(delimited, "_CELLS_AT_ONCE", 100)
    found = from_lines(lines)
    assert found.notes == wanted.notes
    assert_frame_equal(found.to_frame(), wanted.to_frame())


def test_prose_may_have_lines_and_commas():
    frame = people().assign(remark=["Well, yes, I do,\nbut, then, no", "fine", "a\n\nb"] * 20)
    assert from_lines([frame.to_csv(index=False)]).n == 60


@pytest.mark.parametrize(
    ("levels", "encoding", "given"),
    [(["à", "é"], "cp1252", None), (["ő", "ř"], "iso8859-2", "latin-2")],
)
def test_short_accented_levels(levels, encoding, given):
    content = people().assign(g=levels * 30).to_csv(index=False).encode(encoding)
    assert cg.read(io.BytesIO(content), encoding=given).levels["g"] == levels


def test_bytes_in_another_encoding_are_a_fault_of_their_column():
    frame = people().assign(city=["Genève", "Zürich"] * 30, remark=["ok"] * 59 + ["caf#"])
    content = frame.to_csv(index=False).encode().replace(b"#", b"\xe9")
    assert cg.read(io.BytesIO(content), columns=["age", "y"]).n == 60
    with pytest.raises(cg.DataError, match=r"city .* row 2.*encoding='utf-8'"):
        cg.read(io.BytesIO(content), columns="city")
    with pytest.raises(cg.DataError, match=r"remark .* row 61"):
        cg.read(io.BytesIO(content), encoding="utf-8", columns="remark")
    data = cg.read(io.BytesIO(content), encoding="utf-8", columns="city")
    assert data.levels == {"city": ["Genève", "Zürich"]}


def test_files_that_were_joined_in_two_encodings_do_not_split_a_level():
    names, *rows = lines_of(people().assign(city=["Genève", "Zürich"] * 30))
    content = "\n".join([names, *rows[:30], ""]).encode() + "\n".join(rows[30:]).encode("cp1252")
    data = cg.read(io.BytesIO(content))
    assert cg.fit("y ~ age", data).n == 60
    for use in (lambda: cg.fit("y ~ city", data), lambda: data.levels["city"]):
        with pytest.raises(cg.DataError, match=r"city .* one encoding"):
            use()


def test_a_byte_that_suits_no_encoding_is_a_fault_of_its_column():
    frame = people().assign(city=["Genève", "Ávila"] * 30, remark=["ok"] * 59 + ["caf#"])
    data = cg.read(io.BytesIO(frame.to_csv(index=False).encode().replace(b"#", b"\xe9")))
    assert (data.n, data.levels["city"], list(data.faults)) == (60, ["Genève", "Ávila"], ["remark"])


@pytest.mark.parametrize(
    "header",
    [
        [["Respondent ID", "Which?", ""], ["", "Bus", "Car"]],
        [["Sex?", "Which?", ""], ["Response", "Bus", "Car"]],
    ],
    ids=["only boxes", "no identifier"],
)
def test_the_wording_of_boxes_to_tick_is_not_a_person(tmp_path, header):
    firsts = people()["sex"] if header[1][0] else range(1000, 1060)
    body = [[first, "Bus" * (k % 2), "Car" * (k % 3 == 0)] for k, first in enumerate(firsts)]
    path = saved(tmp_path, [*header, *body])
    for source in (path, pd.read_csv(path)):
        data = cg.read(source)
        assert (data.n, data.missing("Which? - Bus"), data.missing("Which? - Car")) == (60, 30, 40)


def test_an_export_that_pandas_has_loaded_is_read_like_its_file(tmp_path):
    names, *body = rows_of(people())
    codes = [json.dumps({"ImportId": name}) for name in names]
    data = cg.read(pd.read_csv(saved(tmp_path, [names, ["Sex?", "Age?", "Score?"], codes, *body])))
    assert data.labels == {"sex": "Sex?", "age": "Age?", "y": "Score?"}
    assert_frame_equal(data.to_frame().reset_index(drop=True), cg.read(people()).to_frame())


@pytest.mark.parametrize("ending", ["sav", "dta"])
def test_a_bad_byte_in_a_statistical_file_is_a_fault_of_its_column(tmp_path, ending):
    frame = people().assign(remark=["S#o#o"] + ["bem"] * 59, ill=["não", "sim"] * 30)
    getattr(pyreadstat, f"write_{ending}")(frame, path := tmp_path / f"a.{ending}")
    path.write_bytes(path.read_bytes().replace(b"S#o#o", b"S\xe3o#o"))
    assert cg.read(path, columns=["ill", "y"]).levels == {"ill": ["não", "sim"]}
    with pytest.raises(cg.DataError, match="remark has text"):
        cg.read(path, columns=["remark"])


def test_a_merged_block_holds_in_its_rows_and_makes_none(tmp_path):
    frame = people(20).assign(site=["north"] * 10 + ["south"] * 10, arm=[""] * 10 + ["b"] * 10)
    book = openpyxl.load_workbook(saved(tmp_path, rows_of(frame.iloc[:, ::-1]), "xlsx"))
    book.active.merge_cells("B2:C11")
    book.active["A23"] = "Source: the clinic"
    book.active.merge_cells("A23:D26")
    book.save(tmp_path / "a.xlsx")
    assert cg.read(tmp_path / "a.xlsx").to_frame()["site"].tolist() == frame["site"].tolist()


def test_a_far_cell_is_refused_only_if_it_has_a_value_in_the_sheet_that_is_read(tmp_path):
    book = openpyxl.load_workbook(path := saved(tmp_path, rows_of(people()), "xlsx"))
    book.active["XFD1048576"].number_format = "0.0"
    book.active["Z900"] = " "
    book.create_sheet("R&D")["XFD1048576"] = "x"
    book.save(path)
    assert cg.read(path, sheet=1).n == 60
    with pytest.raises(cg.TooLargeError, match="'R&D' reaches to row 1,048,576 and column 16,384"):
        cg.read(path, sheet=2)


def test_a_far_cell_in_an_open_document(tmp_path):
    far = (
        b'<table:table-row table:number-rows-repeated="900000">'
        b"<table:table-cell/></table:table-row>"
        b'<table:table-row><table:table-cell table:number-columns-repeated="99"/><table:table-cell '
        b'office:value-type="float" office:value="1"/></table:table-row></table:table>'
    )
    path = tmp_path / "far.ods"
    with (
        zipfile.ZipFile(saved(tmp_path, rows_of(people()), "ods")) as old,
        zipfile.ZipFile(path, "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</table:table>", far))
    with pytest.raises(cg.TooLargeError, match="row 900,062 and column 100"):
        cg.read(path)


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zip", "xlsx"])
def test_a_file_may_unpack_only_to_the_limit(tmp_path, ending, monkeypatch):
    path, content = tmp_path / f"data.{ending}", people().to_csv(index=False).encode()
    if ending == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("data.csv", content)
    elif ending == "xlsx":
        saved(tmp_path, rows_of(people()), ending)
    else:
        path.write_bytes({"gz": gzip, "bz2": bz2, "xz": lzma}[ending].compress(content))
    assert cg.read(path).n == 60
    monkeypatch.setattr(extents, "MOST_UNPACKED", len(content) - 1)
    with pytest.raises(cg.TooLargeError, match="unpacks to over"):
        cg.read(path)


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v1.metadata.json", ".hoodie/a"])
@pytest.mark.parametrize("named", [".", "table", "table/data"])
def test_a_folder_whose_log_says_which_rows_count_is_refused(tmp_path, log, named):
    for file in (log, "data/part.parquet"):
        (tmp_path / "table" / file).parent.mkdir(parents=True)
        people().to_parquet(tmp_path / "table" / file)
    with pytest.raises(cg.DataError, match="deleted or replaced"):
        cg.read(tmp_path / named)


@pytest.mark.parametrize("lazy", [False, True])
def test_the_order_of_rows_or_files_does_not_choose_the_event(tmp_path, lazy):
    table = pa.table({"died": pa.array(["yes", "no", "no"]).dictionary_encode(), "x": [1, 2, 1]})
    pq.write_table(table, path := tmp_path / "a.parquet")
    assert cg.read(path, lazy=lazy).levels["died"] == cg.read(table).levels["died"] == ["no", "yes"]
    chosen = pd.DataFrame({"died": pd.Categorical(["no", "yes"], ["yes", "no"])})
    chosen.to_parquet(path)
    assert cg.read(path, lazy=lazy).levels["died"] == ["yes", "no"]
    (folder := tmp_path / "parts").mkdir()
    for k, level in enumerate(["yes", "no"]):
        pd.DataFrame({"died": pd.Categorical([level] * 3)}).to_parquet(folder / f"{k}.parquet")
    assert cg.read(folder, lazy=lazy).levels["died"] == ["no", "yes"]


def test_lazy_and_eager_reads_agree_on_empty_rows_and_repeated_names(tmp_path):
    frame = people()[["sex", "y"]].mask(np.tile(np.arange(60)[:, None] % 10 == 3, 2))
    arrays = [pa.array(frame["sex"]), pa.array(frame["y"].to_numpy(), from_pandas=False)]
    pq.write_table(
        pa.table([*arrays, arrays[1], arrays[1]], ["sex", "y", "z", "z"]), tmp_path / "a.parquet"
    )
    eager, lazy = (
        cg.read(tmp_path / "a.parquet", lazy=lazy, columns=["sex", "y"]) for lazy in (False, True)
    )
    assert (lazy.n, lazy.notes) == (54, eager.notes)
    assert cg.fit("y ~ sex", lazy).loglik == pytest.approx(cg.fit("y ~ sex", eager).loglik)
