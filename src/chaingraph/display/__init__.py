"""Showing results. Knows no model and no fit."""
