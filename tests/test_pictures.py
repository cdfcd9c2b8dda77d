"""The graph, the plots, and summaries in other markups."""

import html
import itertools
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from matplotlib import pyplot

import chaingraph as cg
from chaingraph.report.figures import rendered
from chaingraph.report.graph.elements import Edge, Node

HOSTILE = ["<script>", "[bold]", "$x_1$", 'a"b', "=1+1", "_p|q\\"]


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def hostile_frame():
    """Those words as names, and as levels."""
    rng = np.random.default_rng(0)
    g = rng.integers(0, 2, 300)
    x = rng.normal(g)
    y, k = rng.normal(x), np.where(rng.random(300) < 0.5, g, rng.integers(0, 6, 300))
    columns = [
        np.array(HOSTILE[:2])[g],
        np.array(HOSTILE)[k],
        x,
        y,
        np.array(HOSTILE[2:4])[(rng.normal(y) > 0) * 1],
        rng.normal(y),
    ]
    return pd.DataFrame(dict(zip(HOSTILE, columns, strict=True)))


@pytest.fixture(scope="module")
def hostile():
    return cg.analyse(
        hostile_frame(), order=[HOSTILE[:2], *([name] for name in HOSTILE[2:])], resamples=3
    )


def svg_texts(content):
    return [
        text.text
        for text in ElementTree.fromstring(content).iter("{http://www.w3.org/2000/svg}text")
    ]


@pytest.mark.parametrize("sizes", [[2, 2, 1], [4, 5, 4, 2], [40], [100, 100]])
def test_labels_never_overlap(sizes):
    rng = np.random.default_rng(0)
    names = [
        f"{'W' * rng.integers(1, 9)}_{'long name ' * rng.integers(0, 3)}{k}"
        for k in range(sum(sizes))
    ]
    nodes = [
        Node(n, int(b), False, False, "yes")
        for n, b in zip(names, np.repeat(range(len(sizes)), sizes), strict=True)
    ]
    edges = [
        Edge(names[rng.integers(k)], names[k], 0.3, 1)
        for k in range(1, len(names), 1 + len(names) // 60)
    ]
    ax = cg.Diagram(nodes, edges, "width").plot(
        pyplot.subplots(figsize=(12, 9))[1] if len(names) == 15 else None
    )
    ax.figure.draw_without_rendering()
    nodes = [p for p in ax.patches if re.fullmatch(r"node-\d+", p.get_gid() or "")]
    boxes = [(part.get_gid() or "", part.get_window_extent()) for part in [*nodes, *ax.texts]]
    assert len(boxes) > 2 * len(names)
    for (outer, a), (inner, b) in itertools.combinations(boxes, 2):
        # The node of a network holds its own words.
        holds = inner.startswith(f"{outer}-") and a.contains(*b.min) and a.contains(*b.max)
        assert holds or not a.overlaps(b), (outer, inner)


def test_width_is_the_partial_correlation_and_a_nominal_edge_has_no_sign(people):
    frame = people.assign(x=-people["x"])
    analysis = cg.analyse(frame, order="g, x < y", resamples=0)
    residuals = [frame[n] - frame.groupby("g")[n].transform("mean") for n in "xy"]
    for result, error in ((analysis, 1e-9), (analysis.fit, 0.01)):
        graph = result.diagram().to_networkx()
        assert graph.edges["x", "y"]["strength"] == pytest.approx(
            -np.corrcoef(residuals)[0, 1], abs=error
        )
        assert (graph.edges["x", "y"]["sign"], graph.edges["g", "y"]["sign"]) == (-1, 0)
    assert [node.name for node in analysis.diagram().around("x").nodes] == ["x", "y"]


def test_an_ordinal_edge_has_a_sign_only_if_each_step_goes_the_same_way(people):
    for order, sign in ((["a", "b", "c"], 0), (["a", "c", "b"], 1)):
        data = cg.read(people.assign(y=people["y"] + (people["g"] == "c")), ordinal={"g": order})
        assert cg.fit("y ~ g + x", data).diagram().to_networkx().edges["g", "y"]["sign"] == sign


def test_the_graph_is_exported_with_names_as_text(hostile, tmp_path):
    diagram = hostile.diagram()
    for ending in ("svg", "png", "pdf", "dot"):
        diagram.save(tmp_path / f"g.{ending}")
    assert set(HOSTILE) <= set(svg_texts((tmp_path / "g.svg").read_bytes()))
    assert [(tmp_path / f"g.{own}").read_bytes()[:4] for own in ("png", "pdf")] == [
        b"\x89PNG",
        b"%PDF",
    ]
    labels = re.findall(r'xlabel="((?:[^"\\]|\\.)*)",', (tmp_path / "g.dot").read_text())
    assert {re.sub(r"\\(.)", r"\1", label.split("\\n(")[0]) for label in labels} == set(HOSTILE)
    with pytest.raises(cg.Error, match="must end in"):
        diagram.save(tmp_path / "g.bmp")


def test_every_plot_keeps_names_as_text(hostile):
    frame, plots = hostile_frame(), cg.plots
    for draw, expected in [
        (lambda ax: plots.effects(hostile, 'a"b', ax=ax), "$x_1$ per 1"),
        (lambda ax: plots.curves("`=1+1` ~ `$x_1$`", frame, ax=ax), "$x_1$"),
        (lambda ax: plots.mosaic(hostile, variables=HOSTILE[:2], ax=ax), "$x_1$"),
        (lambda ax: plots.correlations(hostile, ax=ax), "$x_1$"),
        (lambda ax: plots.residuals(hostile, response="$x_1$", ax=ax), "fitted $x_1$"),
        (lambda ax: plots.residuals(cg.fit("`[bold]` ~ `$x_1$`", frame), frame, ax=ax), "_p|q\\"),
        (lambda ax: plots.stability(hostile, ax=ax), '$x_1$ – a"b'),
    ]:
        assert expected in svg_texts(rendered(draw, "svg"))


def test_plots_show_the_figures_of_the_fit(nhefs):
    fit, (_, ax) = cg.fit("died ~ sex + age", nhefs), pyplot.subplots()
    assert cg.plots.effects(fit, ax=ax) is ax
    np.testing.assert_allclose(ax.lines[1].get_xdata(), np.exp(fit.params[1:] * [1, 10]))
    pain = cg.example("pain")
    logit = cg.plots.curves("success ~ stage", pain).lines[1]
    stages = pd.DataFrame({"stage": logit.get_xdata()})
    np.testing.assert_allclose(logit.get_ydata(), cg.fit("success ~ stage", pain).predict(stages))
    table = cg.fit("[sex][quit]", nhefs)
    areas = np.array(
        [p.get_width() * p.get_height() for p in cg.plots.mosaic(table, nhefs).patches]
    )
    np.testing.assert_allclose(areas / areas.sum(), table.residuals(nhefs)["observed"] / nhefs.n)
    np.testing.assert_allclose(
        cg.plots.residuals(table, nhefs).lines[1].get_ydata(),
        table.residuals(nhefs).sort_values("expected")["pearson"],
    )


def test_markdown_and_html_show_the_words_that_the_tables_hold(hostile):
    cells = set(hostile.tables()["Data"]["variable"])
    assert cells == set(HOSTILE)
    for page in (MarkdownIt().enable("table").render(hostile.to_markdown()), hostile.to_html()):
        assert cells <= set(map(html.unescape, re.findall(r"<td[^>]*>([^<]*)</td>", page)))
        assert "<script" not in page
    assert 'src="data:image/svg+xml' in hostile.fit._repr_html_()


def test_a_table_keeps_its_caption_when_a_name_ends_in_a_full_stop():
    frame = hostile_frame().iloc[:, 2:4].set_axis(["x", "wt."], axis="columns")
    assert "Effects on wt." in cg.fit("`wt.` ~ x", frame).tables()


def test_latex_spells_out_every_special_sign(hostile):
    first = [line.partition(" & ")[0] for line in hostile.to_latex("Data").splitlines()[4:-2]]
    assert first == [
        r"\textless{}script\textgreater{}",
        "{[}bold{]}",
        r"\$x\_1\$",
        r"a\textquotedbl{}b",
        "=1+1",
        r"\_p\textbar{}q\textbackslash{}",
    ]
    with pytest.raises(cg.ModelError, match="Did you mean 'Data'"):
        hostile.to_latex("data ")


@pytest.mark.parametrize(
    ("model", "options"),
    [("y ~ x + I(x**2)", {}), ("I(-y) ~ x", {}), ("[h y]", {"variance": "heterogeneous"})],
)
def test_an_edge_that_may_go_either_way_has_no_sign(people, model, options):
    assert [edge.sign for edge in cg.fit(model, people, **options).diagram().edges] == [0]
