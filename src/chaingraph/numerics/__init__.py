"""Numerical methods on arrays. Knows no model text and no file."""
