"""The methods paragraph, and the commands that repeat an analysis."""

import shlex
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from typing import Any

from chaingraph.analysis.overview import Analysis
from chaingraph.errors import counted, listing
from chaingraph.fitting.chains import step_name
from chaingraph.report.document import Code, Facts, Notes, Section
from chaingraph.report.page.references import REFERENCES
from chaingraph.report.summaries.data import design_text, rows_text
from chaingraph.report.wording import sentence
from chaingraph.report.words import of_rows
from chaingraph.results import worded
from chaingraph.structure.names import order_text
from chaingraph.structure.tokens import quoted


def methods(analysis: Analysis, report: str, groups: Mapping[str, str]) -> Section:
    """Return the methods paragraph, the chosen model, and the code that repeats the `report`."""
    models = Facts({step_name(step): f"{step.model}  ({step.kind})" for step in analysis.steps})
    codes = [
        ("On the command line:", _command(analysis, report, groups)),
        ("In Python:", _python(analysis, report, groups)),
    ]
    repeats = (block for lead, code in codes if code for block in (lead, Code(code)))
    chosen = models, Notes(worded(analysis.selection.choices))
    paragraph = " ".join(_sentences(analysis))
    references = Notes([text for cited, text in REFERENCES.items() if cited in paragraph])
    again = Section(
        "The chosen model, and how to repeat this report", *chosen, *repeats, folded=True
    )
    return Section("Methods", paragraph, references, again)


def _sentences(analysis: Analysis) -> Iterator[str]:
    fit, rules = analysis.fit, analysis.selection.rules
    people = rows_text(analysis.selection.n, fit.design)
    yield (
        f"Data on {people} were analysed as a chain graph (Cox and Wermuth 1996), with chaingraph "
        f"{version('chaingraph')}."
    )
    if len(rules.blocks) > 1:
        yield (
            f"The variables were ordered as {order_text(rules.blocks)}, and each block was "
            "modelled given those before it."
        )
    elif len(rules.blocks[0]) > 1:
        yield "The responses were modelled jointly, in no order."
    if rules.given:
        yield f"The analysis is conditional on {listing(rules.given, 40)}."
    search = sentence(analysis.selection.description)
    design = analysis.data.design
    weighted = "weighted " if design and "weights" in design.columns else ""
    yield f"Models were fitted by {weighted}maximum likelihood and chosen {search}."
    if analysis.selection.has_regressions:
        yield (
            "Each response had the family that its values called for, with splines and products "
            "where score tests showed a need."
        )
    if rules.dashed:
        yield (
            "The graph is a regression graph (Wermuth and Sadeghi 2012): each response was "
            "regressed on earlier variables alone, and a dashed line was tested by adding one "
            "other response of the block."
        )
    if analysis.allows_for_search:
        blocks = "earlier blocks" if rules.dashed else "the same and earlier blocks"
        yield (
            f"Each effect and test was adjusted for all other variables of {blocks} or, where "
            "they were too many, for those that predicted either of the pair (Belloni, "
            "Chernozhukov and Hansen 2014)."
        )
    if design:
        yield (
            f"The design had {design_text(design.size)}. Standard errors were found by "
            "linearisation (Binder 1983), and tests were corrected for the design (Rao and Scott "
            "1984)."
        )
    elif robust := fit.robust_responses:
        responses = "every response" if robust == fit.model.responses else listing(robust, 40)
        yield (
            f"Standard errors and tests for {responses} allow for unequal variances, by "
            "a sandwich estimate with a small-sample correction (MacKinnon and White 1985)."
        )
    if fit.em:
        yield (
            "Missing values were taken as missing at random, and every value seen was used, by the "
            "EM algorithm (Dempster, Laird and Rubin 1977)."
        )
    elif analysis.imputations:
        yield (
            f"Missing values were taken as missing at random, and imputed {analysis.imputations} "
            "times by chained equations (van Buuren 2018). Each response was analysed where it was "
            "observed, and the results were pooled (Rubin 1987)."
        )
    elif analysis.missing:
        yield of_rows("Each step used the people with no missing value in it or before it.")
    if answer := analysis.effect:
        exposure, outcome, confounders, mediators, *_ = answer.question
        yield (
            f"The effect of {exposure} on {outcome} was estimated by regression standardisation, "
            f"adjusted for {listing(confounders, 40) or 'nothing'}, with an E-value (VanderWeele "
            "and Ding 2017)."
        )
        if mediators:
            through = listing(mediators, 40)
            yield f"It was split into natural direct and indirect effects through {through}."
    if analysis.stability:
        units = "clusters" if design and "cluster" in design.columns else of_rows("people")
        resamples = counted(analysis.stability.resamples, "resample")
        if analysis.selection.has_regressions:
            yield f"The stability of each edge was found by a one-step bootstrap of the {units}."
        else:
            yield f"The search was repeated on {resamples} of the {units}."
    if analysis.allows_for_search:
        yield "Intervals are at 95%."
    else:
        yield "Intervals are at 95%, and neither they nor the p-values allow for the search."
    yield f"The seed was {analysis.options['seed']}."


def _search_options(analysis: Analysis) -> dict[str, Any]:
    """Return the options of the search that the user set, each in a standard spelling."""
    rules, asked = analysis.selection.rules, analysis.options
    pairs = {"keep": rules.kept, "forbid": rules.forbidden - analysis.selection.apart}
    structural = {
        "order": order_text(rules.blocks) if rules.ordered else None,
        "given": ", ".join(map(quoted, sorted(rules.given))),
        **{
            name: [", ".join(map(quoted, pair)) for pair in sorted(map(sorted, edges))]
            for name, edges in pairs.items()
        },
    }
    rest = {name: v for name, v in asked.items() if name not in structural and v is not None}
    return {name: value for name, value in structural.items() if value} | rest


def _python(analysis: Analysis, report: str, groups: Mapping[str, str]) -> str:
    source, options = analysis.data.origin

    def call(name: str, first: str, options: Mapping[str, Any]) -> str:
        arguments = [first, *(f"{key}={value!r}" for key, value in options.items())]
        return f"cg.{name}({', '.join(arguments)})"

    if source and source.startswith("example:"):
        reading = call("example", repr(source.removeprefix("example:")), options)
    else:
        reading = call(
            "read_covariance" if analysis.data.summarised else "read",
            repr(source) if source else "frame",
            options,
        )
    analysing = call("analyse", "data", _search_options(analysis))
    saving = f"{report!r}, groups={dict(groups)!r}" if groups else repr(report)
    return f"import chaingraph as cg\n\ndata = {reading}\n{analysing}.save({saving})"


def _command(analysis: Analysis, report: str, groups: Mapping[str, str]) -> str | None:
    """Return the shell command that repeats the analysis.

    Return None if the data came from no file, or were read with an option that only Python has.
    """
    source, options = analysis.data.origin
    flags = [flag for name, value in options.items() for flag in _reading_flags(name, value)]
    if not source or None in flags:
        return None
    for name, value in _search_options(analysis).items():
        flags += _search_flags(name, value)
    for group in dict.fromkeys(groups.values()):
        flags.append(("groups", f"{group}={','.join(n for n in groups if groups[n] == group)}"))
    words = ["chaingraph", "analyse", source]
    for flag, text in filter(None, [*flags, ("report", report)]):
        option = f"--{flag.replace('_', '-')}"
        if text is None or text.startswith("-"):
            words.append(option if text is None else f"{option}={text}")
        else:
            words += [option, text]
    return shlex.join(words)


def _search_flags(name: str, value: Any) -> list[tuple[str, str | None]]:
    if name == "products":
        return [] if value else [("no-products", None)]
    if isinstance(value, Mapping):
        return [(name, f"{variable}={choice}") for variable, choice in value.items()]
    return [(name, str(item)) for item in (value if isinstance(value, list) else [value])]


def _reading_flags(name: str, value: Any) -> Iterator[tuple[str, str | None] | None]:
    def joined(flag: str, items: list[Any], lead: str = "") -> tuple[str, str] | None:
        plain = "=" not in lead[:-1] and not any("," in str(item) for item in items)
        return (flag, lead + ",".join(map(str, items))) if plain else None

    if name in ("count", "weights", "strata", "cluster") and value is False:
        yield f"no-{name}", None
    elif name == "lazy":
        yield "lazy" if value else "no-lazy", None
    elif name in ("levels", "ordinal"):
        for column, levels in value.items():
            if levels is None:
                yield joined(name, [column])
            else:
                yield None if "," in column else joined(name, levels, f"{column}=")
    elif name == "structural_zeros":
        yield from (
            joined("structural-zero", [f"{k}={v}" for k, v in cell.items()]) for cell in value
        )
    elif name == "na":
        for column, codes in value.items() if isinstance(value, Mapping) else [("", value)]:
            is_plain = column or not any("=" in str(code) for code in codes)
            yield joined(name, codes, column and f"{column}=") if is_plain else None
    elif name == "labels":
        yield from (None if "=" in k else ("label", f"{k}={v}") for k, v in value.items())
    elif name == "skip":
        yield from (("skip", str(row)) for row in value)
    elif isinstance(value, Mapping) or name in ("names", "ddof"):
        yield None
    else:
        yield (
            joined(name, value)
            if isinstance(value, list)
            else ("matrix-n" if name == "n" else name, str(value))
        )
