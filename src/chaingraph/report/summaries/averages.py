"""A table of average effects or predictions, as the command line shows it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from chaingraph.families.base import Fit
from chaingraph.families.effects import FIGURES
from chaingraph.report.document import Section, notes_section
from chaingraph.report.numbers import interval, p_figure
from chaingraph.report.summaries.leading import with_leading_notes
from chaingraph.report.summary import Summary
from chaingraph.results import Result, plain


@dataclass(frozen=True, repr=False)
class Averaged(Result):
    fit: Fit[Any]
    table: pd.DataFrame

    def to_dict(self) -> dict[str, Any]:
        return plain(model=str(self.fit.model), averages=self.table, notes=self.fit.notes)

    def summary(self) -> Summary:
        table, are_effects = self.table, "measure" in self.table
        shown = table.drop(columns=[*FIGURES, "se", "p_value"], errors="ignore")
        figures = [interval(*row) for row in table[FIGURES].to_numpy()]
        shown[["estimate", "95% interval"]] = np.reshape(figures, (-1, 2))
        if are_effects:
            shown["p"] = table["p_value"].map(p_figure)
        if not any(shown["outcome"]):
            del shown["outcome"]
        title = f"Average {'effects' if are_effects else 'predictions'} of {self.fit.model}"
        lead = "Each variable is set to a value for everyone, and the predictions are averaged."
        return with_leading_notes(
            Summary(title, Section("", lead, shown), *notes_section(self.fit.notes)), self
        )
