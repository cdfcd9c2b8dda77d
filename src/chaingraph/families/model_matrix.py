"""The columns of a regression, coded and named as formulaic and patsy do."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial, reduce
from itertools import combinations, product
from math import prod

import numpy as np

from chaingraph.data.variable import Variable
from chaingraph.errors import ModelError, TooLargeError, listing
from chaingraph.numerics.arrays import Bools, Column, Floats, Ints, products
from chaingraph.numerics.basis import triangular, triangular_of_both
from chaingraph.numerics.splines import natural_splines
from chaingraph.numerics.tables.table import Table, UndefinedError
from chaingraph.structure.expressions import Expression
from chaingraph.structure.names import Variables
from chaingraph.structure.regression import Regression
from chaingraph.structure.tokens import quoted
from chaingraph.structure.wilkinson import Product


def _power(base: Column, exponent: Column) -> Column:
    """Raise to a power. NumPy multiplies to get a square, but not to get a cube."""
    is_cube = not exponent.ndim and exponent == 3
    return np.asarray(base * base * base if is_cube else np.power(base, exponent))


_OPERATIONS: dict[str, Callable[..., Column]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "**": _power,
    "negate": np.negative,
    "I": np.positive,
    "C": np.positive,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "sqrt": np.sqrt,
    "exp": np.exp,
}
_INVERSES: dict[str, Callable[[Floats], Floats]] = {
    "negate": np.negative,
    "I": np.positive,
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10**values,
    "log1p": np.expm1,
    "sqrt": np.square,
    "exp": np.log,
}
# For `x op c = v` and for `c op x = v`, x from v and c.
_SOLUTIONS: dict[str, tuple[Callable[[Floats, Floats], Floats], ...]] = {
    "+": (np.subtract, np.subtract),
    "-": (np.add, lambda v, c: c - v),
    "*": (np.divide, np.divide),
    "/": (np.multiply, lambda v, c: c / v),
    "**": (lambda v, c: v ** (1 / c), lambda v, c: np.log(v) / np.log(c)),
}
MOST_COEFFICIENTS = 5000
_STEP = 1e-100  # an imaginary step gives a derivative without cancellation
Key = tuple[Expression, int | None]  # a factor at one level, or a numeric one


def indicators(columns: Iterable[Iterable[tuple[object, int | None]]]) -> Bools:
    """Return which columns are products of levels alone. The intercept is one."""
    return np.array([all(code is not None for _, code in keys) for keys in columns], dtype=bool)


@dataclass(frozen=True)
class ModelMatrix:
    columns: list[tuple[Key, ...]]
    names: list[str]
    terms: list[str]  # the term that each column belongs to
    offset: Expression | None = None

    @property
    def has_constant(self) -> bool:
        """Whether there is an intercept, or one for each level of a variable."""
        return any(all(code is not None for _, code in keys) for keys in self.columns)

    @classmethod
    def of(cls, model: Regression, variables: Mapping[str, Variable]) -> "ModelMatrix":
        check_coefficients(model, len(model.terms))
        if model.offset:
            _check_is_number(Expression("offset", (model.offset,), "offset"), variables)
        model_matrix = cls([], [], [], model.offset and with_scores(model.offset, variables))
        spanned, terms = set[frozenset[Expression]](), set(model.terms)
        for term in model.free_terms:
            levels = {factor: levels_of(factor, variables) for factor in term}
            check_coefficients(model, prod(len(labels) or 1 for labels in levels.values()))
            for reduced in _codings(term, [f for f in term if levels[f]], spanned):
                choices = [
                    _of_levels(f, levels[f], reduced[f]) if levels[f] else _of_number(f, variables)
                    for f in term
                    if f in reduced or not levels[f]
                ]
                # The first factor changes fastest.
                for chosen in product(*choices[::-1]):
                    model_matrix.columns.append(tuple(key for key, _ in chosen[::-1]))
                    names = (name for _, name in chosen[::-1])
                    model_matrix.names.append(":".join(names) or "Intercept")
                    model_matrix.terms.append(":".join(f.label for f in term) or "Intercept")
                    check_coefficients(model, len(model_matrix.names))
            line = _line_within(term[0], bool(levels[term[0]])) if len(term) == 1 else None
            if line and (line,) not in terms:
                spanned.add(frozenset([line]))
        return model_matrix

    @property
    def variables(self) -> Variables:
        """The variables that have a coefficient, which one that is only in the offset has not."""
        return frozenset().union(*(f.variables for keys in self.columns for f, _ in keys))

    def involving(self, name: str) -> tuple[Ints, "ModelMatrix"]:
        """Return the places of the columns that a variable enters, and those columns."""
        places = self._places.get(name, [])
        offset = self.offset if self.offset and name in self.offset.variables else None
        return np.array(places, np.intp), ModelMatrix(
            [self.columns[j] for j in places], [], [], offset
        )

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, keys in enumerate(self.columns):
            for name in {name for factor, _ in keys for name in factor.variables}:
                places.setdefault(name, []).append(place)
        return places

    def offsets(self, rows: Table) -> Floats:
        """Return what is added to each row's linear predictor."""
        return _factor((self.offset, None), rows) if self.offset else np.zeros(len(rows))

    def matrix(self, rows: Table) -> Floats:
        factor = _factors_of(rows)
        return products(
            self.columns, lambda key: rows.derived(key, partial(factor, key)), len(rows)
        )

    @property
    def is_plain(self) -> bool:
        """Whether its columns are made of variables, levels and scores alone, with no function."""
        return all(f.operator in ("name", "score") for keys in self.columns for f, _ in keys)

    def plain_matrix(self, rows: Table) -> Floats:
        """Return a plain `matrix` on complete rows, where every value is known to be finite."""

        def factor(key: Key) -> Column:
            values = _value(key[0], rows)
            return values if key[1] is None else np.asarray(values == key[1])

        return products(self.columns, factor, len(rows))

    def beside(self, column: Expression) -> "ModelMatrix":
        columns = [*self.columns, ((column, None),)]
        return ModelMatrix(columns, [*self.names, ""], [*self.terms, ""], self.offset)

    def triangle(self, rows: Table) -> Floats:
        """Return the triangular factor of the model matrix, for `Basis.of_triangle`."""
        triangle = rows.fold(
            lambda block: triangular(self.matrix(block), block.frequencies), triangular_of_both
        )
        return np.asarray(triangle / np.sqrt(rows.total))

    def slope(self, rows: Table, name: str) -> Floats:
        """Return the derivative of the model matrix with respect to a continuous variable."""
        factor = cache(_factors_of(_nudged(rows, name)))
        columns = [reduce(np.multiply, map(factor, keys or [None])) for keys in self.columns]
        return np.asarray(np.column_stack(columns).imag / _STEP)

    def offset_slope(self, rows: Table, name: str) -> Floats:
        return np.asarray(self.offsets(_nudged(rows, name)).imag / _STEP)


def levels_of(factor: Expression, variables: Mapping[str, Variable]) -> tuple[object, ...]:
    """Return the levels of a discrete factor, or none for a numeric one."""
    if factor.variable is not None and variables[factor.variable].is_discrete:
        return variables[factor.variable].labels
    _check_is_number(factor, variables)
    return ()


def _check_is_number(factor: Expression, variables: Mapping[str, Variable]) -> None:
    if discrete := [name for name in sorted(_unscored(factor)) if variables[name].is_discrete]:
        raise ModelError(
            f"{factor} does arithmetic on {listing(discrete)}, which is discrete. "
            "If its values are amounts, declare it continuous. If its levels have an order, write "
            f"score({quoted(discrete[0])})."
        )
    if factor.holds("C"):
        raise ModelError(
            f"{factor} asks for levels, but {listing(factor.variables)} is continuous. "
            "A variable has one type in every model: declare it discrete when reading the data."
        )


def _unscored(expression: Expression) -> Variables:
    if expression.operator == "score":
        return frozenset()
    inner = frozenset[str]().union(*map(_unscored, expression.operands))
    return inner if expression.operands else expression.variables


def with_scores(expression: Expression, variables: Mapping[str, Variable]) -> Expression:
    """Return the expression with the score of each level written into every score()."""
    if expression.operator == "score":
        variable = variables[min(expression.variables)]
        return replace(expression, values=variable.scores if variable.is_discrete else ())
    if not expression.holds("score"):
        return expression
    return replace(
        expression, operands=tuple(with_scores(e, variables) for e in expression.operands)
    )


def _line_within(factor: Expression, is_discrete: bool) -> Expression | None:
    """Return the straight line that a spline or a set of levels spans."""
    if is_discrete:
        return Expression.score(min(factor.variables))
    return factor.operands[0] if factor.operator == "spline" else None


def _of_levels(
    factor: Expression, labels: Sequence[object], reduced: bool
) -> list[tuple[Key, str]]:
    mark = "T." if reduced else ""
    return [
        ((factor, code), f"{factor.label}[{mark}{labels[code]}]")
        for code in range(reduced, len(labels))
    ]


def _of_number(factor: Expression, variables: Mapping[str, Variable]) -> list[tuple[Key, str]]:
    """Return a numeric factor's columns. A spline has one for each knot after the first."""
    scored = with_scores(factor, variables)
    if factor.operator != "spline":
        return [((scored, None), factor.label)]
    assert factor.values, "the knots are fixed when a model is resolved"
    return [
        ((Expression("knot", (scored,), str(knot)), None), f"{factor.label}[{knot}]")
        for knot in range(1, len(factor.values))
    ]


def evaluate(expression: Expression, rows: Table) -> Column:
    """Return the values of a numeric factor, which must all be finite."""
    with np.errstate(all="ignore"):
        values = _value(expression, rows)
    if not np.isfinite(values).all():
        row = np.flatnonzero(~np.isfinite(values))[0]
        names = sorted(expression.variables)
        where = ", ".join(f"{name} = {rows.columns[name][row].real:g}" for name in names)
        message = f"{expression} has no finite value where {where}. Use another transformation."
        raise UndefinedError(message, partial(_is_defined, expression))
    return values


def invert(expression: Expression, values: Floats) -> Floats:
    """Return the values of the one variable at which the expression takes these values."""
    while expression.operator != "name":
        operator, operands = expression.operator, expression.operands
        sides = [index for index, operand in enumerate(operands) if operand.variables]
        if len(sides) > 1:
            raise ModelError(f"{expression} cannot be undone. Make it a column.")
        if len(operands) == 1:
            values = _INVERSES[operator](values)
        else:
            constant = _value(operands[1 - sides[0]], Table({}, values))
            values = _SOLUTIONS[operator][sides[0]](values, constant)
        expression = operands[sides[0]]
    return values


def derivative(expression: Expression, rows: Table) -> Floats:
    """Return the derivative of an expression in one variable."""
    [name] = expression.variables
    return np.asarray(evaluate(expression, _nudged(rows, name)).imag / _STEP)


def _is_defined(expression: Expression, rows: Table) -> Column:
    with np.errstate(all="ignore"):
        return np.asarray(np.isfinite(_value(expression, rows)))


def _value(expression: Expression, rows: Table) -> Column:
    if expression.operator == "name":
        return rows.columns[expression.text]
    if expression.operator == "number":
        return np.array(float(expression.text))
    if expression.operator == "score":
        column = _value(expression.operands[0], rows)
        return np.array(expression.values)[column] if expression.values else column

    return _OPERATIONS[expression.operator](*(_value(part, rows) for part in expression.operands))


def _factor(key: Key | None, rows: Table) -> Column:
    if key is None:
        return np.ones(len(rows))
    factor, code = key
    return evaluate(factor, rows) if code is None else np.asarray(_value(factor, rows) == code)


def _factors_of(rows: Table) -> Callable[[Key | None], Column]:
    """Return `_factor` for these rows. All the columns of a spline are made at once."""

    @cache
    def basis(spline: Expression) -> Column:
        return natural_splines(evaluate(spline.operands[0], rows), spline.values)

    def factor(key: Key | None) -> Column:
        if key is None or key[0].operator != "knot":
            return _factor(key, rows)
        return np.ascontiguousarray(basis(key[0].operands[0])[:, int(key[0].text)])

    return factor


def _nudged(rows: Table, name: str) -> Table:
    """Return the rows with one variable moved by an imaginary step, for a derivative."""
    return Table({**rows.columns, name: rows.columns[name] + _STEP * 1j}, rows.frequencies)


def check_coefficients(model: Regression, at_least: int) -> None:
    if at_least > MOST_COEFFICIENTS:
        raise TooLargeError(
            f"The regression of {model.response} has over {MOST_COEFFICIENTS:,} coefficients, "
            "which is the limit. Use fewer terms, or merge some levels."
        )


def _codings(
    term: Product, discrete: list[Expression], spanned: set[frozenset[Expression]]
) -> Iterator[dict[Expression, bool]]:
    """Return the blocks of columns that a term adds, with the factors that omit their reference.

    A term spans one piece for each subset of its discrete factors. A factor keeps all its levels
    where it can so absorb a piece that no earlier term supplied.
    """
    numeric = frozenset(term).difference(discrete)
    subsets = (s for size in range(len(discrete) + 1) for s in combinations(discrete, size))
    blocks: list[dict[Expression, bool]] = []
    for subset in subsets:
        if (piece := numeric.union(subset)) in spanned:
            continue
        spanned.add(piece)
        block = dict.fromkeys(subset, True)
        while merged := next(
            (
                (other, factor)
                for other in blocks
                for factor in block.keys() - other.keys()
                if block[factor] and block == other | {factor: True}
            ),
            None,
        ):
            blocks.remove(merged[0])
            block[merged[1]] = False
        blocks.append(block)
    return iter(blocks)
