"""Tables saved for Word and Excel, read back."""

import csv
import os

import docx
import numpy as np
import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import chaingraph as cg
from chaingraph.cli import main
from chaingraph.report.document import Section

LEVELS = [
    "=1+1",
    "007",
    "1-2",
    "+A1",
    "-A1",
    "@SUM(A1)",
    "1e5",
    "12",
    "#N/A",
    "_x0041_",
    "<r>&</r>",
]
SHOWN = [*LEVELS, r"a\x07b\tc"]


@pytest.fixture(scope="module")
def table():
    levels, rng = [*LEVELS, "a\x07b\tc"], np.random.default_rng(0)
    frame = pd.DataFrame({"=2+2": levels * 120, "x": rng.normal(-5, 1, 1440)})
    data = cg.read(frame.assign(g=rng.choice(["a", "b"], 1440)), levels={"=2+2": levels}, na=[])
    return cg.describe(data, by="g")


def sheets(path):
    book = CalamineWorkbook.from_path(str(path))
    return [
        book.get_sheet_by_name(name, load_merged_cells=False).to_python()
        for name in book.sheet_names
    ]


def test_in_a_workbook_text_is_text_and_figures_are_numbers(table, tmp_path):
    table.save_tables(path := tmp_path / "table.xlsx")
    [rows] = sheets(path)
    assert [row[0] for row in rows[3:16]] == ["=2+2, n (%)", *SHOWN]
    assert rows[2][1:4] == [1440, *table.groups.values()]
    assert rows[3][4] == round(table.smd["=2+2"], 2)
    assert rows[4][1] == "120 (8.3)"
    cells = [cell for row in openpyxl.load_workbook(path).active for cell in row]
    assert {cell.data_type for cell in cells} == {"s", "n"}


def test_levels_stay_text_in_any_column_of_any_summary(tmp_path):
    frame = pd.DataFrame(
        {
            "name": ["1", "2"],
            "code": ["007", "123"],
            "dose": ["1-2", "3"],
            "level": ["1.10", "1.1"],
            "estimate": ["-1,234.50", "1.20e-07"],
            "share": ["12.5%", "–"],
            "p": ["< 0.0001", "0.030"],
        }
    )
    cg.Summary("Any", Section("One", frame)).save_tables(path := tmp_path / "any.xlsx")
    assert sheets(path)[0][2:] == [
        ["1", "007", "1-2", "1.10", -1234.5, 0.125, "< 0.0001"],
        ["2", "123", "3", "1.1", 1.2e-7, "–", 0.03],
    ]


def test_no_text_of_a_csv_starts_a_formula(table, tmp_path):
    table.save_tables(path := tmp_path / "table.csv")
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.reader(file, quoting=csv.QUOTE_NONNUMERIC))
    texts = [cell for row in rows for cell in row if isinstance(cell, str)]
    assert not [text for text in texts if text.strip().startswith(tuple("=+-@"))]
    assert [row[0].strip().removeprefix("'") for row in rows[3:15]] == SHOWN
    assert rows[1][1] == 1440
    assert rows[-1][1].startswith("−5.0")


def test_a_document_has_the_caption_the_cells_and_the_footnotes(table, tmp_path):
    table.save_tables(path := tmp_path / "table.docx")
    document = docx.Document(path)
    caption, footnotes = (paragraph.text for paragraph in document.paragraphs)
    assert caption == "Table 1. Characteristics of the people, by g"
    assert "SMD, absolute standardised" in footnotes
    [written] = document.tables
    assert [row.cells[0].text for row in written.rows[3:15]] == SHOWN
    assert written.rows[1].cells[1].text == "1,440"


def test_any_result_saves_all_its_tables_or_one(nhefs, tmp_path):
    fit = cg.fit("gain ~ quit + age", nhefs)
    captions = list(fit.tables())
    fit.save_tables(path := tmp_path / "fit.xlsx")
    assert [rows[0][0] for rows in sheets(path)] == captions
    fit.save_tables(path, captions[-1])
    assert [rows[0][0] for rows in sheets(path)] == captions[-1:]
    with pytest.raises(cg.ModelError, match="no table 'nothing'"):
        fit.save_tables(path, "nothing")
    with pytest.raises(cg.Error, match=r"must end in \.docx, \.xlsx or \.csv"):
        fit.save_tables(tmp_path / "fit.doc")


def test_a_failure_leaves_the_old_file_whole(table, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "table.xlsx").write_text("old")
    with pytest.raises(cg.TooLargeError, match="too long"):
        cg.Summary("", Section("", pd.DataFrame({"a": ["x" * 40_000]}))).save_tables(path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(cg.Error, match="No space"):
        table.save_tables(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("describe age sex --by quit", ["quit: yes", "799 (49.0)"]),
        ("fit died~sex+age", ["Reference", "age, per 10"]),
        ("effect quit died --order sex<quit<died", ["95% interval", "yes vs no"]),
        ("groups sex --order age<died", ["sex = male"]),
        (
            "analyse --order sex<quit<died --resamples 0 --exposure quit --outcome died",
            ["quit: yes", "The effect of quit on died", "Effects on died (yes vs no)", "Strength"],
        ),
        ("analyse --order age,weight,gain --resamples 0", ["Overall", "Strength"]),
    ],
)
def test_commands_write_their_tables(command, expected, tmp_path):
    name, *rest = command.split()
    main([name, "example:nhefs", *rest, "--tables", str(path := tmp_path / "out.xlsx")])
    assert set(expected) <= {cell for rows in sheets(path) for row in rows for cell in row}
