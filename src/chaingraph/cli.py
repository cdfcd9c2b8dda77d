"""The command line: arguments in, a summary or JSON out."""

import io
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from json import dumps
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Group, Parameter

import chaingraph as cg
from chaingraph.analysis.overview import REPORT_ENDINGS
from chaingraph.display.diagram import FORMATS
from chaingraph.display.files import writable
from chaingraph.display.summary import Result, text_of
from chaingraph.fitting.resolve import columns_of
from chaingraph.structure.check import Check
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


@Parameter(name="*", group=Group("Reading the data", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the file.

    Args:
        count: The column that holds the number of people in each row.
        no_count: No column is a count, whatever its name.
        discrete: Columns to treat as discrete: a,b.
        continuous: Columns to treat as continuous: x,y.
        ordinal: Ordered levels, lowest first: pain=none,mild,severe. Repeat for more.
        levels: A variable's levels, the reference first: race=white,black,other. Repeat for more.
        columns: Read only these columns: a,b,x.
        na: A code for missing values: --na=-99. Repeat for more. --na "" keeps the text NA.
        structural_zero: Levels that cannot occur together: class=crew,age=child. Repeat for more.
        encoding: The file's encoding, if it is not UTF-8, UTF-16 or cp1252.
        delimiter: What separates the cells, if it is not found by itself.
        decimal: The decimal mark, . or , where numbers can be read in two ways.
        sheet: The name or number of a workbook's sheet.
        header: The number of the row that names the columns, if it is not found by itself.
        skip: A row to leave out, from 1, or from -1 for the last: --skip 2. Repeat for more.
        lazy: Leave the rows of Parquet data on disk. By default, past 200 million values.
        matrix_n: The file is a covariance or correlation matrix of this many people.
    """

    count: str | None = None
    no_count: bool = False
    discrete: list[str] = field(default_factory=list)
    continuous: list[str] = field(default_factory=list)
    ordinal: list[str] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    na: list[str] = field(default_factory=list)
    structural_zero: list[str] = field(default_factory=list)
    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    header: int | None = None
    skip: list[int] = field(default_factory=list)
    lazy: Annotated[bool | None, Parameter(negative="--no-lazy")] = None
    matrix_n: int | None = None

    def read(self, file: str) -> cg.Data:
        if self.count and self.no_count:
            raise cg.DataError("--count and --no-count contradict each other. Give one.")
        options: dict[str, Any] = {
            "count": self.count,
            "discrete": ",".join(self.discrete),
            "continuous": ",".join(self.continuous),
            "columns": ",".join(self.columns),
            "ordinal": {
                name: text.split(",") for name, text in _assignments(self.ordinal, "ordinal")
            },
            "levels": {name: text.split(",") for name, text in _assignments(self.levels, "levels")},
            "structural_zeros": [
                dict(_assignments(cell.split(","), "structural-zero"))
                for cell in self.structural_zero
            ],
            "encoding": self.encoding,
            "delimiter": self.delimiter and self.delimiter.replace("\\t", "\t"),
            "decimal": self.decimal,
            "sheet": self.sheet,
            "header": self.header,
            "skip": self.skip,
        }
        options = {name: value for name, value in options.items() if value}
        if self.no_count:
            options["count"] = False
        if self.lazy is not None:
            options["lazy"] = self.lazy
        if self.na:
            options["na"] = [code for code in self.na if code]
        if self.matrix_n is not None:
            if options:
                raise cg.DataError(f"`{min(options)}` does not apply to a matrix. Leave it out.")
            return cg.read_covariance(file, self.matrix_n)
        if file.startswith("example:"):
            return cg.example(file.removeprefix("example:"), **options)
        return cg.read(file, **options)


@Parameter(name="*", group=Group("Completing the model", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Fitting:
    """The options of a fit.

    Args:
        given: Variables that are conditioned on, and not modelled: a,b.
        variance: homogeneous or heterogeneous, for a model with continuous variables.
        link: logit, probit or identity, for a regression of a discrete response.
        method: ml, or ls for least squares.
        missing: drop (the default), or em to use every value that was seen.
        latent: An unobserved variable of the model, with its number of classes: type=3.
        starts: The number of random starts for latent classes, by default 20.
    """

    given: str = ""
    variance: str | None = None
    link: str | None = None
    method: str | None = None
    missing: str = "drop"
    latent: list[str] = field(default_factory=list)
    starts: int | None = None

    @property
    def options(self) -> dict[str, Any]:
        pairs = _assignments(self.latent, "latent")
        classes = {name: int(count) if count.isdecimal() else count for name, count in pairs}
        return vars(self) | {"latent": classes or None}


File = Annotated[
    str,
    Parameter(
        allow_leading_hyphen=True,
        help="A table of any kind, - for standard input, or example:NAME.",
    ),
]
Json = Annotated[bool, Parameter(help="Print JSON instead of text.")]
Graph = Annotated[str | None, Parameter(help="Also draw the graph: out.svg, .png, .pdf or .dot.")]
Save = Annotated[str | None, Parameter(help="Also save the fit, for `show` and cg.load: out.json.")]
_READING, _FITTING = Reading(), Fitting()


@app.command(sort_key=1)
def analyse(
    file: File,
    /,
    *,
    order: str | None = None,
    given: str = "",
    criterion: str = "bic",
    alpha: float | None = None,
    space: str | None = None,
    search: str | None = None,
    variance: str | None = None,
    strategy: str = "stepwise",
    keep: list[str] | None = None,
    forbid: list[str] | None = None,
    missing: str = "drop",
    resamples: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    report: str | None = None,
    graph: Graph = None,
    save: Save = None,
    json: Json = False,
    reading: Reading = _READING,
) -> None:
    """Choose a model for each response, check it and explain it.

    Args:
        order: Blocks of variables, the explanatory first: "a, b < c".
        given: Variables that are conditioned on, and not modelled: a,b.
        criterion: bic (the default), aic, ebic for wide data, or test.
        alpha: The level of the tests, by default 0.05.
        space: hierarchical, graphical or decomposable. By default it suits the size.
        search: both, forward, backward, exhaustive or edwards-havranek.
        variance: heterogeneous lets variances differ wherever means do.
        strategy: stepwise (the default), or collapsible to stay among log-linear models.
        keep: Two variables that must be joined: a,b. Repeat for more.
        forbid: Two variables that must not be joined: a,b. Repeat for more.
        missing: drop (the default), or em to use every value that was seen.
        resamples: For the stability of the edges. By default up to 100; 0 skips it.
        seed: Fixes the resamples, and the simulated p-values.
        jobs: The cores for resampling, by default all that help.
        report: Also write a report, as one web page: out.html.
    """
    _check_outputs((report, REPORT_ENDINGS), (graph, FORMATS), (save, (".json",)))
    analysis = cg.analyse(
        reading.read(file),
        order=order,
        given=given,
        criterion=criterion,
        alpha=alpha,
        space=space,
        search=search,
        variance=variance,
        strategy=strategy,
        keep=keep,
        forbid=forbid,
        missing=missing,
        resamples=resamples,
        seed=seed,
        jobs=jobs,
    )
    _write(report, analysis.save)
    _write(graph, lambda path: analysis.diagram().save(path))
    _write(save, analysis.fit.save)
    _print(analysis, json)


@app.command(sort_key=2)
def fit(
    file: File,
    model: str,
    /,
    *steps: str,
    seed: int | None = None,
    graph: Graph = None,
    save: Save = None,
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
    _check_outputs((graph, FORMATS), (save, (".json",)))
    fitted = cg.fit(_model([model, *steps]), reading.read(file), seed=seed, **fitting.options)
    _write(graph, lambda path: fitted.diagram().save(path))
    _write(save, fitted.save)
    _print(fitted, json)


@app.command(sort_key=8)
def show(file: str, /, *, graph: Graph = None, json: Json = False) -> None:
    """Print a saved fit.

    Args:
        file: What --save wrote.
    """
    fitted = cg.load(file)
    if graph and not isinstance(fitted, cg.Fit):
        raise cg.ModelError("This fit has no graph. Leave out --graph.")
    _write(graph, lambda path: fitted.diagram().save(path))
    _print(fitted, json)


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
    _print(cg.diagnose(fitted, data, seed=seed), json)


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
    _print(cg.compare(*models, reading.read(file), seed=seed, **fitting.options), json)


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
        missing: drop (the default), or em to use every value that was seen.
        seed: Fixes the draws of a large exact test.
    """
    data = reading.read(file)
    _print(
        cg.test(
            data,
            x,
            y,
            given,
            method=method,
            link=link,
            scores=scores,
            by_stratum=by_stratum,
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
    no_se: bool = False,
    zeros: bool = False,
    json: Json = False,
    reading: Reading = _READING,
) -> None:
    """Estimate the underlying normal correlations of binary, ordinal and continuous variables.

    Args:
        variables: The variables. By default, all that are not given.
        given: Covariates: a,b.
        method: ml or pairwise. By default ml for up to four discrete variables.
        no_se: Skip the standard errors.
        zeros: Choose the zeros among the partial correlations instead, by BIC.
    """
    data = reading.read(file)
    fixed = read_names(given, columns_of(data))
    names = _names(variables, data)
    model = cg.LatentNormal(
        names or [n for n in data.variables if n not in fixed], method=method, se=not no_se
    )
    if len(model.names) == 2 and not (fixed or zeros or no_se or json):
        how = "two-step" if method == "pairwise" else "ml"
        _print(cg.correlation(data, *model.names, method=how), json)
        return
    fitted = cg.fit(model, data, given=fixed)
    _print(fitted.select_zeros() if zeros else fitted, json)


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
    study, pair = (
        cg.compare_families(data, names, fixed=fixed, seed=seed),
        read_names(test or "", columns_of(data)),
    )
    if len(pair) != 2 and (test or given or family):
        raise cg.ModelError("Name the two variables to test: --test a,b.")
    _print(study.test(pair[0], pair[1], given, family=family) if pair else study, json)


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
        _print(Check(cg.Model(text, **options), onto, order), json)
    else:
        _print(
            Check(cg.Chain([text] if isinstance(text, str) else text, **options), onto, order), json
        )


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. Bad input exits with status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _complain(f"Warning: {message}")
            app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
            sys.stdout.flush()
    except (cg.Error, CycloptsError) as error:
        _complain(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        _complain("Error: This needs more memory than there is. Use fewer variables or rows.")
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


def _assignments(texts: Sequence[str], option: str) -> list[tuple[str, str]]:
    parts = [text.partition("=") for text in texts]
    for name, equals, _ in parts:
        if not equals:
            raise cg.DataError(f"--{option} takes NAME=..., not {name!r}. See --help.")
    return [(name.strip(), value) for name, _, value in parts]


def _check_outputs(*outputs: tuple[str | None, Sequence[str]]) -> None:
    """Before the work, which may be long."""
    for path, endings in outputs:
        if path is not None:
            writable(path, endings)


def _write(path: str | None, save: Callable[[str], None]) -> None:
    if path is not None:
        save(path)
        _complain(f"Wrote {path}.")


def _print(result: Result, as_json: bool) -> None:
    if as_json:
        print(dumps(result.to_dict(), indent=2, allow_nan=False))
    else:
        result.summary().show()


def _complain(message: str) -> None:
    print(text_of(message), file=sys.stderr)
