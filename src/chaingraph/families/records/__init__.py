"""What the families share in turning a fit into the records of `schema.py`, and back."""
