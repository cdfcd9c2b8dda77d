"""Normal integrals, and the correlations of variables that are observed only in classes."""
