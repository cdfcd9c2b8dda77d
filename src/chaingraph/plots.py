"""Pictures of fits. Each takes matplotlib axes as `ax`, or makes them, and returns them."""

from chaingraph.report.plots.averages import averages
from chaingraph.report.plots.fitted import curves
from chaingraph.report.plots.intervals import effects, stability
from chaingraph.report.plots.residuals import residuals
from chaingraph.report.plots.tiles import correlations, mosaic

__all__ = ["averages", "correlations", "curves", "effects", "mosaic", "residuals", "stability"]
