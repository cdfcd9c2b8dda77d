import networkx as nx
import pytest
import slow
import slow_mixed
from hypothesis import given, settings

import chaingraph as cg

SHAPES = [("AB", "xy"), ("ABC", "x"), ("A", "xyz"), ("", "wxyz"), ("AB", "xyz")]


def random_model(rng):
    discrete, continuous = SHAPES[rng.integers(len(SHAPES))]
    model = slow_mixed.random_model(rng, discrete, continuous)
    if rng.random() < 0.5:
        return model
    text = "".join(f"[{' '.join(clique)}]" for clique in nx.find_cliques(model.graph))
    return cg.Model(
        text, continuous=list(continuous), variance=rng.choice(["homogeneous", "heterogeneous"])
    )


@pytest.mark.parametrize(
    ("text", "onto", "collapses"),
    [
        ("AB,AC,BC / AX,BX,CX / X", "ABC", True),
        ("AB,AC,BC / AX,BX,CX / AX,BX,CX", "ABC", False),
        ("A / AX,AY / AY,XY", "AX", False),
        ("A / AX / X", "X", False),
    ],
)
def test_the_variance_assumption_matters(text, onto, collapses):
    assert cg.Model(text).is_collapsible(onto) == collapses


@settings(max_examples=6)
@given(slow.seeds)
def test_the_rule_agrees_with_integrating_out(rng):
    model = random_model(rng)
    for onto in map(frozenset, slow.subsets(model.variables, 1)):
        if onto != model.variables:
            assert model.is_collapsible(onto) == slow_mixed.collapses(model, onto, rng)


@given(slow.seeds)
def test_the_hull_is_the_smallest_collapsible_superset(rng):
    model = random_model(rng)
    fixed = frozenset(name for name in sorted(model.variables)[1:] if rng.random() < 0.2)
    model = cg.Model.from_terms(model.terms, fixed, model.continuous)
    collapsible = [set(s) for s in slow.subsets(model.variables) if model.is_collapsible(s)]
    for wanted in slow.subsets(model.variables, 1):
        assert model.collapsible_hull(wanted) == min(
            (s for s in collapsible if s >= set(wanted)), key=len
        )


@given(slow.seeds)
def test_conversions_and_text_go_both_ways(rng):
    model = random_model(rng)
    assert cg.Model(str(model), continuous=model.continuous) == model
    names = rng.permutation(sorted(model.variables)).tolist()
    chain = model.as_chain([names[:2], names[2:]])
    assert (chain is not None) == model.is_collapsible(names[:2])
    assert chain is None or chain.as_loglinear() == model
    if order := model.recursive_order():
        assert model.as_chain([[name] for name in order]).as_loglinear() == model


def test_a_path_between_discrete_variables_through_a_continuous_one_is_not_decomposable():
    assert not cg.Model("[A x][B x]", continuous="x").is_decomposable
    assert cg.Model("[A B x][x y]", continuous="x y").is_decomposable


def test_a_logistic_response_to_a_normal_variable_is_no_interaction_model():
    assert cg.Chain(["[x]", "[A x]"], continuous="x").as_loglinear() is None
    assert cg.Chain(["[A]", "x ~ A"], continuous="x").as_loglinear() == cg.Model(
        "[A x]", continuous="x"
    )
