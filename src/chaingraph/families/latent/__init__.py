"""Underlying normal models: ordered variables as cut-up normal ones."""
