"""The families of models, each able to fit itself to complete data."""
