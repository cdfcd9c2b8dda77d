"""The options that several commands share."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from cyclopts import Group, Parameter

import chaingraph as cg
from chaingraph.fitting.resolve import columns_of
from chaingraph.search.rules import RegressionOptions
from chaingraph.structure.names import read_names


@Parameter(name="*", group=Group("Reading the data", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the file.

    Args:
        count: The column that holds the number of people in each row.
        no_count: No column is a count, whatever its name.
        weights: The column of sampling weights.
        strata: The column that names the strata of a survey.
        cluster: The column that names its first-stage clusters, or the people of a panel.
        no_weights: There are no weights, though a column is named like them.
        no_strata: There are no strata, though a column is named like them.
        no_cluster: There are no clusters, though a column is named like them.
        discrete: Columns to treat as discrete: a,b.
        continuous: Columns to treat as continuous: x,y.
        ordinal: Ordered levels, lowest first: pain=none,mild,severe. Repeat for more. Items may
            share a scale: q1,q2=low,mid,high. Columns of numbers need only their names: q1,q2.
        levels: A variable's levels, the reference first: race=white,black,other. Repeat for more.
        label: What reports call a variable: "bp=Blood pressure". Repeat for more.
        rows: What the rows are, if not people: schools, or child/children.
        columns: Read only these columns: a,b,x.
        na: Codes for missing values: --na=-99,-98, or age=999 for one column. Repeat for more.
            --na "" keeps NA and codes such as -99 as values, and age= does so for one column.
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
    weights: str | None = None
    strata: str | None = None
    cluster: str | None = None
    no_weights: bool = False
    no_strata: bool = False
    no_cluster: bool = False
    discrete: list[str] = field(default_factory=list)
    continuous: list[str] = field(default_factory=list)
    ordinal: list[str] = field(default_factory=list)
    levels: list[str] = field(default_factory=list)
    label: list[str] = field(default_factory=list)
    rows: str | None = None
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

    @property
    def _orders(self) -> dict[str, list[str] | None]:
        numbered = (name for text in self.ordinal if "=" not in text for name in text.split(","))
        spelt = _assignments([text for text in self.ordinal if "=" in text], "ordinal")
        # A comma before a space is part of a name, as in the wording of a question.
        return dict.fromkeys(numbered) | {
            name: text.split(",") for names, text in spelt for name in re.split(r",(?! )", names)
        }

    def read(self, file: str) -> cg.Data:
        options: dict[str, Any] = {
            "count": self.count,
            "weights": self.weights,
            "strata": self.strata,
            "cluster": self.cluster,
            "discrete": ",".join(self.discrete),
            "continuous": ",".join(self.continuous),
            "columns": ",".join(self.columns),
            "ordinal": self._orders,
            "levels": {name: text.split(",") for name, text in _assignments(self.levels, "levels")},
            "labels": dict(_assignments(self.label, "label")),
            "structural_zeros": [
                dict(_assignments(cell.split(","), "structural-zero"))
                for cell in self.structural_zero
            ],
            "rows": self.rows,
            "encoding": self.encoding,
            "delimiter": self.delimiter and self.delimiter.replace("\\t", "\t"),
            "decimal": self.decimal,
            "sheet": self.sheet,
            "header": self.header,
            "skip": self.skip,
        }
        options = {name: value for name, value in options.items() if value}
        denied = {
            "count": self.no_count,
            "weights": self.no_weights,
            "strata": self.no_strata,
            "cluster": self.no_cluster,
        }
        for name in filter(denied.__getitem__, denied):
            if name in options:
                raise cg.DataError(f"--{name} and --no-{name} contradict each other. Give one.")
            options[name] = False
        if self.lazy is not None:
            options["lazy"] = self.lazy
        if self.na:
            options["na"] = _missing_codes(self.na)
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
        family: poisson, negbin, gamma or two-part, for a count or an amount. In a chain, name the
            response: visits=negbin. Repeat for more.
        method: ml, ls for least squares, or finite to keep estimates finite under separation.
        vcov: robust or model. By default errors are robust for a response that is a number.
        missing: drop (the default), or em to use every observed value.
        latent: An unobserved variable of the model, with its number of classes: type=3.
        starts: The number of random starts for latent classes, by default 20.
    """

    given: str = ""
    variance: str | None = None
    link: str | None = None
    family: list[str] = field(default_factory=list)
    method: str | None = None
    vcov: str | None = None
    missing: str = "drop"
    latent: list[str] = field(default_factory=list)
    starts: int | None = None

    @property
    def options(self) -> dict[str, Any]:
        pairs = _assignments(self.latent, "latent")
        classes = {name: int(count) if count.isdecimal() else count for name, count in pairs}
        return vars(self) | {
            "latent": classes or None,
            "family": by_variable(self.family, "family"),
        }


@Parameter(name="*", group=Group("The order, and the regressions", sort_key=0))
@dataclass(frozen=True, kw_only=True)
class Modelling:
    """The options of the regression that each variable gets.

    Args:
        order: Blocks of variables, the explanatory first: "a, b < c".
        given: Variables that are conditioned on, and not modelled: a,b.
        missing: impute (the default) or drop. `analyse` also takes em.
        family: A response's family, in place of the one chosen: visits=poisson. Repeat for more.
        shape: line or curve, for every predictor or for one: age=line. Repeat for more.
        no_products: Allow no product of predictors.
    """

    order: str | None = None
    given: str = ""
    missing: str | None = None
    family: list[str] = field(default_factory=list)
    shape: list[str] = field(default_factory=list)
    no_products: bool = False

    @property
    def options(self) -> RegressionOptions:
        return {
            "order": self.order,
            "given": self.given,
            "missing": self.missing,
            "family": by_variable(self.family, "family"),
            "shape": by_variable(self.shape, "shape"),
            "products": False if self.no_products else None,
        }


File = Annotated[
    str,
    Parameter(
        allow_leading_hyphen=True,
        help="A table of any kind, - for standard input, or example:NAME.",
    ),
]
Json = Annotated[bool, Parameter(help="Print JSON instead of text.")]
Graph = Annotated[str | None, Parameter(help="Also draw the graph: out.svg, .png, .pdf or .dot.")]
Report = Annotated[str | None, Parameter(help="Also write a report, as one web page: out.html.")]
Tables = Annotated[
    str | None, Parameter(help="Also write tables for a paper: out.docx, .xlsx or .csv.")
]
Save = Annotated[str | None, Parameter(help="Also save the fit, for `show` and cg.load: out.json.")]


def _assignments(texts: Sequence[str], option: str) -> list[tuple[str, str]]:
    parts = [text.partition("=") for text in texts]
    for name, equals, _ in parts:
        if not equals:
            raise cg.DataError(f"--{option} takes NAME=..., not {name!r}. See --help.")
    return [(name.strip(), value) for name, _, value in parts]


def variable_names(texts: Sequence[str], data: cg.Data) -> list[str]:
    """Return the variables that some arguments name, each of which may list several."""
    return [name for text in texts for name in read_names(text, columns_of(data))]


def variable_groups(texts: Sequence[str]) -> dict[str, list[str]]:
    """Return the variables of each group. A group that is named twice has both lists."""
    groups: dict[str, list[str]] = {}
    for group, names in _assignments(texts, "groups"):
        groups.setdefault(group, []).extend(name.strip() for name in names.split(","))
    return groups


def _missing_codes(texts: Sequence[str]) -> list[str] | dict[str, list[str]]:
    """Return the codes for each column, under the empty name if they are for all."""
    codes: dict[str, list[str]] = {}
    for text in texts:
        name, listed = text.split("=", 1) if "=" in text else ("", text)
        # A comma before a space is part of a code, as in "No, never asked".
        codes.setdefault(name.strip(), []).extend(filter(None, re.split(r",(?! [^\d-])", listed)))
    return codes[""] if codes.keys() == {""} else codes


def by_variable(texts: Sequence[str], option: str) -> Any:
    """Return an option that is one word, or a word for each of some variables, or None."""
    if len(texts) == 1 and "=" not in texts[0]:
        return texts[0]
    return dict(_assignments(texts, option)) or None
