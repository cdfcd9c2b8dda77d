"""Draws the graph that the README shows."""

from pathlib import Path

import chaingraph as cg

ORDER = "sex, race, age < cigarettes < weight < quit < gain"

analysis = cg.analyse(cg.example("nhefs"), order=ORDER, resamples=0)
analysis.diagram().save(Path(__file__).parent.parent / "docs" / "nhefs.svg")
