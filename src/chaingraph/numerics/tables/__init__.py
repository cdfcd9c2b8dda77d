"""Rows with frequencies, and their margins, in memory or in an engine."""
