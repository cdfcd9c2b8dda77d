import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import chaingraph as cg


@pytest.mark.parametrize(
    "text",
    [
        "[AB][BC]",
        "[A B] [B C]",
        "A*B + B*C",
        "~ A*B + B*C",
        "AB,BC",
        "(A + C):B",
        "[A,B][C*B][B]",
        "(A+B+C)^2 - A:C",
        "A*B*C - A:C",
    ],
)
def test_every_notation_gives_one_model(text):
    assert cg.Model(text).generators == {frozenset("AB"), frozenset("BC")}


def test_only_unspaced_capitals_split_without_data():
    assert cg.Model("[BMI age][BMI][`SES`][sex]").variables == {"BMI", "age", "SES", "sex"}
    assert cg.Model("[Q1][AB]").variables == {"Q1", "A", "B"}


def test_a_column_name_wins():
    frame = pd.DataFrame(
        dict.fromkeys(["B", "M", "I", "BMI", "C", "birth weight", "Größe", "a-b"], (0, 1, 1, 0))
    )
    assert cg.fit("[BMI]", frame).model.variables == {"BMI"}
    assert cg.fit("[MI]", frame).model.variables == {"M", "I"}
    assert cg.fit("birth weight*Größe + a-b", frame).model.variables == {
        "birth weight",
        "Größe",
        "a-b",
    }
    assert list(cg.fit("B ~ C + I", frame).params.index) == ["Intercept", "C[T.1]", "I[T.1]"]


def test_the_dot_stands_for_all_columns():
    data = cg.example("weck")
    assert [len(g) for g in cg.fit(".^2", data).model.generators] == [2, 2, 2]
    assert cg.fit(".^.", data).df == 0
    assert cg.fit("changed_field ~ .", data).n_params == 3
    with pytest.raises(cg.Error, match="stands for the columns"):
        cg.Model(".^2")


def test_three_parts():
    short = cg.Model("AB/AX,BY/XY")
    assert short.continuous == {"X", "Y"}
    assert short == cg.Model("[A B] / [A X][B Y] / [X Y]", continuous="XY")
    whole = "[A B] / [A B x][A B y] / "
    assert cg.Model("[A B x y]", continuous="x y") == cg.Model(whole + "[x y]")
    assert cg.Model("[A B x y]", continuous="x y", variance="heterogeneous") == cg.Model(
        whole + "[A B x y]"
    )


def test_models_are_compared_by_their_terms():
    assert cg.Model("[A x][A y][x y]", continuous="x y") == cg.Model("[A x y]", continuous="x y")
    assert len({cg.Regression("y ~ a*b"), cg.Regression("y ~ b + a + b:a")}) == 1
    with pytest.raises(AttributeError):
        cg.Model("[AB]").given = frozenset()


def test_an_error_points_at_the_place_and_suggests_the_column():
    with pytest.raises(cg.ModelError) as caught:
        cg.fit("[gender admision]", cg.example("admissions"))
    message, text, pointer = str(caught.value).split("\n")
    assert "Did you mean 'admission'?" in message
    assert text[pointer.index("^") :][: pointer.count("^")] == "admision"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[A B", "Expected ']'"),
        ("[]", "Expected a name"),
        ("A*", "Expected a name"),
        ("[`A]", "not closed"),
        ("AB/AX", "third part"),
        ("A/A/X", "needs a continuous"),
        ("(A+B)^x", "whole number"),
        ("log(a)*b", "Only a regression"),
        ("y ~ x", "is a regression"),
        ("(" * 200 + "A" + ")" * 200, "nest"),
        ("", "no variable"),
    ],
)
def test_bad_text_is_explained(text, message):
    with pytest.raises(cg.ModelError, match=message):
        cg.Model(text)


def test_text_is_never_run():
    with pytest.raises(cg.ModelError, match="no function 'print'"):
        cg.Regression("y ~ print(1)")


def test_a_caret_in_a_formula_warns():
    with pytest.warns(cg.ModelWarning, match=r"I\(x\*\*2\)"):
        assert cg.Regression("y ~ x^2") == cg.Regression("y ~ x")


names = st.text("AB xy`[é.1~", min_size=1, max_size=3)


@given(
    st.lists(st.sets(names, min_size=1, max_size=3), min_size=1, max_size=4),
    st.sets(names),
    st.booleans(),
)
def test_printed_text_reads_back(generators, numeric, unequal):
    text = "".join(
        "[" + " ".join("`" + n.replace("`", "``") + "`" for n in g) + "]" for g in generators
    )
    continuous = numeric & set().union(*generators)
    model = cg.Model(
        text, continuous=continuous, variance="heterogeneous" if unequal else "homogeneous"
    )
    assert cg.Model(str(model), continuous=continuous) == model


@given(
    st.lists(st.sampled_from([*"ABy[]()+-*:/^~.,`01{} ", "log", "I(", "**"]), max_size=12).map(
        "".join
    )
)
@pytest.mark.filterwarnings("ignore::chaingraph.ModelWarning")
def test_any_text_gives_a_model_or_an_error(text):
    for kind, written in [(cg.Model, text), (cg.Regression, f"z ~ {text}")]:
        try:
            model = kind(written)
        except cg.Error:
            continue
        assert kind(str(model)) == model
