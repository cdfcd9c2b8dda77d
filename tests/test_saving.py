import hashlib
import json
import os
from functools import partial
from typing import get_args, get_type_hints, is_typeddict

import numpy as np
import pandas as pd
import pytest
from saved_fits import FOLDER, answer, answers, figures, fits, hard_fits, people, questions, staff

import chaingraph as cg
from chaingraph import schema
from chaingraph.cli import main
from chaingraph.families.records.arrays import restore_table
from chaingraph.families.regression.responses.choice import RESPONSES
from chaingraph.storage.loading import MIGRATIONS

FITS = fits() | hard_fits()
KEPT = sorted(FOLDER.glob("*/*.json"))
NUMBERS = ["age", "bp", "pay", "weight"]
SETTINGS = ["region", "job", "school"]


def leaves(value):
    if isinstance(value, dict | list):
        parts = [*value, *value.values()] if isinstance(value, dict) else value
        return [leaf for part in parts for leaf in leaves(part)]
    return [value]


def records(value):
    """Every JSON object within a value."""
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from records(part)


def assert_same(actual, expected, rel=1e-9):
    """A symmetric matrix is saved as one triangle, and lines about a new origin, which rounds."""
    pairs = list(zip(leaves(actual), leaves(expected), strict=True))
    numbers = np.array([pair for pair in pairs if set(map(type, pair)) == {float}]).reshape(-1, 2)
    assert not [(x, y) for x, y in pairs if {type(x), type(y)} != {float} and x != y]
    np.testing.assert_allclose(*numbers.T, rtol=rel, atol=1e-11)


def reloaded(fit, path):
    fit.save(path)
    return cg.load(path)


def rewritten(path, change):
    """Change a file as a later release would have written it, with a checksum that holds."""
    content = json.loads(path.read_text())
    change(content["fit"])
    body = json.dumps(content["fit"], separators=(",", ":"))
    path.write_text(json.dumps(content | {"sha256": hashlib.sha256(body.encode()).hexdigest()}))


def without_withheld(result, loaded):
    """A `to_dict` with None for the moments that the loaded fit cannot list."""
    if "steps" in result:
        return result | {"steps": list(map(without_withheld, result["steps"], loaded["steps"]))}
    return result | {"moments": None} if loaded.get("moments", 0) is None else result


def everything(fit):
    asked = {question: answer(ask) for question, ask in questions(fit).items()}
    return [str(fit), fit.notes, figures(fit), asked]


@pytest.mark.parametrize("name", FITS)
def test_a_loaded_fit_answers_the_same(name, tmp_path):
    distinct = {}  # the default errors are often those of one of the other two
    for vcov in (None, "model", "robust"):
        if (name, vcov) != ("variances", "model"):  # which has a test of its own
            fit = FITS[name](vcov=vcov)
            distinct.setdefault((str(fit), str(figures(fit))), (vcov, fit))
    for vcov, fit in distinct.values():
        loaded = reloaded(fit, tmp_path / "fit.json")
        assert loaded.model == fit.model
        assert_same(everything(loaded), everything(fit))
        assert_same(result := loaded.to_dict(), without_withheld(fit.to_dict(), result))
        if vcov is None:
            assert_same(reloaded(loaded, tmp_path / "again.json").to_dict(), result)


@pytest.mark.parametrize("name", ["mixed", "links", "latent", "em", "classes", "scaled"])
def test_a_loaded_fit_simulates_the_same(name, tmp_path):
    fit = FITS[name]()
    rows = people() if fit.model.given else 50
    drawn = reloaded(fit, tmp_path / "fit.json").simulate(rows, seed=1)
    pd.testing.assert_frame_equal(drawn, fit.simulate(rows, seed=1))


@pytest.mark.parametrize("name", ["large cells", "one cell", "zeros", "classes"])
def test_moments_are_listed_where_the_cells_are_large(name, tmp_path):
    fit = FITS[name]()
    pd.testing.assert_frame_equal(
        reloaded(fit, tmp_path / "fit.json").moments(), fit.moments(), rtol=1e-9
    )


def test_searches_and_classes_keep_their_tables(tmp_path):
    for name, table in [
        ("chosen", "path"),
        ("chosen", "rivals"),
        ("collapsible", "marginal_tests"),
    ]:
        loaded = reloaded(fit := FITS[name](), tmp_path / "fit.json")
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(fit, table))
    loaded = reloaded(fit := FITS["classes"](), tmp_path / "fit.json")
    pd.testing.assert_frame_equal(loaded.profiles(), fit.profiles())


def test_notes_come_back_as_values(tmp_path):
    fit = FITS["separated"]()
    assert [note.code for note in fit.remarks] == ["separation"]
    assert reloaded(fit, tmp_path / "fit.json").remarks == fit.remarks


# Kept files


@pytest.mark.parametrize("path", KEPT, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_the_files_of_every_version_still_open(path, tmp_path):
    expected = json.loads((path.parent / "figures.txt").read_text())[path.stem]
    loaded = cg.load(path)
    assert all(name in str(loaded) for name in loaded.model.responses)
    for copy in (loaded, reloaded(loaded, tmp_path / "again.json")):
        actual = figures(copy) | ({"answers": answers(copy)} if "answers" in expected else {})
        assert_same(actual, expected, rel=1e-7)


def test_every_earlier_version_has_a_migration_and_kept_files():
    assert list(MIGRATIONS) == list(range(1, schema.VERSION))
    assert {path.parent.name for path in KEPT} == {
        f"version-{number}" for number in range(1, schema.VERSION + 1)
    }


def test_the_kept_files_hold_every_kind_of_record():
    files = (FOLDER / f"version-{schema.VERSION}").glob("*.json")
    kept = [record for path in files for record in records(json.loads(path.read_text())["fit"])]
    shapes = {(frozenset(record), record.get("kind")) for record in kept}
    kinds = [kind for kind in vars(schema).values() if is_typeddict(kind)]
    for kind in kinds:
        hints = get_type_hints(kind)
        for name in get_args(hints.get("kind")) or [None]:
            alike = [
                keys
                for keys, saved in shapes
                if kind.__required_keys__ <= keys and name in (None, saved)
            ]
            assert hints.keys() <= frozenset().union(*alike), (kind, name)
    types = {record["response_type"] for record in kept if "response_type" in record}
    assert types == RESPONSES.keys()


def test_the_manual_names_every_key():
    manual = (FOLDER.parents[1] / "docs" / "saved-fits.md").read_text(encoding="utf-8")
    kinds = filter(is_typeddict, vars(schema).values())
    assert not {key for kind in kinds for key in get_type_hints(kind) if f"`{key}`" not in manual}


def test_a_version_1_fit_gains_coefficients():
    loaded, fresh = cg.load(FOLDER / "version-1" / "mixed.json"), fits()["mixed"](vcov="model")
    assert loaded.vcov == "model"
    pd.testing.assert_frame_equal(loaded.conf_int(), fresh.conf_int(), rtol=1e-7)
    pd.testing.assert_frame_equal(loaded.cov_params(), fresh.cov_params(), rtol=1e-7)


def test_a_version_1_latent_fit_knows_no_covariance_between_responses():
    covariance = cg.load(FOLDER / "version-1" / "latent.json").cov_params()
    responses = covariance.index.get_level_values(0).to_numpy()
    assert (covariance.isna().to_numpy() == (responses[:, None] != responses)).all()


def test_a_version_1_fit_keeps_its_table_until_it_is_saved_again(tmp_path):
    loaded = cg.load(FOLDER / "version-1" / "tables.json")
    assert loaded.steps[2].expected("late").sum() == pytest.approx(loaded.steps[2].n)
    again = reloaded(loaded, tmp_path / "again.json")
    assert list(loaded.steps[2].given_cells.columns) == ["a", "b", "c", "k"]
    assert list(again.steps[2].given_cells.columns) == ["k"]
    assert_same(*(answer(partial(fit.steps[2].expected, "late")) for fit in (again, loaded)))
    with pytest.raises(cg.DataError, match="single people"):
        again.steps[2].expected("late, a")


# No one's row


@pytest.mark.parametrize("name", hard_fits())
def test_a_file_holds_neither_values_of_people_nor_a_table_of_them(name, tmp_path):
    FITS[name]().save(path := tmp_path / "fit.json")
    content = json.loads(path.read_text())
    numbers = np.round([x for x in leaves(content) if isinstance(x, float)], 7)
    frame = pd.concat([staff()[NUMBERS], people()[["x", "y", "z"]]], axis="columns")
    for variable, values in frame.round(7).items():
        assert values.isin(numbers).sum() <= 3, variable  # the quartiles
    for table in (record for record in records(content) if "size" in record):
        if {*table.get("grid", ()), *table.get("codes", ())} >= set(SETTINGS):
            cells = restore_table(table).margin(SETTINGS)
            # It lists only large cells, or gives probabilities in every cell alike.
            assert cells.frequencies.min() >= 5 or np.allclose(cells.frequencies, np.ones(4**3))


def test_only_intervals_in_small_cells_with_their_own_variance_change(tmp_path):
    fit = FITS["variances"](vcov="model")
    before, after = fit.effects(), reloaded(fit, tmp_path / "fit.json").effects()
    counts = staff().value_counts(SETTINGS)

    def fewest(effect):
        cell = dict(setting.split(" = ") for setting in effect["where"].split(", "))
        ends = (cell | {effect["variable"]: level} for level in effect["contrast"].split(" vs "))
        return min(counts.get(tuple(end[name] for name in SETTINGS), 0) for end in ends)

    large = before.apply(fewest, axis="columns") >= 5
    assert 0 < large.sum() < len(large)
    pd.testing.assert_frame_equal(after[large], before[large], rtol=1e-9)
    np.testing.assert_allclose(after["estimate"], before["estimate"], 1e-9)
    assert (after["upper"] >= before["upper"] - 1e-9).all()


@pytest.mark.parametrize(
    ("model", "given"),
    [
        ("[bp pay age][bp region][bp job][pay school][pay clinic]", True),
        ("[ill bp][ill age][bp age][bp job][ill region][ill school][bp clinic]", True),
        (["[region][job][school][clinic][age]", "ill ~ .", "[bp pay][bp ill][pay age]"], False),
    ],
)
def test_a_file_does_not_grow_with_the_people(model, given, tmp_path):
    options = {"given": "region, job, school, clinic, age"} if given else {}
    for n in (100, 1000):
        cg.fit(model, staff(n), **options).save(tmp_path / f"{n}.json")
    assert (tmp_path / "1000.json").stat().st_size < 1.1 * (tmp_path / "100.json").stat().st_size


def test_what_needs_a_withheld_table_says_so(tmp_path):
    fit = FITS["additive"]()
    loaded = reloaded(fit, tmp_path / "fit.json")
    with pytest.raises(cg.DataError, match="would show single people"):
        loaded.moments()
    assert loaded.to_dict()["moments"] is None
    assert '"moments"' not in (tmp_path / "fit.json").read_text()
    pd.testing.assert_frame_equal(loaded.partial_correlation(), fit.partial_correlation())


def test_residuals_take_the_withheld_table_from_the_data(tmp_path):
    fit = cg.fit("ill ~ region + job + school", staff())
    loaded = reloaded(fit, tmp_path / "fit.json")
    with pytest.raises(cg.DataError, match="single people"):
        loaded.expected("ill")
    pd.testing.assert_frame_equal(*(f.residuals(staff(), "ill, job") for f in (loaded, fit)))


def test_a_cell_of_one_person_does_not_hold_their_covariates(tmp_path):
    frame = staff().assign(ward=lambda rows: rows["ward"].where(rows.index > 0, "alone"))
    fit = cg.fit("[bp ward][bp age]", frame, given="ward, age")
    loaded = reloaded(fit, path := tmp_path / "fit.json")
    age = frame["age"]
    hidden = [frame["bp"][0], age[0], (age[0] - age.mean()) / age.std(ddof=0)]
    numbers = np.array([x for x in leaves(json.loads(path.read_text())) if isinstance(x, float)])
    assert np.abs(numbers[:, None] - hidden).min() > 1e-6
    pd.testing.assert_series_equal(loaded.predict(frame, "bp"), fit.predict(frame, "bp"))


@pytest.mark.parametrize("name", ["separated", "separated ranks", "pure slope"])
def test_a_separated_fit_saves_no_ray_and_no_direction_through_a_person(name, tmp_path):
    fit = FITS[name]()
    saved = reloaded(fit, tmp_path / "fit.json").equation.estimate
    assert not len(saved.cone)
    assert (fit.equation.estimate.cone @ saved.recession.T).min() > 1e-6


@pytest.mark.parametrize("name", ["separated", "separated piece", "separated mixture"])
def test_a_separated_fit_predicts_the_same_but_at_the_edges_of_the_gap(name, tmp_path):
    fit = FITS[name]()
    loaded = reloaded(fit, tmp_path / "fit.json")
    rows = pd.concat([staff(), staff(2000).assign(age=np.linspace(48, 52, 2000))])
    before, after = (copy.predict(rows, "old").to_numpy() for copy in (fit, loaded))
    determined = ~np.isnan(before)
    np.testing.assert_allclose(after[determined], before[determined], 1e-9)
    assert np.isnan(after).any()


def test_a_level_with_no_events_still_predicts_none(tmp_path):
    loaded = reloaded(FITS["pure level"](), tmp_path / "fit.json")
    assert loaded.predict(staff().head(3).assign(age=[0, 50, 100])).tolist() == [1, 1, 1]


# Files that cannot be read


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "is damaged"),
        (lambda text: text.replace('"people":90', '"people":91'), "is damaged"),
        (lambda text: text.replace('"version": 2', '"version": "2"'), "is damaged"),
        (lambda text: text.replace('"version": 2', '"version": 99'), "format 99, from chaingraph"),
        (lambda text: '{"format": "chaingraph fit", "version": 3}', "format 3.*Upgrade chaingraph"),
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


def test_an_edited_version_1_file_is_refused(tmp_path):
    text = (FOLDER / "version-1" / "links.json").read_text()
    (path := tmp_path / "fit.json").write_text(text.replace('"n_params": ', '"n_params": 1'))
    with pytest.raises(cg.DataError, match="is damaged"):
        cg.load(path)


def test_keys_and_notes_of_a_later_release_do_no_harm(tmp_path):
    def extend(record):
        record["survey"] = record["estimates"]["more"] = {"new": 1}
        record["notes"][0] |= {"code": "not yet invented", "sentence": "Take care."}

    (fit := FITS["separated"]()).save(path := tmp_path / "fit.json")
    rewritten(path, extend)
    loaded = cg.load(path)
    assert (loaded.notes, loaded.remarks[0].severity) == (["Take care."], fit.remarks[0].severity)
    pd.testing.assert_series_equal(loaded.params, fit.params)


def test_a_model_of_a_later_release_is_not_called_damaged(tmp_path):
    cg.fit("[a b]", people()).save(path := tmp_path / "fit.json")
    rewritten(path, lambda record: record["model"].update(kind="survival"))
    with pytest.raises(cg.DataError, match=r"cannot read\. Upgrade chaingraph"):
        cg.load(path)


# Writing


@pytest.mark.parametrize("ending", ["svg", "html", "csv", "xlsx", "DOCX"])
def test_a_fit_is_not_saved_under_the_ending_of_another_format(ending, tmp_path):
    with pytest.raises(cg.ModelError, match="saved as JSON"):
        cg.fit("[a b]", people()).save(tmp_path / f"fit.{ending}")
    assert not list(tmp_path.iterdir())


def test_a_write_that_fails_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "fit.json"
    path.write_text("old")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(cg.Error, match="No space left"):
        cg.fit("[a b]", people()).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_command_line_saves_and_shows(tmp_path, capsys):
    saved, picture = str(tmp_path / "f.json"), tmp_path / "g.svg"
    main(["fit", "example:weck", ".^2", "--save", saved, "--graph", str(picture)])
    shown = capsys.readouterr().out
    main(["show", saved])
    assert capsys.readouterr().out == shown
    assert "changed_school" in picture.read_text()
