"""Numbers as people read them."""

import math


def number(value: float, digits: int = 3) -> str:
    """Write a number to about this many significant digits, never rounding its whole part."""
    if math.isnan(value):
        return "–"
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits - 1}e}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}"


def statistic(value: float | None) -> str | None:
    """Write a log likelihood or a test statistic to two decimals, or return None if unknown."""
    if value is None or math.isnan(value):
        return None
    return f"{round(value, 2) + 0.0:,.2f}"


def p_text(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {number(p, 2)}"


def p_figure(p: float) -> str:
    """Write a p-value for a column of them."""
    return "< 0.0001" if p < 1e-4 else number(p, 2)


def interval(estimate: float, lower: float, upper: float) -> tuple[str, str]:
    """Write an estimate and its interval, with enough digits to tell the ends apart."""
    if not math.isfinite(upper - lower):
        return number(estimate), "–"
    width, size = upper - lower, max(abs(lower), abs(upper))
    digits = max(3, 2 + round(math.log10(size / width))) if width > 0 else 3
    return number(estimate, digits), f"{number(lower, digits)} to {number(upper, digits)}"
