"""Regressions of one response."""
