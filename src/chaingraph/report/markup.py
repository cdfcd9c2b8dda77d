"""A summary as Markdown or LaTeX. Users' words stay words in each."""

import re
from typing import ClassVar

import pandas as pd

from chaingraph.report.document import (
    Block,
    Document,
    Facts,
    Notes,
    Paragraph,
    Section,
    holds_figures,
    text_of,
)

_GREEK = {"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "epsilon", "η": "eta"}
_GREEK |= {"θ": "theta", "λ": "lambda", "μ": "mu", "ξ": "xi", "ρ": "rho", "σ": "sigma", "χ": "chi"}


class Markdown:
    def document(self, summary: Document) -> str:
        return self.section(Section(summary.title, *summary.sections), 1) + "\n"

    def section(self, section: Section, depth: int) -> str:
        parts = [self.heading(section.title, depth)] if section.title else []
        parts += [self.block(block, depth) for block in section.blocks]
        return "\n\n".join(filter(None, parts))

    def block(self, block: Block, depth: int = 1) -> str:
        """Return the markup of a block in a section of this depth. Pictures are left out."""
        if isinstance(block, Section):
            return self.section(block, depth + 1)
        if isinstance(block, Paragraph):
            return self.text(block.text)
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
        rule = ["--:" if numeric else "---" for numeric in figures]
        return "\n".join(f"| {' | '.join(row)} |" for row in (rows[0], rule, *rows[1:]))

    def text(self, value: object) -> str:
        text = re.sub(r"[\\`*_\[\]<>|$~&#^@]", r"\\\g<0>", text_of(value).replace("\n", " "))
        return re.sub(
            r"^(\d+(?=[.)](?: |$))|(?=[-+](?: |$)))", r"\1\\", text
        )  # or it starts a list


class Latex(Markdown):
    """Writes LaTeX that needs the packages booktabs and, for quotation marks, fontenc with T1."""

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
        start = rf"\begin{{tabular}}{{{''.join('r' if numeric else 'l' for numeric in figures)}}}"
        return "\n".join(
            [start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
        )

    def text(self, value: object) -> str:
        text = re.sub(r"-(?=-)", "-{}", text_of(value).translate(self._SPELT))
        return re.sub(r"(?<![\w.)}-])-(?=\d)", "$-$", text)
