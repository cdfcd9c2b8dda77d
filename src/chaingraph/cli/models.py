"""The commands that take a model."""

from collections.abc import Sequence
from functools import partial

import chaingraph as cg
from chaingraph.cli.options import (
    File,
    Fitting,
    Graph,
    Json,
    Reading,
    Report,
    Save,
    Tables,
)
from chaingraph.cli.outputs import check_outputs, deliver, save_page
from chaingraph.files import write
from chaingraph.report.figures import rendered
from chaingraph.report.graph.diagram import FORMATS
from chaingraph.report.office.saving import TABLE_ENDINGS
from chaingraph.report.page.page import REPORT_ENDINGS
from chaingraph.report.summaries.averages import Averaged
from chaingraph.structure.check import StructureCheck
from chaingraph.structure.notation import is_regression, split_steps
from chaingraph.structure.tokens import Vocabulary

_READING, _FITTING = Reading(), Fitting()
_PICTURES = (".svg", ".png", ".pdf")


def fit(
    file: File,
    model: str,
    /,
    *steps: str,
    seed: int | None = None,
    report: Report = None,
    graph: Graph = None,
    save: Save = None,
    tables: Tables = None,
    json: Json = False,
    fitting: Fitting = _FITTING,
    reading: Reading = _READING,
) -> None:
    """Fit a model, or several as the steps of a chain.

    Args:
        model: Model text, such as "[a b][b c]" or "y ~ a + x".
        steps: Later steps of a chain.
        seed: Fixes the random starts for latent classes.
    """
    check_outputs(
        (report, REPORT_ENDINGS), (graph, FORMATS), (save, (".json",)), (tables, TABLE_ENDINGS)
    )
    data = reading.read(file)
    fitted = cg.fit(_model([model, *steps]), data, seed=seed, **fitting.options)
    deliver(
        fitted,
        json,
        (save, fitted.save),
        (report, partial(save_page, fitted)),
        (graph, lambda path: fitted.diagram().save(path)),
        (tables, lambda path: fitted.effects_table(data).save_tables(path)),
    )


def average(
    file: File,
    model: str,
    /,
    *steps: str,
    scale: str = "difference",
    by_level: bool = False,
    against: str | None = None,
    response: str | None = None,
    plot: str | None = None,
    json: Json = False,
    fitting: Fitting = _FITTING,
    reading: Reading = _READING,
) -> None:
    """Fit a model, and give its effects averaged over the people in the data.

    Args:
        model: Model text, such as "died ~ smoke + spline(age, 4)".
        steps: Later steps of a chain.
        scale: difference (the default), ratio or "odds ratio".
        by_level: Give each level of an ordinal response, and not its mean score.
        against: Give instead the average of the response at each value of this variable.
        response: With --against, the response. By default the last that depends on it.
        plot: With --against, also draw that: out.svg, .png or .pdf.
    """
    if against is None and (plot or response):
        raise cg.ModelError("--plot and --response need a variable. Add --against NAME.")
    if against is not None and scale != "difference":
        raise cg.ModelError("--against gives averages, which have no --scale. Leave it out.")
    check_outputs((plot, _PICTURES))
    data = reading.read(file)
    fitted = cg.fit(_model([model, *steps]), data, **fitting.options)
    if against is None:
        deliver(Averaged(fitted, fitted.average_effects(data, scale, by_level=by_level)), json)
    else:
        table = fitted.average_predictions(data, against, response, by_level=by_level)
        draw = partial(cg.plots.averages, fitted, against, data, response, by_level=by_level)
        deliver(
            Averaged(fitted, table),
            json,
            (plot, lambda path: write(path, rendered(lambda ax: draw(ax=ax), path[-3:].lower()))),
        )


def diagnose(
    file: File,
    model: str,
    /,
    *steps: str,
    seed: int = 0,
    json: Json = False,
    fitting: Fitting = _FITTING,
    reading: Reading = _READING,
) -> None:
    """Check a model: its fit, worst cells, curves, interactions, variances and skewness.

    Args:
        model: Model text, such as "[a b][b c]" or "y ~ a + x".
        steps: Later steps of a chain.
        seed: Fixes the simulation that is used where counts are small.
    """
    data = reading.read(file)
    fitted = cg.fit(
        _model([model, *steps]), data, seed=seed if fitting.latent else None, **fitting.options
    )
    deliver(cg.diagnose(fitted, data, seed=seed), json)


def compare(
    file: File,
    smaller: str,
    larger: str,
    /,
    *,
    seed: int = 0,
    json: Json = False,
    fitting: Fitting = _FITTING,
    reading: Reading = _READING,
) -> None:
    """Test a model against a larger one, in the smallest margin that suffices.

    Args:
        smaller: The model under test. Separate the steps of a chain by semicolons.
        larger: A model that holds it.
        seed: Fixes the simulation that is used where counts are small.
    """
    models = _model([smaller]), _model([larger])
    deliver(cg.compare(*models, reading.read(file), seed=seed, **fitting.options), json)


def check(
    model: str,
    /,
    *steps: str,
    onto: str | None = None,
    order: str | None = None,
    continuous: str = "",
    given: str = "",
    variance: str = "homogeneous",
    json: Json = False,
) -> None:
    """Say what a model implies, without data.

    Args:
        model: Model text, such as "[AB][BC]".
        steps: Later steps of a chain.
        onto: A margin to check collapsibility onto: a,b.
        order: An order to write the model as a chain in: "a, b < c".
        continuous: The continuous variables: x,y.
        given: Variables that are conditioned on: a,b.
        variance: homogeneous (the default) or heterogeneous.
    """
    text = _model([model, *steps])
    options = {"continuous": continuous, "given": given, "variance": variance}
    structure: cg.Model | cg.Chain
    if isinstance(text, str) and not is_regression(text, Vocabulary()):
        structure = cg.Model(text, **options)
    else:
        structure = cg.Chain([text] if isinstance(text, str) else text, **options)
    deliver(StructureCheck(structure, onto, order), json)


def show(file: str, /, *, graph: Graph = None, json: Json = False) -> None:
    """Print a saved fit.

    Args:
        file: What --save wrote.
    """
    fitted = cg.load(file)
    if isinstance(fitted, cg.Fit):
        deliver(fitted, json, (graph, lambda path: fitted.diagram().save(path)))
    elif graph:
        raise cg.ModelError("This fit has no graph. Leave out --graph.")
    else:
        deliver(fitted, json)


def _model(texts: Sequence[str]) -> str | list[str]:
    steps = [step for text in texts for step in split_steps(text)]
    return steps[0] if len(steps) == 1 else steps
