"""What every picture shares: colours, axes, plain text, and writing to a file."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from chaingraph.errors import ModelError
from chaingraph.report.document import text_of
from chaingraph.report.words import unshared
from chaingraph.results import Axes

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, VERMILION, GREEN = "#0072B2", "#D55E00", "#009E73"
PALETTE = (BLUE, VERMILION, GREEN, "#E69F00", "#56B4E9", "#CC79A7")
INK, GREY, PALE = "#1f2328", "#6e7781", "#d0d7de"
_ADJUSTABLE = "picture"  # marks axes whose figure may take the size that a plot asks for
Size = tuple[float, float]  # in inches
Draw = Callable[["Axes"], object]
_WIDE_FONTS = (
    "Noto Sans CJK JP",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
)


def axes(ax: "Axes | None", size: Size) -> "Axes":
    """Return the user's axes, or those of a new figure of this size.

    Axes that `rendered` made take the size too, but the user's are never resized.
    """
    import matplotlib.axes

    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, matplotlib.axes.Axes):
        raise ModelError(f"`ax` takes matplotlib axes, not a {type(ax).__name__}.")
    if ax.get_gid() == _ADJUSTABLE and (figure := ax.get_figure(root=True)):
        figure.set_size_inches(size)
    return ax


def finished(ax: "Axes") -> "Axes":
    """Return the axes, with all their text taken literally and never as mathematics."""
    from matplotlib.text import Text

    ax.spines[["top", "right"]].set_visible(False)
    for text in ax.findobj(Text):
        own = [] if ax.get_gid() == _ADJUSTABLE else text.get_fontfamily()
        text.set(parse_math=False, usetex=False, fontfamily=list(dict.fromkeys([*own, *fonts()])))
    return ax


def legend_above(ax: "Axes", **style: Any) -> None:
    ax.legend(
        loc="lower right",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize=8,
        borderaxespad=0,
        **style,
    )


@cache
def fonts() -> list[str]:
    """List Matplotlib's default font, then those installed that have the scripts it lacks."""
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    return ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed), "sans-serif"]


def wrapped(value: object, width: int) -> str:
    """Break a label into lines of about this width, between words, as in a_name or AName."""
    breakable = re.sub("(?<=_)|(?<=[a-z]{2})(?=[A-Z][a-z])", "\u200b ", text_of(value))
    return (
        "\n".join(textwrap.wrap(breakable, width + 2 * breakable.count("\u200b")))
        .replace("\u200b ", "")
        .replace("\u200b", "")
    )


def shortened(value: object, length: int) -> str:
    """Return a text on one line. A long one loses its middle, since questions often begin alike."""
    text = " ".join(text_of(value).split())
    if len(text) <= length:
        return text
    head, tail = text[: length // 2], text[-(length - length // 2 - 1) :]
    return (
        f"{head.rsplit(' ', 1)[0]} … {tail.split(' ', 1)[-1]}"
        if " " in head and " " in tail
        else f"{head}…{tail}"
    )


def checked_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """Return the labels that are not blank."""
    if not isinstance(labels, Mapping) or not all(isinstance(t, str) for t in labels.values()):
        raise ModelError("`labels` gives each variable a text, as in {'bp': 'Blood pressure'}.")
    return {name: text for name, text in labels.items() if text.strip()}


def captions(labels: Mapping[str, str], length: int) -> dict[str, str]:
    """Return labels of at most this length.

    One that is cut or shared follows its variable's name, so that no two read alike.
    """
    distinct = unshared(labels)
    return {
        name: shortened(text, length)
        if len(text) <= length and name in distinct
        else f"{name}: {shortened(text, max(12, length - len(name) - 2))}"
        for name, text in labels.items()
    }


def rendered(draw: Draw, kind: str) -> bytes:
    """Draw a picture as "svg", "png" or "pdf". Text stays text.

    The bytes repeat, whatever style or matplotlibrc the user has.
    """
    from matplotlib import style
    from matplotlib.figure import Figure

    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "chaingraph", "pdf.fonttype": 42}
    blank = {"svg": ["Creator", "Date", "Format", "Type"], "pdf": ["CreationDate"], "png": []}[kind]
    with style.context(["default", settings]), warnings.catch_warnings():
        if kind == "svg":  # the viewer has the fonts
            warnings.filterwarnings(
                "ignore", "Glyph .* missing|Matplotlib currently does not support"
            )
        figure, file = Figure(layout="constrained"), io.BytesIO()
        draw(figure.add_subplot(gid=_ADJUSTABLE))
        dpi = min(200, 8000 / figure.get_size_inches().max())
        figure.savefig(file, format=kind, dpi=dpi, facecolor="white", metadata=dict.fromkeys(blank))
    return file.getvalue()
