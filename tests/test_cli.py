import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import chaingraph as cg
from chaingraph.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.fixture
def run(capsys):
    def command(*arguments):
        main([str(argument) for argument in arguments])
        return capsys.readouterr().out

    return command


def test_analyse_shows_the_data_the_models_and_the_absent_edges(run):
    out = run(
        "analyse",
        "example:nhefs",
        "--order",
        "sex, age < quit < gain",
        "--resamples",
        "4",
        "--full",
    )
    for expected in [
        "1,629 people",
        "female (830)",
        "gain depends on",
        "yes vs no",
        "no evidence of a direct dependence",
        "gain was not observed for 63",
    ]:
        assert expected in out
    assert re.search(r"Left out +race, education", out)


def test_json_has_the_names_of_the_attributes(run):
    fit = json.loads(
        run("fit", "example:weck", "poorly_integrated + changed_school", ".^2", "--json")
    )
    assert (fit["n"], fit["df"], round(fit["steps"][1]["deviance"], 6)) == (2026, 2, 0.153636)
    test = json.loads(run("compare", "example:admissions", ".^2", ".^.", "--json"))
    assert (round(test["statistic"], 2), test["margin"]) == (
        20.20,
        ["admission", "department", "gender"],
    )
    analysis = json.loads(run("analyse", "example:pain", "--order", "stage < success", "--json"))
    assert round(analysis["fit"]["steps"][1]["params"]["stage"], 4) == -0.5666
    check = json.loads(run("check", "[SA][RA]", "--onto", "S,R", "--order", "S, R < A", "--json"))
    assert (check["is_collapsible"], check["as_chain"]) == (False, None)
    assert check["obstructions"][0]["boundary"] == ["R", "S"]


def test_json_is_strict_about_infinities(run, csv):
    out = run("fit", csv("x,y\n1.5,0\n2,0\n3,1\n4,1\n"), "y ~ x", "--json")
    fit = json.loads(out, parse_constant=pytest.fail)
    assert (fit["params"]["x"], fit["se"]["x"]) == ("Infinity", None)


def test_options_for_reading(run, csv):
    path = csv("a,b,k\n1,lo,3\n2,hi,4\n3,mid,5\n-9,lo,6\n1,hi,2\n3,lo,1\n")
    options = ["--count", "k", "--continuous", "a", "--ordinal", "b=lo,mid,hi", "--na=-9"]
    fit = json.loads(run("fit", path, "b ~ a", *options, "--json"))
    assert (fit["n"], list(fit["thresholds"])) == (15, ["lo|mid", "mid|hi"])


def test_users_text_stays_text(run, csv):
    out = run("fit", csv("sex,race\n[bold]a,:smile:\n\x1b[31mb,x\n[bold]a,x\n"), "[sex race]")
    assert all(text in out for text in ["[race sex]", "[bold]a", ":smile:", r"\x1b[31mb"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "absent.csv", "[AB]"], "Cannot open absent.csv"),
        (["fit", "example:wek", "[AB]"], "Did you mean 'weck'"),
        (["fit", "example:weck"], "MODEL"),
        (["fit", "example:weck", ".^2", "--levels", "a"], "NAME="),
        (["check", "[AB", "--onto", "A"], "Expected ']'"),
        (["analyze"], "analyse"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(capsys, arguments, message):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.code == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_in_the_docs_run(run, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for file in page.parent.glob("*.csv"):
        shutil.copy(file, tmp_path)
    text, names = page.read_text(encoding="utf-8"), {}
    for command in re.findall(
        r"(?:^|/)chaingraph ((?:\w+ example:|check ).*)$", text, re.MULTILINE
    ):
        assert run(*shlex.split(command))
    for code in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(code, names)
    for target in re.findall(r"\]\(([\w./-]+\.md)", text):
        assert (page.parent / target).exists()


def test_json_of_tests_correlations_and_families(run):
    test = json.loads(
        run("test", "example:pain", "success", "stage", "--method", "score", "--json")
    )
    assert (round(test["statistic"], 6), test["df"]) == (7.201271, 1)
    fit = json.loads(run("correlate", "example:pain", "--json"))
    assert round(fit["correlation"]["stage"]["success"], 6) == -0.435298
    pair = json.loads(run("correlate", "example:pain", "--method", "biserial", "--json"))
    assert (pair["kind"], pair["method"]) == ("biserial", "biserial")
    study = json.loads(run("families", "example:pain", "success,stage", "--json"))
    assert len(study["indistinguishable"]) == len(study["table"]) == 4


def test_the_papers_example_runs(capsys):
    runpy.run_path(str(ROOT / "examples" / "papers.py"), run_name="__main__")
    out = capsys.readouterr().out
    assert all(
        figure in out for figure in ["0.792", "1.616", "4.52", "0.245", "[A B D][A C][B C E]"]
    )


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"::: chaingraph\.(\w+)", (ROOT / "docs" / "api.md").read_text())
    assert sorted(listed) == sorted(cg.__all__)


def test_a_fit_and_latent_zeros_are_written_as_pages(run, tmp_path):
    page, graph = tmp_path / "out.html", tmp_path / "out.dot"
    run("fit", "example:pain", "success ~ stage", "--report", str(page))
    assert page.read_text("utf-8").startswith("<!DOCTYPE html>")
    assert "Effects on success" in page.read_text("utf-8")
    items, outputs = "education,exercise,weight", ["--report", str(page), "--graph", str(graph)]
    run("correlate", "example:nhefs", items, "--zeros", *outputs)
    kept = cg.fit(cg.LatentNormal(items), cg.example("nhefs")).select_zeros().graph
    assert graph.read_text().count("->") == len(kept.edges) > 0
    assert "<img" in page.read_text("utf-8")


def test_ratings_are_ordinal_by_name_alone(run, csv):
    path = csv("q,word\n" + "10,a\n2,b\n1,c\n" * 9 + "10,b\n2,c\n1,a\n" * 5)
    data = cg.read(path, ordinal=["q"])
    assert (data.ordinal, data.levels["q"]) == (["q"], [1, 2, 10])
    assert "ordinal logistic" in run("fit", str(path), "q ~ word", "--ordinal", "q")
    with pytest.raises(cg.DataError, match="word holds words"):
        cg.read(path, ordinal="q, word")
