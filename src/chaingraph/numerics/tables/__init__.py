"""Weighted rows and their margins, in memory or in an engine."""
