"""A summary as HTML, Markdown or LaTeX. Users' words stay words in each."""

import html
import re
from collections.abc import Iterator
from typing import ClassVar

import pandas as pd

from chaingraph.report.document import (
    Block,
    Document,
    Facts,
    Html,
    Notes,
    Section,
    holds_figures,
    text_of,
)

NOTEBOOK_STYLE = (
    "<style>.chaingraph :is(td,th){text-align:left}.chaingraph .number{text-align:right}"
    ".chaingraph table{margin-left:0}.chaingraph img{max-width:100%}</style>"
)
_PAGE_STYLE = (
    "<style>body{font:16px/1.5 system-ui,sans-serif;max-width:58rem;margin:auto;padding:1rem}"
    "h3{font-size:1.5rem}table{border-collapse:collapse;margin:.75rem 0}.scrolls{overflow-x:auto}"
    "td,th{padding:.15rem .75rem .15rem 0;vertical-align:top}thead{border-bottom:1px solid}</style>"
)
_GREEK = {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "epsilon", "η": "eta"}
_GREEK |= {"θ": "theta", "λ": "lambda", "μ": "mu", "ξ": "xi", "ρ": "rho", "σ": "sigma", "χ": "chi"}


def as_html(summary: Document) -> str:
    """A fragment for a notebook, which is told not to look for mathematics in it."""
    sections = "".join(section_html(section, 4) for section in summary.sections)
    return (
        f'{NOTEBOOK_STYLE}<div class="chaingraph tex2jax_ignore mathjax_ignore">'
        f"<h3>{escaped(summary.title)}</h3>{sections}</div>"
    )


def as_page(title: str, fragment: str) -> str:
    return (
        '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escaped(title)}</title>{_PAGE_STYLE}</head><body>{fragment}</body></html>\n"
    )


def escaped(value: object) -> str:
    return html.escape(text_of(value))


def section_html(section: Section, depth: int, anchor: str = "") -> str:
    title = f"<h{depth}>{escaped(section.title)}</h{depth}>" if section.title else ""
    name = f' id="{anchor}"' if anchor else ""
    return f"<section{name}>{title}{''.join(map(block_html, section.blocks))}</section>\n"


def block_html(block: Block) -> str:
    if isinstance(block, Html):
        return block.markup
    if isinstance(block, Facts):
        rows = "".join(
            f'<tr><th scope="row">{escaped(k)}</th><td>{escaped(v)}</td></tr>'
            for k, v in block.shown
        )
        return f'<table class="facts">{rows}</table>' if rows else ""
    if isinstance(block, Notes):
        return (
            f"<ul>{''.join(f'<li>{escaped(line)}</li>' for line in block.lines)}</ul>"
            if block.lines
            else ""
        )
    if isinstance(block, str):
        return f"<p>{escaped(block)}</p>" if block else ""
    kinds = [' class="number"' * figures for figures in holds_figures(block)]

    def row(tag: str, values: Iterator[object]) -> str:
        cells = (
            f"<{tag}{kind}>{escaped(v)}</{tag}>" for kind, v in zip(kinds, values, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    body = "".join(row("td", iter(values)) for values in block.astype(object).to_numpy())
    table = f"<table><thead>{row('th', iter(block.columns))}</thead><tbody>{body}</tbody></table>"
    return f'<div class="scrolls">{table}</div>' if len(block) else ""


class Markdown:
    def document(self, summary: Document) -> str:
        parts = [self.heading(summary.title, 1)]
        for section in summary.sections:
            parts += [
                self.heading(section.title, 2) if section.title else "",
                *map(self.block, section.blocks),
            ]
        return "\n\n".join(filter(None, parts)) + "\n"

    def block(self, block: Block) -> str:
        if isinstance(block, Facts):
            return self.items(
                [f"{self.text(label)}: {self.text(value)}" for label, value in block.shown]
            )
        if isinstance(block, Notes):
            return self.items(list(map(self.text, block.lines)))
        if isinstance(block, pd.DataFrame):
            rows = [
                list(map(self.text, row))
                for row in (block.columns, *block.astype(object).to_numpy())
            ]
            return self.table(rows, holds_figures(block)) if len(block) else ""
        return self.text(block) if isinstance(block, str) else ""

    def heading(self, title: str, depth: int) -> str:
        return f"{'#' * depth} {self.text(title)}"

    def items(self, lines: list[str]) -> str:
        return "\n".join(f"- {line}" for line in lines)

    def table(self, rows: list[list[str]], figures: list[bool]) -> str:
        rule = ["--:" if own else "---" for own in figures]
        return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))

    def text(self, value: object) -> str:
        text = re.sub(r"[\\`*_\[\]<>|$~&#^@]", r"\\\g<0>", text_of(value).replace("\n", " "))
        return re.sub(
            r"^(\d+(?=[.)](?: |$))|(?=[-+](?: |$)))", r"\1\\", text
        )  # or it starts a list


class Latex(Markdown):
    """It needs the packages booktabs and, for quotation marks, fontenc with T1."""

    _SPELT: ClassVar[dict[int, str]] = str.maketrans(
        {
            **{sign: f"\\{sign}" for sign in "#$%&_{}"},
            **{sign: f"{{{sign}}}" for sign in "[]*"},
            **{letter: f"$\\{name}$" for letter, name in _GREEK.items()},
            "\\": r"\textbackslash{}",
            "~": r"\textasciitilde{}",
            "^": r"\textasciicircum{}",
            "<": r"\textless{}",
            ">": r"\textgreater{}",
            "|": r"\textbar{}",
            '"': r"\textquotedbl{}",
            "`": r"\textasciigrave{}",
            "−": "$-$",
            "∞": r"$\infty$",
            "≤": r"$\leq$",
            "≥": r"$\geq$",
            "⊥": r"$\perp$",
            "\n": " ",
        }
    )

    def heading(self, title: str, depth: int) -> str:
        return f"\\{'sub' * (depth - 1)}section*{{{self.text(title)}}}"

    def items(self, lines: list[str]) -> str:
        return (
            "\n".join([r"\begin{itemize}", *(rf"\item {line}" for line in lines), r"\end{itemize}"])
            if lines
            else ""
        )

    def table(self, rows: list[list[str]], figures: list[bool]) -> str:
        head, *body = (" & ".join(row) + r" \\" for row in rows)
        start = rf"\begin{{tabular}}{{{''.join('r' if own else 'l' for own in figures)}}}"
        return "\n".join(
            [start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
        )

    def text(self, value: object) -> str:
        text = re.sub(r"-(?=-)", "-{}", text_of(value).translate(self._SPELT))
        return re.sub(r"(?<![\w.)}-])-(?=\d)", "$-$", text)
