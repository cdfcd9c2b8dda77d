import json
import os

import numpy as np
import pytest
from chaingraph.loading import RECORDS
from saved_fits import FOLDER, figures, fits, people

import chaingraph as cg
from chaingraph.cli import main
from chaingraph.report.document import Notes
from chaingraph.storage import archive


def leaves(value):
    if isinstance(value, dict | list):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return [leaf for part in parts for leaf in leaves(part)]
    return [value]


@pytest.mark.parametrize("name", fits())
def test_a_loaded_fit_predicts_and_summarises_the_same(name, tmp_path):
    fit = fits()[name]()
    fit.save(tmp_path / "fit.json")
    loaded = cg.load(tmp_path / "fit.json")
    assert (loaded.model, str(loaded)) == (fit.model, str(fit))
    # An array read back may lie in memory in another order, which moves the last digit.
    found, expected = (leaves([own.to_dict(), figures(own)]) for own in (loaded, fit))
    assert found == [pytest.approx(x, rel=1e-11) if isinstance(x, float) else x for x in expected]
    loaded.save(tmp_path / "again.json")
    assert str(cg.load(tmp_path / "again.json")) == str(fit)


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.json")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_the_files_of_every_version_still_open(path):
    expected = json.loads((path.parent / "figures.txt").read_text())[path.stem]
    loaded = cg.load(path)
    assert str(loaded)
    for name, found in figures(loaded).items():
        if name == "model":
            assert found == expected[name]
        else:
            np.testing.assert_allclose(
                np.array(found, float), np.array(expected[name], float), 1e-7, 1e-9
            )


def test_the_kept_files_hold_every_kind_of_record():
    files = (FOLDER / f"version-{archive.VERSION}").glob("*.json")
    kinds = {entry["kind"] for path in files for entry in json.loads(path.read_text())["values"]}
    assert not set(map(archive.record_name, RECORDS)) - kinds


def test_a_file_holds_no_person(tmp_path):
    frame = people()
    cg.fit(["[x]", "[a x][b x][a b]"], frame).save(tmp_path / "fit.json")
    text = (tmp_path / "fit.json").read_text()
    assert sum(repr(value) in text for value in frame["x"]) <= 3  # the quartiles


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: text.replace('"n": 90, "loglik": -', '"n": 91, "loglik": -'), "is damaged"),
        (lambda text: text.replace('"version": 1', '"version": 99'), "Upgrade chaingraph"),
        (lambda text: "[1, 2]", "not a saved fit"),
        (lambda text: "a,b\n1,2\n", "not a saved fit"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(change, message, tmp_path):
    path = tmp_path / "fit.json"
    cg.fit("[a b]", people()).save(path)
    path.write_text(change(path.read_text()))
    with pytest.raises(cg.DataError, match=message):
        cg.load(path)


def test_a_file_can_name_only_the_records_of_a_fit(tmp_path):
    archive.save(Notes([]), tmp_path / "other.json", {})
    with pytest.raises(cg.DataError, match="is damaged"):
        cg.load(tmp_path / "other.json")


def test_a_write_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "fit.json"
    path.write_text("old")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(cg.Error, match="No space left"):
        cg.fit("[a b]", people()).save(path)
    assert [own.read_text() for own in tmp_path.iterdir()] == ["old"]


def test_the_command_line_saves_and_shows(tmp_path, capsys):
    main(
        [
            "fit",
            "example:weck",
            ".^2",
            "--save",
            str(tmp_path / "f.json"),
            "--graph",
            str(tmp_path / "g.svg"),
        ]
    )
    shown = capsys.readouterr().out
    main(["show", str(tmp_path / "f.json")])
    assert capsys.readouterr().out == shown
    assert "changed_school" in (tmp_path / "g.svg").read_text()
