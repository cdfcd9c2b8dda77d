"""The commands that choose their own models."""

from functools import partial

import chaingraph as cg
from chaingraph.cli.options import (
    File,
    Graph,
    Json,
    Modelling,
    Reading,
    Report,
    Save,
    Tables,
    variable_groups,
)
from chaingraph.cli.outputs import check_outputs, deliver, save_page
from chaingraph.cli.paper import save_answer, save_paper_tables
from chaingraph.report.graph.diagram import FORMATS
from chaingraph.report.graph.grouping import group_of_each
from chaingraph.report.office.saving import TABLE_ENDINGS
from chaingraph.report.page.page import REPORT_ENDINGS

_READING, _MODELLING = Reading(), Modelling()


def analyse(
    file: File,
    /,
    *,
    exposure: str | None = None,
    outcome: str | None = None,
    scale: str | None = None,
    by: str | None = None,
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
        (tables, partial(save_paper_tables, analysis)),
        full=full,
    )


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
    deliver(found, json, (report, partial(save_page, found)), (tables, partial(save_answer, found)))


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
    deliver(found, json, (report, partial(save_page, found)), (tables, found.save_tables))
