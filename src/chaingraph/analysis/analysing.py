"""`analyse`: from a table and an order to a chosen, checked and explained model."""

from typing import Unpack

from chaingraph.analysis.by_likelihood import LikelihoodAnalysis
from chaingraph.analysis.by_regressions import AdaptiveAnalysis
from chaingraph.analysis.overview import Analysis
from chaingraph.data.reading import Source, as_data
from chaingraph.errors import Error, checked_seed
from chaingraph.notes import Note, caution, inform
from chaingraph.progress import shown
from chaingraph.search.adaptive.selection import AdaptiveSelection
from chaingraph.search.likelihood import LikelihoodSelection
from chaingraph.search.resampling import RESAMPLES, check_resampling, resampled
from chaingraph.search.rules import SearchOptions
from chaingraph.search.selection import selected

_MOST_RESAMPLING_WORK = 12_000
_FEWER_RESAMPLES = (RESAMPLES, 50, 25)


@shown("Analysing")
def analyse(
    data: Source,
    *,
    resamples: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    **options: Unpack[SearchOptions],
) -> Analysis:
    """Select a model, check it and explain it.

    Args:
        data: `Data`, a path or a dataframe.
        resamples: For the stability of the edges. By default 100, or fewer for a long search.
        seed: Fixes the imputations, the resamples and the simulated p-values.
        jobs: The cores for resampling, by default all that help.
        order: Blocks of variables, the explanatory first, as in "a, b < c".
        vcov: "robust" or "model", for the standard errors and the tests of edges, as in `fit`. It
            does not change the model that is chosen.
        **options: The other options of `select`.

    Returns:
        An `Analysis`, with the chosen `fit`, its `edges`, its `diagnosis` and its `stability`.

    Examples:
        >>> import chaingraph as cg
        >>> data = cg.example("admissions")
        >>> analysis = cg.analyse(data, order="gender < department < admission", resamples=0)
        >>> analysis.fit.model.implies("admission", "gender", given="department")
        True
    """
    check_resampling(resamples, jobs, fewest=0)
    seed, data = checked_seed(seed), as_data(data, with_design=True)
    selection = selected(data, options, seed, in_memory=True)
    omitted, stability = list[Note](), None
    affordable = [r for r in _FEWER_RESAMPLES if r * selection.work <= _MOST_RESAMPLING_WORK]

    if resamples is None and not affordable:
        omitted.append(inform("skipped", part="stability"))
    elif resamples != 0:
        try:
            stability = resampled(selection, resamples or affordable[0], seed, jobs)
        except Error as error:
            omitted.append(caution("part failed", part="stability", reason=str(error)))
    asked = {**options, "resamples": resamples, "seed": seed}
    if isinstance(selection, AdaptiveSelection):
        return AdaptiveAnalysis(selection, stability, asked, omitted)
    assert isinstance(selection, LikelihoodSelection)
    return LikelihoodAnalysis(selection, stability, asked, omitted)
