"""The picture of a large block, and the options of every graph."""

import itertools
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.colors import to_hex
from scipy.spatial.distance import cdist

import chaingraph as cg
from chaingraph.cli import app
from chaingraph.report.graph.elements import COLOURS, Edge, Node
from chaingraph.report.graph.placement import Placement
from chaingraph.report.graph.routing import routes

ITEMS = [f"{scale}{k}" for k in range(5) for scale in "ABCD"]
SCALES = {scale: [name for name in ITEMS if name[0] == scale] for scale in "ABCD"}


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def questionnaire(seed=0):
    """Four scales, with as many weak edges between them as strong ones within, and a covariate."""
    rng = np.random.default_rng(seed)
    edges = [
        Edge(u, v, rng.uniform(0.15, 0.3) if u[0] == v[0] else rng.uniform(0.04, 0.1), 1)
        for u, v in itertools.combinations(ITEMS, 2)
        if rng.random() < (0.85 if u[0] == v[0] else 0.25)
    ]
    nodes = [Node("age", 0, True, True), *(Node(name, 1, False, False) for name in ITEMS)]
    return cg.Diagram(nodes, [*edges, Edge("age", "A0", 0.3, -1)], "width")


def part(ax, name):
    [artist] = ax.findobj(lambda artist: artist.get_gid() == name)
    return artist


def places(ax, count, prefix=""):
    return np.array([part(ax, f"{prefix}node-{k}-name").get_position() for k in range(count)])


def texts(ax):
    return [text.get_text() for text in ax.texts]


@pytest.mark.parametrize("seed", range(3))
def test_scales_form_clusters_and_no_nodes_overlap(seed):
    ax = questionnaire(seed).plot()
    points, scale = places(ax, 21)[1:], np.tile(range(4), 5)
    centres = [points[scale == k].mean(axis=0) for k in range(4)]
    assert cdist(points, centres).argmin(axis=1).tolist() == scale.tolist()
    ax.figure.draw_without_rendering()
    boxes = [part(ax, f"node-{k}").get_window_extent() for k in range(21)]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert points[:, 0].min() > places(ax, 1)[0, 0]


def test_most_lines_are_straight_and_fade_and_arrows_are_paler():
    diagram = questionnaire()
    edges = [diagram.edges[0]._replace(dashed=True), *diagram.edges[1:]]
    ax = cg.Diagram(diagram.nodes, edges, "width").plot()
    *lines, arrow = (part(ax, f"edge-{k}") for k in range(len(edges)))
    rising = [lines[k] for k in np.argsort([edge.strength for edge in edges[:-1]])]
    for measure in ([x.get_alpha() for x in rising], [x.get_linewidth() for x in rising]):
        assert measure == sorted(measure)
    assert rising[0].get_alpha() < 0.2 < arrow.get_alpha() < rising[-1].get_alpha() == 1
    assert np.mean([len(line.get_xdata()) == 2 for line in lines]) > 0.5
    assert [line.is_dashed() for line in lines[:2]] == [True, False]
    assert (lines[0].get_color(), arrow.get_color()) == (COLOURS[1], COLOURS[-1])


def test_a_line_does_not_pass_behind_a_node():
    positions = np.array([[0.0, 0], [100, 0], [200, 0], [100, 90]])
    placement = Placement(positions, np.array([[-50.0, 250]]), np.ones(4, bool))
    sizes, ends = np.full((4, 2), 30.0), np.array([[0, 2], [0, 3]])
    past, clear = routes(placement, np.zeros(4, int), sizes, positions, ends)
    assert (np.abs(past - positions[1]).max(axis=1) > 15).all()
    assert len(past) > len(clear) == 2


def test_a_network_without_strengths_and_with_lone_nodes_is_drawn():
    nodes = [Node(name, 0, True, False) for name in ITEMS]
    ax = cg.Diagram(nodes, [Edge(ITEMS[0], name) for name in ITEMS[1:9]]).plot()
    assert np.sort(cdist(*[places(ax, 20)] * 2))[:, 1].min() > 25
    assert part(ax, "edge-0").get_alpha() == 1


def test_groups_colour_the_nodes_however_they_are_given():
    diagram = questionnaire()
    ax = diagram.plot(groups=SCALES)
    colours = [to_hex(part(ax, f"node-{k}").get_facecolor()) for k in range(1, 21)]
    assert (len(set(colours)), colours) == (4, colours[:4] * 5)
    assert set(SCALES) <= set(texts(ax))
    by_variable = {name: name[0] for name in ITEMS}
    assert diagram.styled(groups=by_variable).groups == by_variable
    assert diagram.styled(groups={s: ", ".join(n) for s, n in SCALES.items()}).groups == by_variable
    assert diagram.styled(groups={"age": "age"}).groups == {"age": "age"}
    assert colours[0].upper() in diagram.styled(groups=SCALES).to_dot()


@pytest.mark.parametrize(
    ("look", "complaint"),
    [
        ({"groups": {"A": ["A0", "A9"]}}, "A9"),
        ({"groups": {"A0": "A", "A9": "A"}}, "A9"),
        ({"groups": {"A": ["A0"], "B": ["A0"]}}, "A0 is in the groups A and B"),
        ({"groups": ["A0"]}, "`groups` gives"),
        ({"labels": {"A0": 1}}, "`labels` gives"),
        ({"layout": "spring"}, "`layout` takes"),
        ({"layout": questionnaire().around("age")}, "no place for B0"),
    ],
)
def test_a_bad_option_is_named(look, complaint):
    with pytest.raises(cg.ModelError, match=complaint):
        questionnaire().plot(**look)


def test_a_layout_is_shared():
    first, second = questionnaire(0), questionnaire(1)
    expected = places(first.plot(), 21)
    assert not np.allclose(places(second.plot(), 21), expected)
    np.testing.assert_array_equal(places(second.plot(layout=first), 21), expected)


def test_a_network_keeps_names_in_its_nodes_and_lists_the_labels():
    asked = "How often in the last two weeks have you been bothered by " * 3
    labels = {"age": "Age in years", "A0": asked + "noise?", "B0": asked + "light?"}
    ax = questionnaire().plot(labels=labels)
    assert [part(ax, f"node-{k}-name").get_text() for k in (0, 1)] == ["Age in years", "A0"]
    [listed] = [text for text in texts(ax) if text.startswith("A0: How often")]
    assert listed.endswith("noise?")
    assert len(listed) < 70


def test_each_group_has_a_panel_with_its_own_strengths():
    rng = np.random.default_rng(0)
    g, (x, u) = rng.integers(0, 2, 1200), rng.normal(size=(2, 1200))
    # The two slopes of x cancel when the groups are pooled.
    y = rng.normal(np.where(g, 0.5, -0.5) * x + 0.5 * u)
    frame = pd.DataFrame({"g": np.array(["a", "b"])[g], "x": x, "u": u, "y": y})
    comparison = cg.compare_groups(frame, "g", order="x, u < y", products=False)
    for level, diagram in comparison.diagrams().items():
        edges = {edge.source: edge for edge in diagram.edges}
        inverse = np.linalg.inv(frame[frame["g"] == level][["x", "u", "y"]].cov())
        partial = -inverse[0, 2] / np.sqrt(inverse[0, 0] * inverse[2, 2])
        assert sorted(edges) == ["u", "x"]
        assert edges["x"].sign * edges["x"].strength == pytest.approx(partial, abs=0.03)
    ax = comparison.plot(groups={"causes": ["x", "u"]})
    assert np.ptp(places(ax, 3, "panel-1-") - places(ax, 3), axis=0) == pytest.approx([0, 0])
    assert {"causes", f"g = b (n = {g.sum()})"} <= set(texts(ax))


def test_a_users_style_changes_their_own_axes_alone():
    diagram = questionnaire()
    plain = diagram.to_svg()
    own = {"font.family": "serif", "savefig.bbox": "tight", "path.sketch": (1, 100, 2)}
    with matplotlib.style.context(["dark_background", own]):
        assert diagram.to_svg() == plain
        assert diagram.plot(pyplot.subplots()[1]).texts[0].get_fontfamily()[0] == "serif"


def test_the_command_colours_the_graph_and_the_report(tmp_path):
    graph, report = tmp_path / "g.svg", tmp_path / "r.html"
    command = ["analyse", "example:admissions", "--resamples", "0", "--groups", "Who=gender"]
    with pytest.raises(cg.Error, match="Add --graph or --report"):
        app(command)
    app([*command, "--graph", str(graph), "--report", str(report)], result_action="return_value")
    for path in (graph, report):
        assert re.search("#99ddff.*>Who<", path.read_text(encoding="utf-8"), re.DOTALL)


def test_a_score_has_a_sign_and_so_has_a_rise_with_a_chance_dip():
    rng = np.random.default_rng(0)
    k = np.repeat(range(4), 100)
    noise = rng.normal(size=(4, 100))
    noise -= noise.mean(axis=1, keepdims=True)
    for dip, sign in ((0.05, 1), (0.8, 0)):
        y = np.array([0, 1, 1 - dip, 2])[k] + noise.ravel()
        data = cg.read(pd.DataFrame({"k": k, "y": y}), ordinal={"k": [0, 1, 2, 3]})
        assert cg.fit("y ~ k", data).diagram().edges[0].sign == sign
        assert cg.fit("y ~ score(k)", data).diagram().edges[0].sign == 1
