"""The command line: arguments in, a summary or JSON out."""

import io
import os
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

from cyclopts import App, CycloptsError, Parameter

import chaingraph as cg
from chaingraph.cli.options import (
    File,
    Fitting,
    Graph,
    Json,
    Modelling,
    Reading,
    Report,
    Save,
    Tables,
    variable_groups,
)
from chaingraph.cli.outputs import check_outputs, complain, deliver
from chaingraph.cli.paper import describe, save_effects
from chaingraph.files import write
from chaingraph.fitting.resolve import columns_of
from chaingraph.report.figures import rendered
from chaingraph.report.graph.diagram import FORMATS
from chaingraph.report.graph.grouping import group_of_each
from chaingraph.report.office.saving import TABLE_ENDINGS
from chaingraph.report.page.page import REPORT_ENDINGS
from chaingraph.report.spelling import RESPELL
from chaingraph.report.summaries.averages import Averaged
from chaingraph.structure.check import StructureCheck
from chaingraph.structure.names import read_names
from chaingraph.structure.notation import is_regression, split_steps
from chaingraph.structure.tokens import Vocabulary

app = App(
    name="chaingraph",
    help="Which variables depend on which, how strongly, and how far to trust that.",
    version=lambda: version("chaingraph"),
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
)

app.command(describe, sort_key=1.1)

_READING, _FITTING, _MODELLING = Reading(), Fitting(), Modelling()
_PICTURES = (".svg", ".png", ".pdf")
_FOR_A_PAIR = ("biserial", "median-split")


@app.command(sort_key=1)
def analyse(
    file: File,
    /,
    *,
    exposure: str | None = None,
    outcome: str | None = None,
    scale: str | None = None,
    by: str | None = None,
    rows: str | None = None,
    full: bool = False,
    criterion: str | None = None,
    alpha: float | None = None,
    space: str | None = None,
    search: str | None = None,
    variance: str | None = None,
    strategy: str | None = None,
    keep: list[str] | None = None,
    forbid: list[str] | None = None,
    lines: str | None = None,
    vcov: str | None = None,
    resamples: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    report: Report = None,
    graph: Graph = None,
    groups: list[str] | None = None,
    save: Save = None,
    tables: Tables = None,
    json: Json = False,
    modelling: Modelling = _MODELLING,
    reading: Reading = _READING,
) -> None:
    """Choose a model for each response, check it and explain it.

    Args:
        exposure: With --outcome, the study's question, whose answer then comes first.
        outcome: See --exposure.
        scale: Of that effect: difference (the default), ratio or "odds ratio".
        by: A discrete variable, in each of whose groups that effect is also found.
        rows: What the rows are, if not people: schools, or child/children.
        full: Print every model, test and check, and not only the answer.
        criterion: Search by likelihood, with bic, aic, ebic or test. Each of the next four options
            does so too. By default each variable has a robust regression.
        alpha: The level of the tests, by default 0.05.
        space: hierarchical, graphical or decomposable. By default it suits the size.
        search: both, forward, backward, exhaustive or edwards-havranek.
        variance: heterogeneous lets variances differ wherever means do.
        strategy: stepwise, or collapsible to stay among log-linear models.
        keep: Two variables that must be joined: a,b. Repeat for more.
        forbid: Two variables that must not be joined: a,b. Repeat for more.
        lines: dashed adjusts for earlier blocks alone. By default, solid, for the same block too.
        vcov: robust or model. By default errors are robust for a response that is a number.
        resamples: For the stability of the edges. By default up to 100; 0 skips it.
        seed: Fixes the imputations, the resamples and the simulated p-values.
        jobs: The cores for resampling, by default all that help.
        groups: Variables that share a colour in --graph and --report: A=a1,a2. Repeat for more.
    """
    check_outputs(
        (report, REPORT_ENDINGS), (graph, FORMATS), (save, (".json",)), (tables, TABLE_ENDINGS)
    )
    if groups and not (report or graph):
        raise cg.DataError("--groups colours a picture. Add --graph or --report.")
    data = reading.read(file)
    coloured = group_of_each(variable_groups(groups or ()), data.variables)
    analysis = cg.analyse(
        data,
        exposure=exposure,
        outcome=outcome,
        scale=scale,
        by=by,
        rows=rows,
        criterion=criterion,
        alpha=alpha,
        space=space,
        search=search,
        variance=variance,
        strategy=strategy,
        keep=keep,
        forbid=forbid,
        lines=lines,
        vcov=vcov,
        resamples=resamples,
        seed=seed,
        jobs=jobs,
        **modelling.options,
    )
    deliver(
        analysis,
        json,
        (save, analysis.fit.save),
        (report, partial(analysis.save, groups=coloured)),
        (graph, lambda path: analysis.diagram(groups=coloured).save(path)),
        (tables, partial(save_effects, analysis)),
        full=full,
    )


@app.command(sort_key=1.2)
def effect(
    file: File,
    exposure: str,
    outcome: str,
    /,
    *,
    scale: str = "difference",
    by: str | None = None,
    seed: int = 0,
    report: Report = None,
    tables: Tables = None,
    json: Json = False,
    modelling: Modelling = _MODELLING,
    reading: Reading = _READING,
) -> None:
    """Estimate the effect of one exposure on one outcome, in all and through any mediators.

    Args:
        exposure: What comes before it in --order is adjusted for.
        outcome: What comes between the two is a mediator.
        scale: difference (the default), ratio or "odds ratio".
        by: A discrete variable, in each of whose groups the effect is also found.
        seed: Fixes the imputations.
    """
    check_outputs((report, REPORT_ENDINGS), (tables, TABLE_ENDINGS))
    found = cg.effect(
        reading.read(file), exposure, outcome, scale=scale, by=by, seed=seed, **modelling.options
    )
    deliver(
        found,
        json,
        (report, lambda path: write(path, found.to_html())),
        (tables, found.save_tables),
    )


@app.command(sort_key=1.4)
def groups(
    file: File,
    by: str,
    /,
    *,
    seed: int = 0,
    report: Report = None,
    tables: Tables = None,
    json: Json = False,
    modelling: Modelling = _MODELLING,
    reading: Reading = _READING,
) -> None:
    """Test whether the dependences differ between groups, overall and pair by pair.

    Args:
        by: The discrete variable that makes the groups.
        seed: Fixes the imputations, and the draws behind the overall test.
    """
    check_outputs((report, REPORT_ENDINGS), (tables, TABLE_ENDINGS))
    found = cg.compare_groups(reading.read(file), by, seed=seed, **modelling.options)
    deliver(
        found,
        json,
        (report, lambda path: write(path, found.to_html())),
        (tables, found.save_tables),
    )


@app.command(sort_key=2)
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
        (report, lambda path: write(path, fitted.to_html())),
        (graph, lambda path: fitted.diagram().save(path)),
        (tables, lambda path: fitted.effects_table(data).save_tables(path)),
    )


@app.command(sort_key=8)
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


@app.command(sort_key=2.2)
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


@app.command(sort_key=2.5)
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


@app.command(sort_key=3)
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


@app.command(sort_key=4)
def test(
    file: File,
    x: str,
    y: str,
    /,
    *,
    given: str = "",
    method: str | None = None,
    link: str | None = None,
    scores: str | None = None,
    by_stratum: bool = False,
    vcov: str | None = None,
    missing: str = "drop",
    seed: int = 0,
    json: Json = False,
    reading: Reading = _READING,
) -> None:
    """Test that two variables are independent, given others.

    Args:
        x: A variable. Unless all are discrete, it is the response.
        y: Another.
        given: The variables to condition on: a,b.
        method: lr, pearson, score, f, exact, common or trend.
        link: logit, probit or identity, for a discrete X among continuous variables.
        scores: rank or normal, to test scores in place of values.
        by_stratum: Also test in each cell of the discrete given variables.
        vcov: robust or model. By default the test is robust if X is a number.
        missing: drop (the default), or em to use every observed value.
        seed: Fixes the draws of a large exact test.
    """
    data = reading.read(file)
    deliver(
        cg.test(
            data,
            x,
            y,
            given,
            method=method,
            link=link,
            scores=scores,
            by_stratum=by_stratum,
            vcov=vcov,
            missing=missing,
            seed=seed,
        ),
        json,
    )


@app.command(sort_key=5)
def correlate(
    file: File,
    /,
    *variables: str,
    given: str = "",
    method: str | None = None,
    vcov: str | None = None,
    no_se: bool = False,
    zeros: bool = False,
    report: Report = None,
    graph: Graph = None,
    json: Json = False,
    reading: Reading = _READING,
) -> None:
    """Estimate the underlying normal correlations of binary, ordinal and continuous variables.

    Args:
        variables: The variables. By default, all that are not given.
        given: Covariates: a,b.
        method: ml (the default for up to four discrete variables) or pairwise (two-step).
            For two variables also biserial or median-split.
        vcov: robust or model. By default errors are robust if every variable is a number.
        no_se: Skip the standard errors.
        zeros: Choose the zeros among the partial correlations instead, by BIC.
    """
    check_outputs((report, REPORT_ENDINGS), (graph, FORMATS))
    data = reading.read(file)
    fixed = read_names(given, columns_of(data))
    names = _names(variables, data) or [name for name in data.variables if name not in fixed]
    pair = len(names) == 2 and not (fixed or zeros or no_se or graph)
    if method in _FOR_A_PAIR and not pair:
        raise cg.ModelError(f"--method {method} is for two variables alone. Use ml or pairwise.")
    if pair and (method in _FOR_A_PAIR or not json):
        result: Any = cg.correlation(data, *names, method=method or "ml", vcov=vcov)
    else:
        result = cg.fit(
            cg.LatentNormal(names, method=method, se=not no_se), data, given=fixed, vcov=vcov
        )
        result = result.select_zeros() if zeros else result
    deliver(
        result,
        json,
        (report, lambda path: write(path, result.to_html())),
        (graph, lambda path: result.diagram().save(path)),
    )


@app.command(sort_key=6)
def families(
    file: File,
    /,
    *variables: str,
    fixed: str = "",
    test: str | None = None,
    given: str = "",
    family: str | None = None,
    seed: int = 0,
    json: Json = False,
    reading: Reading = _READING,
) -> None:
    """Set the families of Cox and Wermuth side by side, or test an independence under each.

    Args:
        variables: Two or three variables, binary and continuous together.
        fixed: Explanatory variables that every model is conditional on: a,b.
        test: Two of the variables, whose independence to test: a,b.
        given: The third variable, if the test is conditional on it.
        family: Test only under this family, or be told why it is unsuitable.
        seed: Fixes the simulation that is used where counts are small.
    """
    data = reading.read(file)
    names = _names(variables, data)
    study = cg.compare_families(data, names, fixed=fixed, seed=seed)
    pair = read_names(test or "", columns_of(data))
    if len(pair) != 2 and (test or given or family):
        raise cg.ModelError("Name the two variables to test: --test a,b.")
    deliver(study.test(pair[0], pair[1], given, family=family) if pair else study, json)


@app.command(sort_key=7)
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
    if isinstance(text, str) and not is_regression(text, Vocabulary()):
        deliver(StructureCheck(cg.Model(text, **options), onto, order), json)
    else:
        deliver(
            StructureCheck(
                cg.Chain([text] if isinstance(text, str) else text, **options), onto, order
            ),
            json,
        )


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input exits with status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=RESPELL)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: complain(f"Warning: {message}")
            app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
            sys.stdout.flush()
    except (cg.Error, CycloptsError) as error:
        complain(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        complain("Error: This needs more memory than there is. Use fewer variables or rows.")
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # Python flushes once more as it exits, and would report the closed pipe again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)


def _model(texts: Sequence[str]) -> str | list[str]:
    steps = [step for text in texts for step in split_steps(text)]
    return steps[0] if len(steps) == 1 else steps


def _names(texts: Sequence[str], data: cg.Data) -> list[str]:
    return [name for text in texts for name in read_names(text, columns_of(data))]
