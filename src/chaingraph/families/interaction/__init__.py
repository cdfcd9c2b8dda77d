"""Hierarchical interaction models, fitted piece by piece."""
