"""Likelihoods, and the ways to their maxima."""
