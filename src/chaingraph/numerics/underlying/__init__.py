"""Normal integrals, and the correlations of variables that are seen only in classes."""
